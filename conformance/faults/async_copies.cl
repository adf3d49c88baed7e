// case: the tile is read before the wait
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in + 16 * group, 16, 0);
    FIX(wait_group_events(1, &copy));
    out[gid] = tile[15 - lid]; //~ async-copy
    if (!FIXED)
        wait_group_events(1, &copy);
}

// case: a barrier is no wait, and the two signs are one fault
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in + 16 * group, 16, 0);
    EITHER(barrier(LOCAL), wait_group_events(1, &copy));
    out[gid] = tile[15 - lid]; //~ async-copy
}

// case: the source is overwritten in flight
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    barrier(LOCAL);
    event_t copy = async_work_group_copy(out + 16 * group, tile, 16, 0);
    FIX(wait_group_events(1, &copy));
    tile[lid] = 0; //~ async-copy
    if (!FIXED)
        wait_group_events(1, &copy);
}

// case: the source may be read in flight
kernel void k(global int *out, global int *flag) {
    local int tile[16];
    tile[lid] = gid;
    barrier(LOCAL);
    event_t copy = async_work_group_copy(out + 16 * group, tile, 16, 0);
    flag[gid] = tile[15 - lid];
    wait_group_events(1, &copy);
}

// case: a copy does not wait for the stores before it
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    FIX(barrier(LOCAL));
    event_t copy = async_work_group_copy(out + 16 * group, tile, 16, 0); //~ data-race
    wait_group_events(1, &copy);
}

// case: groups copy to one place
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    barrier(LOCAL);
    event_t copy = async_work_group_copy(out + EITHER(8, 16) * group, tile, 16, 0); //~ data-race
    wait_group_events(1, &copy);
}

// case: the source differs between work-items
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in + EITHER(gid, 16 * group), 16, 0); //~ async-copy
    wait_group_events(1, &copy);
    out[gid] = tile[lid];
}

// case: one work-item starts the copy
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    if (lid == 0 || FIXED) {
        event_t copy = async_work_group_copy(tile, in, 16, 0); //~ async-copy
        wait_group_events(1, &copy);
    }
    barrier(LOCAL);
    out[gid] = tile[lid];
}

// case: one work-item waits
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in, 16, 0);
    if (lid == 0 || FIXED)
        wait_group_events(1, &copy); //~ async-copy
    out[gid] = tile[lid];
}

// case: only one of two events is waited for
kernel void k(global const int *in, global int *out) {
    local int a[16], b[16];
    event_t copies[2];
    copies[0] = async_work_group_copy(a, in, 16, 0);
    copies[1] = async_work_group_copy(b, in + 16, 16, 0); //~ async-copy
    wait_group_events(EITHER(1, 2), copies);
    out[gid] = a[lid];
}

// case: two copies share an event
kernel void k(global const int *in, global int *out) {
    local int a[16], b[16];
    event_t copy = async_work_group_copy(a, in, 16, 0);
    async_work_group_copy(b, in + 16, 16, copy);
    wait_group_events(1, &copy);
    out[gid] = a[lid] + b[15 - lid];
}

// case: double buffering
kernel void k(global const int *in, global int *out) {
    local int tiles[2][16];
    event_t copy = async_work_group_copy(tiles[0], in, 16, 0);
    for (int t = 0; t < 4; t++) {
        wait_group_events(1, &copy);
        if (t < 3)
            copy = async_work_group_copy(tiles[(t + 1) % 2], in + 16 * (t + 1), 16, 0);
        out[gid] += tiles[(t + EITHER(1, 0)) % 2][15 - lid]; //~ async-copy
        barrier(LOCAL);
    }
}

// case: the gaps of a strided copy are free | --global 16
kernel void k(global int *out) {
    local int tile[16];
    tile[lid] = gid;
    barrier(LOCAL);
    event_t copy = async_work_group_strided_copy(out, tile, 16, 4, 0);
    out[4 * lid + FIXED] = 1; //~ async-copy
    wait_group_events(1, &copy);
}

// case: a copy reads what another has yet to write
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in, 16, 0);
    FIX(wait_group_events(1, &copy));
    copy = async_work_group_copy(out + 16 * group, tile, 16, EITHER(copy, 0)); //~ async-copy
    wait_group_events(1, &copy);
}

// case: a copy past the end of the tile
kernel void k(global const int *in) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in, EITHER(17, 16), 0); //~ out-of-bounds
    wait_group_events(1, &copy);
}

// case: a strided copy past the end of the buffer
kernel void k(global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_strided_copy(tile, in, 16, EITHER(5, 4), 0); //~ out-of-bounds
    wait_group_events(1, &copy);
    out[gid] = 64 / (tile[lid] + FIXED + (lid == 0));
}

// case: a copy carries unset bytes along
kernel void k(global const int *fresh, global const int *in, global int *out) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, EITHER(fresh, in), 16, 0);
    wait_group_events(1, &copy);
    out[gid] = tile[lid] + 1; //~ uninitialized
}

// case: a wait for no copy
kernel void k(global int *in) {
    local int tile[16];
    event_t copy = EITHER(0, async_work_group_copy(tile, in, 16, 0));
    wait_group_events(1, &copy); //~ async-copy: no copy has returned
}

// case: one work-item waits for fewer events
kernel void k(global int *in) {
    local int tile[16];
    event_t copy = async_work_group_copy(tile, in, 16, 0);
    wait_group_events(EITHER(lid != 3, 1), &copy); //~ async-copy: other events than
}
