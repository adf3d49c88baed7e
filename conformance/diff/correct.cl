// Correct kernels whose results depend on a device's freedoms. None may be called different.

// launch: --global 4096
kernel void products_across_statements(global const float *x, global const float *y, global float *out) {
    int i = get_global_id(0);
    float square = x[i] * x[i], other = y[i] * y[i];
    float difference = square - other;
    out[i] = difference * 3 - x[i] * y[i];
}

// launch: --global 1024
kernel void functions(global const float *in, global float16 *out) {
    float x = in[get_global_id(0)], wide = 20 * x - 10;
    out[get_global_id(0)] = (float16)(sin(wide), tan(wide), exp(wide), log(x + 0.5f), pow(x, wide), erf(wide), tanh(wide),
        atan2(wide, x), acos(x), cbrt(wide), rsqrt(x + 1), tgamma(x + 0.1f), hypot(x, wide), expm1(x), lgamma(4 * x + 0.1f), x / wide);
}

// launch: --global 1024
kernel void native_functions(global const float *in, global float8 *out) {
    float x = in[get_global_id(0)] + 0.01f;
    out[get_global_id(0)] = (float8)(native_sin(6 * x - 3), native_cos(3 * x), native_exp(8 * x), native_log(2 * x),
        native_rsqrt(x), native_divide(1 + x, x), native_powr(x, 2.2f), half_exp(x));
}

// launch: --global 1024
kernel void doubles(global const double *in, global double *out) {
    double x = in[get_global_id(0)];
    out[get_global_id(0)] = exp(x) * sin(9 * x) - log(1 + x) * pow(x, 2.5) + sqrt(x) / (1 + x * x);
}

// launch: --global 1024
kernel void cancellation(global const float *in, global float *out) {
    float x = in[get_global_id(0)] * 0.01f + 0.0001f;
    out[get_global_id(0)] = (1 - cos(x)) / (x * x) + (exp(x) - 1) / x;
}

// launch: --global 1024
kernel void geometry(global const float4 *a, global const float4 *b, global float4 *out) {
    int i = get_global_id(0);
    float3 p = a[i].xyz - 0.5f, q = b[i].xyz - 0.5f;
    out[i] = (float4)(normalize(cross(p, q)), dot(p, q) / length(p) + smoothstep(0.2f, 0.8f, distance(p, q)));
}

// launch: --global 1024
kernel void chaos(global const float *in, global float *out, global int *side) {
    float x = in[get_global_id(0)];
    for (int k = 0; k < 60; k++)
        x = 3.9f * x - 3.9f * x * x;
    out[get_global_id(0)] = x;
    side[get_global_id(0)] = x > 0.5f;
}

// launch: --global 1024
kernel void iterations(global const float *in, global int *steps, global float *roots) {
    float target = in[get_global_id(0)] * 100 + 1, x = target;
    int count = 0;
    for (; count < 50 && fabs(x * x - target) > 2e-7f * target; count++)
        x = (x + target / x) / 2;
    steps[get_global_id(0)] = count;
    roots[get_global_id(0)] = x;
}

// launch: --global 4096 --arg bins=zeros:64
kernel void tipped_bins(global uint *bins, global int *cells) {
    int i = get_global_id(0);
    cells[i] = (float)(i * 7) / (float)(i % 13 + 1);
    atomic_inc(&bins[(int)(31.5f + 31.5f * sin(i * (M_PI_F / 6)))]);
}

// launch: --global 1024
kernel void noise(global float *out) {
    float whole;
    out[get_global_id(0)] = fract(sin(get_global_id(0) * 12.9898f) * 43758.5453f, &whole);
}

// launch: --global 2048 --arg kept=zeros:2048 --arg count=zeros:1
kernel void compaction(global const float *x, global float *kept, global int *slots, global int *count) {
    int i = get_global_id(0);
    if (x[i] > 0.5f) {
        slots[i] = atomic_inc(count);
        kept[slots[i]] = x[i];
    }
}

// launch: --global 2048 --arg total=zeros:1
kernel void atomic_sum(global const float *x, volatile global float *total) {
    volatile global int *bits = (volatile global int *)total;
    int seen = atomic_or(bits, 0), expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(bits, expected, as_int(as_float(expected) + x[get_global_id(0)]));
    } while (seen != expected);
}

// launch: --global 1024 --build-options=-cl-denorms-are-zero
kernel void denormals(global const float *x, global float *out) {
    out[get_global_id(0)] = x[get_global_id(0)] * 2e-38f * 1e10f;
}

// launch: --global 1024 --build-options=-cl-fast-relaxed-math
kernel void fast_math(global const float *x, global float *out) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 256; k++)
        sum += (x[(i + k) % 1024] - 0.5f) / 3;
    out[i] = sum + sin(x[i]) * exp(x[i]) + pow(x[i], 1.7f);
}

// launch: --global 32,32 --arg in=random:24x24 --arg out=zeros:32x32
kernel void resample(read_only image2d_t in, write_only image2d_t out, global float4 *colours) {
    const sampler_t linear = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = read_imagef(in, linear, convert_float2(at) * 0.037f);
    write_imagef(out, at, colour);
    colours[at.y * 32 + at.x] = colour;
}
