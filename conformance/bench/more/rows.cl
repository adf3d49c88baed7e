// Groups of 32: each finds the largest value of one row.
kernel void rows(global const float *in, global float *out, int width) {
    local float best[32];
    int lid = get_local_id(0), row = get_group_id(0);
    float mine = -INFINITY;
    for (int column = lid; column < width; column += 32)
        mine = fmax(mine, in[row * width + column]);
    best[lid] = mine;
    for (int half_size = 16; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < half_size)
            best[lid] = fmax(best[lid], best[lid + half_size]);
    }
    if (lid == 0)
        out[row] = best[0];
}
