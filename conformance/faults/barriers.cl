// case: a barrier under a condition
kernel void k(global int *out) {
    if (EITHER(lid, group) < 2)
        barrier(LOCAL); //~ barrier-divergence
    out[gid] = 1;
}

// case: a barrier in each arm
kernel void k(global int *out) {
    if (EITHER(lid, group) % 2 == 0) {
        barrier(LOCAL); //~ barrier-divergence
    } else {
        barrier(LOCAL);
    }
}

// case: a loop whose length differs
kernel void k(global int *out) {
    for (int i = EITHER(lid, 0); i < 20; i += 16)
        barrier(LOCAL); //~ barrier-divergence
}

// case: as many barriers, but in different iterations
kernel void k(global int *out) {
    for (int i = 0; i < 2; i++)
        if (i == EITHER(lid, group) % 2)
            barrier(LOCAL); //~ barrier-divergence
}

// case: as many barriers, but in different outer iterations
kernel void k(global int *out) {
    int inner[2] = {EITHER(lid == 0 ? 4 : 1, 4), EITHER(lid == 0 ? 1 : 4, 1)};
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < inner[i]; j++)
            barrier(LOCAL); //~ barrier-divergence
}

// case: only the last group diverges, and its race is a consequence
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    if (gid < EITHER(60, 64))
        barrier(LOCAL); //~ barrier-divergence
    out[gid] = tile[15 - lid];
}

// case: a continue skips the barrier
kernel void k(global const int *in) {
    for (int i = 0; i < 4; i++) {
        if (in[EITHER(gid, i)] == 2)
            continue;
        barrier(LOCAL); //~ barrier-divergence
    }
}

// case: different flags
kernel void k(global int *out) {
    barrier(EITHER(lid, group) == 0 ? LOCAL : GLOBAL); //~ barrier-divergence
}

// case: whole groups leave early
kernel void k(global int *out) {
    if (group % 2)
        return;
    for (int i = 0; i < group; i++)
        barrier(LOCAL);
}

// case: work-items leave after the last barrier
kernel void k(global int *out) {
    barrier(LOCAL);
    if (lid > 3)
        return;
    out[gid] = 1;
}

// case: paths meet again after a switch, a goto and an early return from a helper
int pick(int x) {
    for (int i = 0; i < 8; i++)
        if (i == x) return i;
    return -1;
}
kernel void k(global int *out) {
    for (int round = 0; round < 3; round++) {
        switch (lid % 3) {
        case 0: out[gid] = pick(lid);
        case 1: goto met;
        default: out[gid] = 2;
        }
    met:
        barrier(LOCAL);
    }
}

// case: a loop ends on a shared flag
kernel void k(global int *out) {
    local int busy;
    int left = lid;
    while (true) {
        busy = 0;
        barrier(LOCAL);
        if (left-- > 0)
            busy = 1;
        barrier(LOCAL);
        if (!busy)
            break;
        barrier(LOCAL);
    }
}

// case: a smaller last group | --global 60 --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    barrier(LOCAL);
    out[gid] = work_group_reduce_add(1);
}

// case: a collective under a condition | --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    if (lid < EITHER(8, 16))
        out[gid] = work_group_reduce_add(lid); //~ barrier-divergence
}

// case: a broadcast from different work-items | --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    out[gid] = work_group_broadcast(gid, EITHER(lid, 3)); //~ barrier-divergence
}

// case: part of a sub-group | --local 64 --build-options=-cl-std=CL3.0
kernel void k(global int *out) {
    if (EITHER(lid < 5, get_sub_group_id() == 0))
        sub_group_barrier(LOCAL); //~ barrier-divergence
}
