// A five-point stencil in double precision, which leaves the border alone.
kernel void heat(global const double *in, global double *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x == 0 || y == 0 || x == width - 1 || y == height - 1)
        return;
    int at = y * width + x;
    out[at] = in[at] + 0.2 * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width] - 4.0 * in[at]);
}
