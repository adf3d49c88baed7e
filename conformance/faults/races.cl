// case: a missing barrier in a tree reduction is one fault
kernel void k(global const int *in, global int *out) {
    local int part[16];
    part[lid] = in[gid];
    barrier(LOCAL);
    for (int step = 8; step > 0; step /= 2) {
        if (lid < step)
            part[lid] += part[lid + step]; //~ data-race
        FIX(barrier(LOCAL));
    }
    if (lid == 0)
        out[group] = part[0];
}

// case: the last steps of a reduction rely on lockstep | --local 64
kernel void k(global const int *in, global int *out) {
    volatile local int part[64];
    part[lid] = in[gid];
    barrier(LOCAL);
    if (lid < 32) part[lid] += part[lid + 32];
    FIX(barrier(LOCAL));
    if (lid < 16) part[lid] += part[lid + 16]; //~ data-race: lockstep
    FIX(barrier(LOCAL));
    if (lid < 8) part[lid] += part[lid + 8];
    FIX(barrier(LOCAL));
    if (lid < 4) part[lid] += part[lid + 4];
    barrier(LOCAL);
    out[gid] = part[0];
}

// case: one missing barrier after two tiles is one fault
kernel void k(global const int *in, global int *out) {
    local int a[16], b[16];
    a[lid] = in[gid];
    b[lid] = 1;
    FIX(barrier(LOCAL));
    int sum = 0;
    for (int i = 0; i < 16; i++)
        sum += a[i] * b[15 - i]; //~ data-race
    out[gid] = sum;
}

// case: a tile is overwritten while it is still being read
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    int sum = 0;
    for (int t = 0; t < 64; t += 16) {
        tile[lid] = in[t + lid]; //~ data-race
        barrier(LOCAL);
        sum += tile[15 - lid];
        FIX(barrier(LOCAL));
    }
    out[gid] = sum;
}

// case: a stencil in place is one fault
kernel void k(global int *in, global int *out) {
    if (gid == 0 || gid == 63)
        return;
    int left = in[gid - 1];
    int right = in[gid + 1];
    EITHER(in, out)[gid] = left + right; //~ data-race
}

// case: two separate races are two findings
kernel void k(global int *out, global int *flag) {
    out[EITHER(0, gid)] = gid; //~ data-race
    flag[EITHER(gid / 2, gid)] = gid; //~ data-race
}

// case: a counter without an atomic
kernel void k(global int *out) {
    EITHER(out[0] += 1, atomic_inc(out)); //~ data-race: atomic
}

// case: a histogram in local memory without atomics
kernel void k(global const int *in, global int *out) {
    local int bins[16];
    bins[lid] = 0;
    barrier(LOCAL);
    int bin = in[gid] * 7 % 5;
    EITHER(bins[bin]++, atomic_inc(&bins[bin])); //~ data-race
    barrier(LOCAL);
    out[gid] = bins[lid];
}

// case: a counter is cleared while others count
kernel void k(global int *out) {
    local int count;
    if (lid == 0)
        count = 0;
    FIX(barrier(LOCAL));
    atomic_inc(&count); //~ data-race: not atomic
    barrier(LOCAL);
    out[gid] = count;
}

// case: a plain read of a counter that other groups update
kernel void k(global int *flag, global int *out) {
    if (lid == 0)
        atomic_inc(flag);
    barrier(GLOBAL);
    out[gid] = EITHER(*flag, atomic_add(flag, 0)); //~ data-race: not atomic
}

// case: the global flag does not order local memory
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    barrier(EITHER(GLOBAL, GLOBAL | LOCAL));
    out[gid] = tile[15 - lid]; //~ data-race: CLK_LOCAL_MEM_FENCE
}

// case: a fence is no barrier
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    EITHER(mem_fence, barrier)(LOCAL);
    out[gid] = tile[15 - lid]; //~ data-race
}

// case: only the first and the last group collide | --global 65536 --local 64 -a out=zeros:65536
kernel void k(global int *out) {
    out[gid % EITHER(65535, 65536)] = gid + 1; //~ data-race: different work-groups
}

// case: groups of one work-item | --local 1
kernel void k(global int *out) {
    out[EITHER(gid & ~1, gid)] = gid; //~ data-race
}

