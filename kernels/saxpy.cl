// out = alpha * x + y, with one work-item for each element.
kernel void saxpy(float alpha, global const float *x, global const float *y, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = alpha * x[i] + y[i];
}
