// Reads along rows and writes down columns, so the writes are scattered. Try --global 64,32.
kernel void transpose(global const float *in, global float *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * height + y] = in[y * width + x];
}
