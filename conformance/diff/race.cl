// A reduction that lacks the barrier in its loop. A GPU's warps run ahead of one another.

// launch: --global 8192 --local 1024 --arg in=range:8192 --arg out=zeros:8 --arg scratch=1024
kernel void missing_barrier(global const uint *in, global uint *out, local uint *scratch) {
    size_t lid = get_local_id(0);
    scratch[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t stride = get_local_size(0) / 2; stride > 0; stride >>= 1)
        if (lid < stride)
            scratch[lid] += scratch[lid + stride];
    if (lid == 0)
        out[get_group_id(0)] = scratch[0];
}
