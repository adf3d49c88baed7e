// Each fixed twin applies the repair that the report suggests, and nothing else.

// case: one group clears what all add to
kernel void k(global int *in, global int *out) {
    EITHER(if (gid == 0) *out = 0;, )
    barrier(GLOBAL);
    atomic_add(out, in[gid]); //~ data-race: before the launch
}

// case: another atomic comes first, but nobody looks at its result
kernel void k(global int *flag, global int *out) {
    EITHER(if (gid == 0) *out = 0;, )
    barrier(GLOBAL);
    atomic_inc(flag);
    atomic_inc(out); //~ data-race: before the launch
}

// case: a barrier would not help across groups
kernel void k(global int *in, global int *out) {
    EITHER(if (gid == 0) *out = 0;, )
    atomic_add(out, in[gid]); //~ data-race: No barrier orders
}

// case: a plain read of a counter
kernel void k(global int *flag, global int *out) {
    if (group == 0) atomic_inc(flag);
    if (group == 1) out[gid] = EITHER(*flag, atomic_or(flag, 0)); //~ data-race: `atomic_or(p, 0)`
}

// case: a narrow scope | --build-options=-cl-std=CL3.0
kernel void k(global atomic_int *flag) {
    memory_scope scope = EITHER(memory_scope_work_group, memory_scope_device);
    atomic_fetch_add_explicit(flag, 1, memory_order_relaxed, scope); //~ data-race: `memory_scope_device`
}

// case: a lost update | --global 16
kernel void k(global int *out) {
    int old = *out;
    EITHER(*out = old + gid, out[gid + 1] = old + gid); //~ data-race: its own element
}

// case: a missing flag hides no missing barrier | --global 16
kernel void k(global int *flag, global int *out) {
    flag[lid] = lid;
    FIX(barrier(GLOBAL));
    out[lid] = flag[0]; //~ data-race: no barrier between them
    barrier(EITHER(LOCAL, LOCAL | GLOBAL));
    if (lid == 0) flag[0] = 1; //~ data-race: Add `CLK_GLOBAL_MEM_FENCE`
}

// case: two barriers are missing | --global 16
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = lid;
    FIX(barrier(LOCAL));
    int other = lid ? 0 : tile[15]; //~ data-race: reads `tile[15]`
    FIX(barrier(LOCAL));
    if (lid == 15) tile[lid] = 0; //~ data-race: writes `tile[15]`
}

// case: one barrier mends several pairs | --global 16
kernel void k(global int *out) {
    local int tile[32];
    tile[lid] = lid;
    tile[lid + 16] = lid;
    FIX(barrier(LOCAL));
    for (int half_ = 0; half_ < 32; half_ += 16) out[gid] += tile[half_ + 15 - lid]; //~ data-race
}

// case: a loop has no barrier at all | --global 16
kernel void k(global int *out) {
    local int tile[16];
    for (int step = 0; step < 4; step++) {
        tile[lid] = step + lid; //~ data-race: a second barrier
        FIX(barrier(LOCAL));
        out[gid] += tile[15 - lid];
        FIX(barrier(LOCAL));
    }
}

// case: one barrier lacks a flag for many accesses | --global 16
kernel void k(global int *in) {
    local int tile[32];
    tile[lid] = in[lid];
    tile[lid + 16] = in[lid + 16];
    barrier(EITHER(LOCAL, LOCAL | GLOBAL));
    in[15 - lid] = tile[lid]; //~ data-race: data-race/fence-flag
    in[31 - lid] = tile[lid + 16];
}

// case: missing flags are silenced at the barrier | --global 16
kernel void k(global int *in) {
    int own = in[lid];
    barrier(LOCAL); // oclemu: ignore data-race/fence-flag
    in[15 - lid] = own;
}

// case: a compare-and-swap that fails writes nothing
kernel void k(global int *flag, global int *out) {
    if (gid == 0) atomic_cmpxchg(flag, EITHER(0, -1), 7);
    if (gid == 1) *out = *flag; //~ data-race
}

// case: a plain first guess, through a union
kernel void k(global float *out) {
    union { uint bits; float value; } old, sum;
    do {
        old.value = *(volatile global float *)out;
        sum.value = old.value + 1;
    } while (atomic_cmpxchg((global uint *)out, old.bits, sum.bits) != old.bits);
}

// case: a plain first guess for the exchange of OpenCL C 2.0 | --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    int guess = *out;
    while (!atomic_compare_exchange_weak((global atomic_int *)out, &guess, guess + 2)) {}
}
