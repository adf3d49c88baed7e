// A padded tile in local memory, read by columns.
kernel void transpose(global const float *in, global float *out, int n) {
    local float tile[16][17];
    int lx = get_local_id(0), ly = get_local_id(1);
    int x = get_group_id(0) * 16, y = get_group_id(1) * 16;
    tile[ly][lx] = in[(y + ly) * n + x + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(x + ly) * n + y + lx] = tile[lx][ly];
}
