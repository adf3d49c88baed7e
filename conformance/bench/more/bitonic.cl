// Sorts each group's keys: partners at changing distances, and swaps that depend on the data.
kernel void bitonic(global const uint *in, global uint *out, local uint *keys) {
    int lid = get_local_id(0), size = get_local_size(0);
    keys[lid] = in[get_global_id(0)];
    for (int run = 2; run <= size; run <<= 1)
        for (int gap = run >> 1; gap > 0; gap >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int partner = lid ^ gap;
            if (partner > lid) {
                uint a = keys[lid], b = keys[partner];
                if ((a > b) == ((lid & run) == 0)) {
                    keys[lid] = b;
                    keys[partner] = a;
                }
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = keys[lid];
}
