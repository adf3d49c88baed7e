// An inclusive scan in local memory, with two barriers in each round.
kernel void scan(global const uint *in, global uint *out, local uint *partial) {
    uint lid = get_local_id(0), size = get_local_size(0);
    partial[lid] = in[get_global_id(0)];
    for (uint reach = 1; reach < size; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint before = lid >= reach ? partial[lid - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        partial[lid] += before;
    }
    out[get_global_id(0)] = partial[lid];
}
