// case: set on one path only
kernel void k(global int *out) {
    int x EITHER(, = 0);
    if (gid % 2)
        x = 1;
    out[gid] = x; //~ uninitialized: `x`
}

// case: it decides a branch, and nothing follows
kernel void k(global int *out) {
    int x EITHER(, = 0);
    if (x > 0) //~ uninitialized
        out[gid] = 1;
}

// case: one unset variable, used three times, is one fault
kernel void k(global int *out, global int *flag) {
    int x EITHER(, = 0);
    out[gid] = x + 1; //~ uninitialized
    if (x > 2)
        out[gid] = 0;
    flag[gid] = x;
}

// case: it decides an address
kernel void k(global const int *in, global int *out) {
    int i EITHER(, = 0);
    out[gid] = in[i]; //~ uninitialized
}

// case: it bounds a loop
kernel void k(global int *out) {
    int i EITHER(, = 0);
    for (; i < 4; i++) //~ uninitialized
        out[gid] += 1;
}

// case: it is a divisor
kernel void k(global int *out) {
    int by EITHER(, = 1);
    out[gid] = gid / by; //~ uninitialized
}

// case: it chooses in a select
kernel void k(global int *out) {
    int c EITHER(, = 1);
    out[gid] = select(1, 2, c); //~ uninitialized
}

// case: a declaration in a loop forgets the last round
kernel void k(global int *out) {
    for (int i = 0; i < 2; i++) {
        int x;
        if (i == 0 || FIXED)
            x = 1;
        out[gid] += x; //~ uninitialized
    }
}

// case: a second call forgets the first
int get(bool set, int i) {
    int a[4];
    if (set)
        a[i] = 1;
    return a[i];
}
kernel void k(global int *out) {
    out[gid] = get(true, gid % 4);
    out[gid] = get(FIXED, gid % 4); //~ uninitialized
}

// case: a function ends without a return
int sign_of(int x) {
    if (x > 0) return 1;
    FIX(return 0);
}
kernel void k(global int *out) {
    out[gid] = sign_of(gid); //~ uninitialized
}

// case: an output parameter is left alone
void find(int key, int *at) {
    if (key < 60 || FIXED)
        *at = key;
}
kernel void k(global int *out) {
    int at;
    find(gid, &at);
    out[gid] = at; //~ uninitialized: `at`
}

// case: a member is followed through copies
typedef struct { int a, b; } Pair;
Pair same(Pair p) { return p; }
kernel void k(global int *out) {
    Pair p, q;
    p.a = 1;
    q = same(p);
    out[gid] = EITHER(q.b, q.a); //~ uninitialized
}

// case: an unset member passes through global memory
typedef struct { int a, b; } Pair;
kernel void k(global Pair *out, global int *flag) {
    Pair p;
    p.a = 1;
    out[gid] = p;
    flag[gid] = EITHER(out[gid].b, out[gid].a); //~ uninitialized
}

// case: half of a word is set
kernel void k(global int *out) {
    union { int whole; short halves[2]; } u;
    u.halves[0] = 1;
    out[gid] = EITHER(u.whole, u.halves[0]); //~ uninitialized
}

// case: a partial initialiser clears the rest
kernel void k(global int *out) {
    int a[8] = {1};
    struct { int x, y; } s = {.x = 1};
    out[gid] = a[gid % 8] + s.y;
}

// case: the halo of a tile is never loaded
kernel void k(global const int *in, global int *out) {
    local int tile[17];
    tile[lid] = in[gid];
    FIX(if (lid == 0) tile[16] = 0);
    barrier(LOCAL);
    out[gid] = tile[lid] + tile[lid + 1]; //~ uninitialized: tile
}

// case: local memory does not last from one group to the next | --global 4096 -a out=zeros:4096
kernel void k(global int *out) {
    local int shared;
    if (EITHER(gid < 2048 && lid == 0, lid == 0))
        shared = 1;
    barrier(LOCAL);
    out[gid] = shared; //~ uninitialized
}

// case: a local counter is never cleared
kernel void k(global int *out) {
    local int count;
    FIX(if (lid == 0) count = 0);
    barrier(LOCAL);
    atomic_inc(&count);
    barrier(LOCAL);
    out[gid] = count; //~ uninitialized
}

// case: an unset value passes to another work-item
kernel void k(global int *out) {
    local int tile[16];
    int x;
    if (lid != 3 || FIXED)
        x = lid;
    tile[lid] = x;
    barrier(LOCAL);
    out[gid] = tile[15 - lid]; //~ uninitialized: `x`
}