// case: a read comes first, and another group's write later | --global 4096 -a out=zeros:4096 -a in=range:4096
kernel void k(global int *in, global int *out) {
    out[gid] = in[EITHER(4095, gid)];
    if (gid == 4095)
        in[gid] = 0; //~ data-race
}

// case: neighbouring bytes are separate, but a word is not
kernel void k(global uchar *out) {
    if (FIXED)
        out[gid] = gid;
    else
        ((global uint *)out)[gid / 4] |= 1u << gid % 4 * 8; //~ data-race
}

// case: a float3 store covers its padding | -a out=zeros:256
kernel void k(global float *out) {
    EITHER(vstore4((float4)(gid), 0, out + 3 * gid), vstore3((float3)(gid), gid, out)); //~ data-race
}

// case: members of one struct
typedef struct { int a; short b, c; } Triple;
kernel void k(global Triple *out) {
    if (gid % 2 == 0)
        out[gid / 2].b = 1;
    else
        EITHER(out[gid / 2] = ((Triple){1, 2, 3}), out[gid / 2].c = 3); //~ data-race
}

// case: a race inside a helper
void put(local int *slot, int value) {
    *slot = value; //~ data-race: called from
}
kernel void k(global int *out, local int *scratch) {
    put(scratch + EITHER(lid / 2, lid), gid);
    barrier(LOCAL);
    out[gid] = scratch[0];
}

// case: a two-dimensional transpose | --global 8,8 --local 4,4
kernel void k(global const int *in, global int *out) {
    local int tile[4][4];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * 8 + gid;
    tile[y][x] = in[at];
    FIX(barrier(LOCAL));
    out[at] = tile[x][y]; //~ data-race
}

// case: a scan reads and writes in one step
kernel void k(global const int *in, global int *out) {
    local int sums[16];
    sums[lid] = in[gid];
    for (int step = 1; step < 16; step *= 2) {
        barrier(LOCAL);
        int before = lid >= step ? sums[lid - step] : 0;
        FIX(barrier(LOCAL));
        sums[lid] += before; //~ data-race
    }
    out[gid] = sums[lid];
}

// case: nothing follows from a racing read
kernel void k(global int *out) {
    local int divisor[16];
    divisor[lid] = FIXED;
    FIX(barrier(LOCAL));
    int by = divisor[15 - lid]; //~ data-race
    out[gid + 1000 * (1 - by)] = 8 / by;
}

// case: a read that comes before the write is a race, and not also unset
kernel void k(global int *out) {
    local int shared;
    FIX(if (lid == 15) shared = 1);
    FIX(barrier(LOCAL));
    if (lid < 15)
        out[gid] = shared + 1;
    if (lid == 15 && !FIXED)
        shared = 1; //~ data-race
}

// case: equal values are exempt, unless they are read
kernel void k(global int *flag, global int *out) {
    *flag = 1;
    out[gid] = EITHER(*flag, 1); //~ data-race
}

// case: equal values on request | --check all,same-value-race
kernel void k(global int *flag) {
    flag[EITHER(0, gid)] = 1; //~ same-value-race
}

// case: equal values from many threads | --global 65536 --threads 4
kernel void k(global int *flag) {
    flag[gid * 7 % 64] = gid * 7 % 64 + 1;
}

// case: one work-item stores another value
kernel void k(global int *flag) {
    *flag = EITHER(gid == 37, 1); //~ data-race
}

// case: red and black cells in place
kernel void k(global int *in) {
    if (gid % 2 == 1 && gid < 63)
        in[gid] = in[gid - 1] + in[gid + 1];
}

// case: slots from an atomic counter
kernel void k(global int *flag, global int *out) {
    out[atomic_inc(flag)] = gid;
}

// case: two work-items write one pixel | -a image=zeros:8x8
kernel void k(write_only image2d_t image) {
    write_imagef(image, (int2)(gid % 8, EITHER(0, gid / 8)), (float4)(gid / 64.0f)); //~ data-race
}

// case: a program-scope variable | --build-options=-cl-std=CL3.0
global int latest[64];
kernel void k(global int *out) {
    latest[EITHER(0, gid)] = gid; //~ data-race: latest
}

// case: through a generic pointer | --build-options=-cl-std=CL3.0
void put(int *to, int value) {
    *to = value; //~ data-race
}
kernel void k(global int *out) {
    local int tile[16];
    int own;
    put(lid < 8 ? (int *)&own : (int *)&tile[EITHER(0, lid)], gid);
}
