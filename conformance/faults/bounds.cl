// case: one before the start
kernel void k(global const int *in, global int *out) {
    out[gid] = in[EITHER(gid - 1, max(gid - 1, 0))]; //~ out-of-bounds: in[-1]
}

// case: an unsigned index wraps
kernel void k(global const int *in, global int *out) {
    uint i = gid;
    out[gid] = in[i - !FIXED]; //~ out-of-bounds
}

// case: a huge index
kernel void k(global int *out) {
    out[((long)gid << EITHER(46, 0))] = 1; //~ out-of-bounds
}

// case: an update is one fault
kernel void k(global int *out) {
    out[gid + !FIXED] += 1; //~ out-of-bounds: 64 elements
}

// case: an atomic
kernel void k(global int *out) {
    atomic_inc(out + gid + !FIXED); //~ out-of-bounds
}

// case: a vector load hangs over the end
kernel void k(global const int *in, global int *out) {
    out[gid] = vload4(0, in + min(gid, EITHER(61, 60))).x; //~ out-of-bounds
}

// case: a local array runs into its neighbour
kernel void k(global int *out) {
    local int a[EITHER(16, 17)], b[16];
    b[lid] = 1;
    a[lid + 1] = 2; //~ out-of-bounds: `a`
    barrier(LOCAL);
    out[gid] = b[lid];
}

// case: a local argument is too small | -a scratch=15
kernel void k(local int *scratch) {
    if (lid < EITHER(16, 15))
        scratch[lid] = 1; //~ out-of-bounds: scratch
}

// case: a constant table
constant int table[4] = {1, 2, 3, 4};
kernel void k(global int *out) {
    out[gid] = table[gid % EITHER(5, 4)]; //~ out-of-bounds: table
}

// case: a constant index into a private array
kernel void k(global int *out) {
    int a[4] = {0};
    a[EITHER(4, 3)] = 1; //~ out-of-bounds
    out[gid] = a[0];
}

// case: a loop with a constant bound runs one too far
kernel void k(global int *out) {
    int a[4] = {1, 2, 3, 4}, sum = 0;
    for (int i = 0; i < EITHER(5, 4); i++)
        sum += a[i]; //~ out-of-bounds
    out[gid] = sum;
}

// case: a read whose value is not used
kernel void k(global const int *in) {
    int unused = in[gid + !FIXED]; //~ out-of-bounds
}

// case: past a scalar, in a helper
void clear(int *p, int n) {
    for (int i = 0; i < n; i++)
        p[i] = 0; //~ out-of-bounds
}
kernel void k(global int *out) {
    int x, y = 1;
    clear(&x, EITHER(2, 1));
    out[gid] = x + y;
}

// case: a row runs into the next
kernel void k(global int *out) {
    int grid[4][4] = {{0}};
    out[gid] = grid[0][gid % EITHER(5, 4)]; //~ out-of-bounds
}

// case: a grid may be walked through a pointer to its first element
kernel void k(global int *out) {
    int grid[4][4] = {{0}};
    int *flat = &grid[0][0];
    out[gid] = flat[gid % 16];
}

// case: a last member of one element may be longer
typedef struct { int count; int items[EITHER(2, 1)]; } List;
kernel void k(global List *in, global int *out) {
    out[gid] = in->items[gid % 8]; //~ out-of-bounds
}

// case: the address one past a member array
typedef struct { int items[4]; int count; } List;
kernel void k(global List *in, global int *out) {
    for (global int *p = in->items; p != &in->items[4]; p++)
        out[gid] += *p;
}

// case: a vector subscript
kernel void k(global int *out) {
    int4 v = (int4)(1, 2, 3, 4);
    out[gid] = ((int *)&v)[gid % EITHER(5, 4)]; //~ out-of-bounds
}

// case: guards of every form
kernel void k(global const int *in, global int *out) {
    int i = gid + 8;
    out[gid] = (i < 64 && in[i] > 3) + (i >= 64 || in[i] > 3) + (i < 64 ? in[i] : 0);
}

// case: a guard in the wrong order
kernel void k(global const int *in, global int *out) {
    int i = gid;
    while (EITHER(in[i] >= 0 && i < 64, i < 64 && in[i] >= 0)) //~ out-of-bounds
        i++;
    out[gid] = i;
}

// case: nothing follows from a bad read
kernel void k(global const int *in, global int *out) {
    int value = in[gid + EITHER(64, 0)] + FIXED; //~ out-of-bounds
    out[gid] = 64 / value + in[value - 1];
}

// case: a pointer to a variable of a function that has returned
int *address(int *fallback) {
    int own = 1;
    return EITHER(&own, fallback);
}
kernel void k(global int *out) {
    int x = 2;
    out[gid] = *address(&x); //~ out-of-bounds: returned
}

// case: a pointer passes through an integer
kernel void k(global int *out) {
    *(global int *)((ulong)out + 4 * gid + 4 * !FIXED) = 1; //~ out-of-bounds
}

// case: a member through a null pointer
typedef struct { int a, b; } Pair;
kernel void k(global Pair *in, global int *out) {
    global Pair *p = gid == EITHER(5, -1) ? 0 : in;
    out[gid] = p->b; //~ null-pointer
}

// case: a null argument is tested | -a in=null
kernel void k(global const int *in, global int *out) {
    out[gid] = in || !FIXED ? in[gid] : 0; //~ null-pointer
}

// case: an int at an odd byte
kernel void k(global const uchar *in, global int *out) {
    out[gid] = *(global const int *)(in + EITHER(1, 4)); //~ misaligned
}

// case: a vector in local memory, off by one element
kernel void k(global float *out) {
    local float4 tile[17];
    *(local float4 *)((local float *)(tile + lid) + !FIXED) = 1.0f; //~ misaligned
}

// case: packed members and vload need no alignment
typedef struct __attribute__((packed)) { char tag; int value; } Tagged;
kernel void k(global const Tagged *in, global int *out, global int *flag) {
    out[gid] = in[gid].value ^ vload4(0, flag + 1).y;
}

// case: a write to a constant table
constant int table[4] = {1, 2, 3, 4};
kernel void k(global int *out) {
    global int *p = EITHER((global int *)(ulong)table, out);
    if (gid == 0)
        *p = 5; //~ read-only-write
}

// case: a read outside an image | -a image=random:8x8
kernel void k(read_only image2d_t image, global float *out) {
    sampler_t sampler = CLK_FILTER_NEAREST | EITHER(CLK_ADDRESS_NONE, CLK_ADDRESS_CLAMP);
    out[gid] = read_imagef(image, sampler, (int2)(gid % 9, 0)).x; //~ out-of-bounds
}

// case: a write outside an image | -a image=zeros:8x8
kernel void k(write_only image2d_t image) {
    write_imagef(image, (int2)(gid % 8 + !FIXED, gid / 8), (float4)(1)); //~ out-of-bounds
}