// case: a buffer that nothing has written
kernel void k(global int *fresh) {
    FIX(fresh[gid] = 0);
    fresh[gid] += 1; //~ uninitialized: fresh
}

// case: an atomic adds to a buffer that nothing has written
kernel void k(global int *fresh, global int *out) {
    atomic_add(EITHER(fresh, out), 1); //~ uninitialized
}

// case: an atomic adds an unset value
kernel void k(global int *out) {
    int x EITHER(, = 1);
    atomic_add(out, x); //~ uninitialized
}

// case: an exchange sets what nothing has written
kernel void k(global int *fresh, global int *out) {
    atomic_xchg(fresh + gid, 1);
    out[gid] = fresh[gid];
}

// case: a computed vector with an unset lane
kernel void k(global float4 *out) {
    float4 v;
    v.xyz = 1.0f;
    FIX(v.w = 0.0f);
    out[gid] = v * 2.0f; //~ uninitialized
}

// case: a copied vector may have unset lanes
kernel void k(global float4 *out) {
    float4 v;
    v.xy = 1.0f;
    out[gid] = v;
}

// case: a dot product takes in every lane
kernel void k(global float *out) {
    float4 v;
    v.xyz = 1.0f;
    out[gid] = EITHER(dot(v, v), dot(v.xyz, v.xyz)); //~ uninitialized
}

// case: a shuffle leaves the unset lanes behind
kernel void k(global int *out) {
    int4 v;
    v.lo = (int2)(1, 2);
    out[gid] = shuffle(v, (uint2)(gid % EITHER(3, 2), 0)).x; //~ uninitialized
}

// case: zero times an unset float is unset
kernel void k(global float *fresh) {
    float beta = 0.0f;
    fresh[gid] = beta == 0.0f && FIXED ? 1.0f : 1.0f + beta * fresh[gid]; //~ uninitialized
}

// case: unset bits are masked away
kernel void k(global uint *out) {
    uint x;
    x &= 0;
    out[gid] = x | gid;
}

// case: a byte that is set is taken from a word that is not
kernel void k(global int *out) {
    uchar4 bytes;
    bytes.x = 7;
    uint word = as_uint(bytes);
    out[gid] = as_uchar4(word).x;
}

// case: arithmetic on unset values is no fault of its own
kernel void k(global int *out) {
    int x;
    float f;
    int unused = 1 / x + (int)(1.0f / f) + (x - 2147483647 - 2);
    out[gid] = 1;
}

// case: a pointer that was never set
kernel void k(global int *out) {
    global int *p EITHER(, = out);
    p[gid] = 1; //~ uninitialized
}

// case: a jump over an initialiser
kernel void k(global int *out) {
    if (gid == EITHER(9, -1))
        goto store;
    int x = 1;
store:
    out[gid] = x; //~ uninitialized
}

// case: it is printed | --global 1 --local 1
kernel void k(global int *out) {
    int x EITHER(, = 1);
    printf("%d\n", x); //~ uninitialized
}

// case: it is written to an image | -a image=zeros:8x8
kernel void k(write_only image2d_t image) {
    float4 colour EITHER(, = 0.0f);
    write_imagef(image, (int2)(gid % 8, gid / 8), colour + 0.5f); //~ uninitialized
}

// case: it passes through a collective | --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    int x;
    if (lid < 15 || FIXED)
        x = 1;
    out[gid] = work_group_reduce_add(x); //~ uninitialized
}

// case: a broadcast takes only the value that is set | --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    int x;
    if (lid == 0)
        x = 1;
    out[gid] = work_group_broadcast(x, 0);
}

// case: a goto jumps over an array's initialiser
kernel void k(global int *out) {
    if (gid == EITHER(3, -1)) goto end;
    int steps[4] = {1, 2, 4, 8};
end:
    out[gid] = steps[gid % 4]; //~ uninitialized: `steps`
}

// case: a case label skips an array's initialiser
kernel void k(global int *out) {
    switch (gid % EITHER(8, 1)) {
    case 0:;
        int steps[4] = {1, 2, 4, 8};
    default:
        out[gid] = steps[gid % 4]; //~ uninitialized: `steps`
    }
}

// case: the second call jumps over an initialiser that the first call ran
int step(int index, bool skips) {
    if (skips) goto end;
    int steps[4] = {1, 2, 4, 8};
end:
    return steps[index % 4];
}
kernel void k(global int *out) {
    int first = step(gid, false);
    out[gid] = first + step(gid, !FIXED); //~ uninitialized: `steps`
}
