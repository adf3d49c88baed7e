// case: an array has room for two sub-groups | --local 64 --explore --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    local int sums[EITHER(2, 64)];
    int sum = sub_group_reduce_add(1);
    if (get_sub_group_local_id() == 0) sums[get_sub_group_id()] = sum; //~ out-of-bounds: --sub-group-size 16
}

// case: a reduction stops at 32 lanes | --local 64 --explore --build-options=-cl-std=CL3.0
kernel void k(global int *in, global int *out) {
    int sum = sub_group_reduce_add(in[gid]);
    if (EITHER(lid % 32, get_sub_group_local_id()) == 0) atomic_add(out, sum); //~ unstable-result: sub-groups of 16
}

// case: the lock is only ever taken in one order | --explore
kernel void k(global int *flag, global int *out) {
    if (lid != 0 || group > 1) return;
    if (group == 0) EITHER(out[0] = 1, atomic_xchg(out, 1)); //~ data-race: --schedule 1
    mem_fence(GLOBAL);
    while (atomic_xchg(flag, 1)) {}
    mem_fence(GLOBAL);
    atomic_xchg(flag, 0);
    if (group == 1) EITHER(out[0] += 0, atomic_or(out, 0));
}

// case: the first group to come wins | --explore
kernel void k(global int *out) {
    if (lid == 0) EITHER(atomic_cmpxchg(out, 0, group + 1), atomic_max(out, group + 1)); //~ unstable-result: --schedule 1
}

// case: the last work-item to come wins | --global 16 --explore
kernel void k(global int *out) {
    EITHER(atomic_xchg, atomic_max)(out, lid); //~ unstable-result: --schedule 2
}

// case: one side of a branch is taken to come first | --global 2 --local 2 --explore
kernel void k(global int *flag, global int *out) {
    if (lid == 0) atomic_xchg(flag, 7);
    FIX(barrier(GLOBAL));
    if (lid == 1) out[0] = atomic_or(flag, 0); //~ unstable-result: --schedule 3
}

// case: a list is appended to | --explore
kernel void k(global int *flag, global int *out) {
    out[EITHER(atomic_inc(flag), gid)] = gid; //~ unstable-order: another order
}

// case: each group waits for the one before | --explore
kernel void k(global int *flag) {
    if (lid != 0) return;
    int turn = EITHER(group, atomic_inc(&flag[1]));
    while (atomic_or(flag, 0) != turn) {} //~ progress: --schedule 1
    atomic_inc(flag);
}

// case: floats are added in another order | --explore
kernel void k(global int *out) {
    int seen = *out, guess;
    do {
        guess = seen;
        seen = atomic_cmpxchg(out, guess, as_int(as_float(guess) + 1.0f / (gid + 3)));
    } while (seen != guess);
}
