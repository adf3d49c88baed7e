// case: a flag that nobody sets | --check all,-progress
kernel void k(volatile global int *flag) {
    FIX(if (gid == 63) atomic_xchg(flag, 1));
    while (atomic_or(flag, 0) == 0) {} //~ hang
}

// case: a lock that is never released | --check all,-progress
kernel void k(volatile global int *flag) {
    while (atomic_cmpxchg(flag, 0, 1) != 0) {} //~ hang
    FIX(atomic_xchg(flag, 0));
}

// case: the first group waits for the last | --global 8192 --local 64 --check all,-progress
kernel void k(volatile global int *flag) {
    if (gid == 0)
        while (atomic_or(flag, 0) == 0) {}
    if (gid == 8191)
        atomic_xchg(flag, 1);
}

// case: a work-item waits for one that is held at a barrier
kernel void k(volatile global int *flag) {
    FIX(if (lid == 1) atomic_xchg(flag, 1));
    if (lid == 0)
        while (atomic_or(flag, 0) == 0) {} //~ hang
    barrier(GLOBAL);
    atomic_xchg(flag, 1);
}

// case: a step of zero
kernel void k(global int *out) {
    for (int i = 0; i < 8; i += gid + FIXED) //~ hang
        out[gid] = i;
}

// case: a counter too small for its bound
kernel void k(global int *out) {
    for (EITHER(uchar, int) i = 0; i < 256; i++) //~ hang
        out[gid] = 1;
}

// case: a float stops growing
kernel void k(global float *out) {
    float x = 16777210.0f;
    while (x < EITHER(16777220.0f, 16777215.0f)) //~ hang
        x += 1.0f;
    out[gid] = x;
}

// case: a cycle in a list
kernel void k(global const int *in, global int *out) {
    int at = gid;
    while (at != 0) //~ hang
        at = in[EITHER(at % 7 + 1, at - 1)];
    out[gid] = at;
}

// case: a loop with a barrier that never ends
kernel void k(global int *out) {
    for (int step = 8; step >= FIXED; step /= 2) //~ hang
        barrier(LOCAL);
}

// case: a long loop whose only state is in memory | --global 1 --local 1
kernel void k(volatile global int *out) {
    while (out[0] < 40000)
        out[0]++;
}
