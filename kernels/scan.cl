// Running totals within each work-group. Try --global 8 --arg in=3,1,4,1,5,9,2,6.
kernel void scan(global const int *in, global int *out, local int *totals) {
    int lid = get_local_id(0);
    totals[lid] = in[get_global_id(0)];
    for (int reach = 1; reach < get_local_size(0); reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int earlier = lid >= reach ? totals[lid - reach] : 0;
        // Without this barrier, a neighbour's total could change before it is read.
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[lid] += earlier;
    }
    out[get_global_id(0)] = totals[lid];
}
