// case: the last group sums what the others left
kernel void k(global int *out, volatile global int *flag) {
    local bool is_last;
    if (lid == 0) {
        out[group] = group;
        FIX(mem_fence(GLOBAL));
        is_last = atomic_inc(flag) == get_num_groups(0) - 1;
    }
    barrier(LOCAL);
    if (is_last && lid < 4)
        out[8 + lid] = out[lid]; //~ data-race: mem_fence
}

// case: the last group resets the counter | --global 4096 --threads 4 -a out=zeros:4097
kernel void k(global int *out, volatile global int *flag) {
    local bool is_last;
    out[gid] = 1;
    mem_fence(GLOBAL);
    barrier(LOCAL);
    if (lid == 0)
        is_last = atomic_inc(flag) == get_num_groups(0) - 1;
    barrier(LOCAL);
    if (is_last && lid == 1) {
        for (int i = 0; i < 4096; i++)
            out[4096] += out[i];
        *flag = 0;
    }
}

// case: a barrier releases what the whole group wrote
kernel void k(global int *out, global int *flag) {
    out[gid] = gid;
    barrier(EITHER(LOCAL, GLOBAL));
    if (lid == 0 && atomic_inc(flag) == 3)
        flag[1] = out[5]; //~ data-race
}

// case: a write after the release is not covered
kernel void k(global int *out, global int *flag) {
    if (lid != 0)
        return;
    FIX(out[group] = 1);
    mem_fence(GLOBAL);
    int ticket = atomic_inc(flag);
    if (!FIXED)
        out[group] = 1;
    if (ticket == 3)
        flag[1] = out[0]; //~ data-race
}

// case: a lock for each group
kernel void k(global int *out, volatile global int *flag) {
    if (lid == 0) {
        while (atomic_cmpxchg(flag + EITHER(group, 0), 0, 1) != 0) {}
        mem_fence(GLOBAL);
        *out += 1; //~ data-race
        mem_fence(GLOBAL);
        atomic_xchg(flag + EITHER(group, 0), 0);
    }
}

// case: a lock that every work-item takes | --threads 2
kernel void k(global int *out, volatile global int *flag) {
    for (bool done = false; !done;) {
        if (atomic_cmpxchg(flag, 0, 1) == 0) {
            *out += gid;
            mem_fence(GLOBAL);
            atomic_xchg(flag, 0);
            done = true;
        }
    }
}

// case: a lock that every work-item spins on | --check all,-progress
kernel void k(global int *out, volatile global int *flag) {
    while (atomic_xchg(flag, 1) != 0) {}
    mem_fence(GLOBAL);
    *out += gid;
    mem_fence(GLOBAL);
    atomic_xchg(flag, 0);
}

// case: a lock in local memory
kernel void k(global int *out) {
    local int lock, sum;
    if (lid == 0)
        lock = sum = 0;
    barrier(LOCAL);
    for (bool done = false; !done;) {
        if (atomic_cmpxchg(&lock, 0, 1) == 0) {
            sum += lid; //~ data-race
            FIX(mem_fence(LOCAL));
            atomic_xchg(&lock, 0);
            done = true;
        }
    }
    barrier(LOCAL);
    out[gid] = sum;
}

// case: a chain of flags hands on what the first group wrote | --global 4096 --local 64 --threads 3
kernel void k(global int *out, volatile global int *flag) {
    if (lid == 0) {
        while (group > 0 && atomic_or(&flag[group - 1], 0) == 0) {}
        out[group] = group > 0 ? out[group - 1] + out[0] : 1;
        mem_fence(GLOBAL);
        atomic_xchg(&flag[group], 1);
    }
}

// case: a barrier across groups | --check all,-progress
kernel void k(global int *out, volatile global int *flag) {
    out[gid] = gid; //~ data-race
    barrier(GLOBAL);
    if (lid == 0) {
        atomic_inc(flag);
        while (atomic_add(flag, 0) < 4) {}
    }
    FIX(barrier(GLOBAL));
    atomic_add(flag + 1, out[63 - gid]);
}

// case: release and acquire, but relaxed | --build-options=-cl-std=CL3.0
kernel void k(global int *out, global atomic_int *flag) {
    if (gid == 0) {
        out[0] = 42;
        atomic_store_explicit(flag, 1, EITHER(memory_order_relaxed, memory_order_release), memory_scope_device);
    } else if (gid == 63) {
        while (!atomic_load_explicit(flag, memory_order_acquire, memory_scope_device)) {}
        out[1] = out[0]; //~ data-race
    }
}

// case: a release that nothing acquires | --build-options=-cl-std=CL3.0
kernel void k(global int *out, global atomic_int *flag) {
    if (gid == 0) {
        out[0] = 42;
        atomic_store(flag, 1);
    } else if (gid == 63) {
        while (!atomic_load_explicit(flag, memory_order_relaxed, memory_scope_device)) {}
        FIX(atomic_work_item_fence(GLOBAL, memory_order_acquire, memory_scope_device));
        out[1] = out[0]; //~ data-race
    }
}

// case: a fence whose scope is too narrow | --build-options=-cl-std=CL3.0
kernel void k(global int *out, global atomic_int *flag) {
    if (gid == 0) {
        out[0] = 42;
        atomic_work_item_fence(GLOBAL, memory_order_release, EITHER(memory_scope_work_group, memory_scope_device));
        atomic_store_explicit(flag, 1, memory_order_relaxed, memory_scope_device);
    } else if (gid == 63) {
        while (!atomic_load(flag)) {}
        out[1] = out[0]; //~ data-race
    }
}

// case: an atomic whose scope is too narrow | --build-options=-cl-std=CL3.0
kernel void k(global atomic_int *flag) {
    atomic_fetch_add_explicit(flag + EITHER(0, group), 1, memory_order_relaxed, memory_scope_work_group); //~ data-race: memory_scope_device
}

// case: release and acquire within a group | --build-options=-cl-std=CL3.0
kernel void k(global int *out, global atomic_int *flag) {
    if (lid == 0) {
        out[gid] = 42;
        atomic_store_explicit(flag + group, 1, memory_order_release, memory_scope_work_group);
    } else {
        while (!atomic_load_explicit(flag + group, memory_order_acquire, memory_scope_work_group)) {}
        out[gid] = out[gid - lid];
    }
}

// case: a sub-group barrier orders only its sub-group | --local 64 --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    local int tile[64];
    tile[lid] = gid;
    sub_group_barrier(LOCAL);
    out[gid] = tile[lid ^ EITHER(63, 1)]; //~ data-race
}
