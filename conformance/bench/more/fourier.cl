// Trigonometry: one bin of a discrete Fourier transform for each work-item.
kernel void fourier(global const float *in, global float2 *out, int n) {
    int bin = get_global_id(0);
    float2 sum = 0.0f;
    for (int k = 0; k < n; k++) {
        float angle = -2.0f * M_PI_F * ((bin * k) & (n - 1)) / n;
        sum += in[k] * (float2)(cos(angle), sin(angle));
    }
    out[bin] = sum;
}
