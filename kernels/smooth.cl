// The mean of each value and its two neighbours. This kernel has a bug: see docs/tutorial.md.
#define GROUP 8

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void smooth(global const float *in, global float *out, int n) {
    local float tile[GROUP + 2];
    int i = get_global_id(0);
    int lid = get_local_id(0);

    // The group's own values, and one more on each side.
    tile[lid + 1] = in[i];
    if (lid == 0)
        tile[0] = in[max(i - 1, 0)];
    if (lid == GROUP)
        tile[GROUP + 1] = in[min(i + 1, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);

    out[i] = (tile[lid] + tile[lid + 1] + tile[lid + 2]) / 3;
}
