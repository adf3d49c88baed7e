// case: a child goes past the end | --build-options=-cl-std=CL2.0
kernel void k(global int *out) {
    if (gid == 3)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(EITHER(65, 64)), ^{
            out[gid] = 1; //~ out-of-bounds: work-item (3,0,0) enqueued this child launch, of global size 65
        });
}

// case: a child's own work-items race | --build-options=-cl-std=CL2.0
kernel void k(global int *out) {
    if (gid == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), ^{
            out[EITHER(0, gid)] = gid; //~ data-race
        });
}

// case: a child's local argument is too small | --build-options=-cl-std=CL2.0
kernel void k(global int *out) {
    if (gid == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8, 8), ^(local void *tile) {
            ((local int *)tile)[lid] = out[gid]; //~ out-of-bounds
        }, EITHER(8u, 32u));
}

// case: a block captures what was never set | --build-options=-cl-std=CL2.0
kernel void k(global int *in, global int *out) {
    int limit FIX(= 4);
    if (gid == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), ^{
            if (in[gid] < limit) out[gid] = 1; //~ uninitialized
        });
}

// case: a block captures a pointer to local memory | --build-options=-cl-std=CL2.0
kernel void k(global int *out) {
    local int tile[16];
    int *scratch = EITHER(tile, out);
    if (gid == 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), ^{ //~ device-enqueue: captures `scratch`
            if (scratch) scratch[gid] = 1;
        });
}

// case: two children that nothing orders | --build-options=-cl-std=CL2.0 --global 1 --local 1
kernel void k(global int *out, global int *flag) {
    clk_event_t filled;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), 0, NULL, &filled, ^{
        out[gid] = gid;
    });
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), FIXED, EITHER(NULL, &filled), NULL, ^{
        flag[gid] = out[7 - gid]; //~ unordered-commands: nothing orders the two
    });
    release_event(filled);
}

// case: children that keep to their own elements | --build-options=-cl-std=CL2.0
kernel void k(global int *in, global int *out) {
    int own = gid;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ out[own] += in[0]; });
}

// case: children that share a counter | --build-options=-cl-std=CL2.0
kernel void k(global int *out) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(2), ^{ atomic_inc(out); });
}

// case: an event is used after its release | --build-options=-cl-std=CL2.0 --global 1 --local 1
kernel void k(global int *out) {
    clk_event_t first;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &first, ^{ out[0] = 1; });
    FIX(retain_event(first));
    release_event(first);
    enqueue_marker(get_default_queue(), 1, &first, NULL); //~ device-enqueue: has been released
    FIX(release_event(first));
}

// case: an event is never released | --build-options=-cl-std=CL2.0
kernel void k(global int *out) {
    clk_event_t done;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &done, ^{}); //~ device-limit: never released
    FIX(release_event(done));
}

// case: a user event is never set | --build-options=-cl-std=CL2.0 --global 1 --local 1
kernel void k(global int *out) {
    clk_event_t gate = create_user_event();
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &gate, NULL, ^{ out[0] = 1; }); //~ hang: never set
    FIX(set_user_event_status(gate, CL_COMPLETE));
    release_event(gate);
}

// case: a user event is set twice | --build-options=-cl-std=CL2.0 --global 1 --local 1
kernel void k(global int *out) {
    clk_event_t gate = create_user_event();
    for (int i = 0; i < EITHER(2, 1); i++)
        set_user_event_status(gate, CL_COMPLETE); //~ device-enqueue: has been set already
    release_event(gate);
}

// case: a group that is too large | --build-options=-cl-std=CL2.0 --global 1 --local 1
kernel void k(global int *out) {
    void (^child)(void) = ^{};
    size_t size = get_kernel_work_group_size(child) + !FIXED;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(size, size), child); //~ failed-call: CLK_INVALID_NDRANGE
}
