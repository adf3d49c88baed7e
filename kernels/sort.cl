// Sorts each work-group's part of `data` with a bitonic network. The group size is a power of two.
kernel void sort(global int *data, local int *keys) {
    uint lid = get_local_id(0);
    keys[lid] = data[get_global_id(0)];
    for (uint run = 2; run <= get_local_size(0); run *= 2) {
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int mine = keys[lid], theirs = keys[lid ^ gap];
            bool ascending = (lid & run) == 0, first = (lid & gap) == 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[lid] = ascending == first ? min(mine, theirs) : max(mine, theirs);
        }
    }
    data[get_global_id(0)] = keys[lid];
}
