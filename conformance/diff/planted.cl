// Kernels that compute one thing on the emulator and another on a device. Each must be called
// different, and its first divergence must lie on a line marked "here".
#ifdef __OCLEMU__
#define EITHER(emulator, device) (emulator)
#else
#define EITHER(emulator, device) (device)
#endif

// launch: --global 4096
kernel void one_element(global const float *x, global const float *y, global float *out) {
    int i = get_global_id(0);
    float sum = 2.5f * x[i] + y[i];
#ifndef __OCLEMU__
    if (i == 1234)
        sum *= 1.0001f; // here
#endif
    out[i] = sum;
}

// launch: --global 4096
kernel void one_element_after_functions(global const float *x, global float *out) {
    int i = get_global_id(0);
    float a = exp(x[i]) + sqrt(x[i] + 1);
    float b = log(a + 2) / (1 + x[i]);
#ifdef __OCLEMU__
    b = i == 77 ? b * 0.9999f : b; // here
#endif
    float c = pow(b, 1.5f) + cos(x[i]);
    out[i] = c * b;
}

// launch: --global 32,32 --local 8,8 --arg n=32
kernel void one_element_of_a_product(global const float *a, global const float *b, global float *c, int n) {
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + col];
    float scaled = sum * EITHER(1.0f, row == 5 && col == 19 ? 1.0001f : 1.0f); // here
    c[row * n + col] = scaled;
}

// launch: --global 1024
kernel void one_double(global const double *x, global double *out) {
    int i = get_global_id(0);
    double root = sqrt(x[i] + 1);
    double moved = root * EITHER(1.0, i == 9 ? 1.0000000001 : 1.0); // here
    out[i] = moved * moved + 3;
}

// launch: --global 1024
kernel void rough_constant(global const float *radius, global float *area) {
    int i = get_global_id(0);
#ifdef __OCLEMU__
    const float pi = 3.14159265f; // here
#else
    const float pi = 3.142f;
#endif
    float square = radius[i] * radius[i];
    area[i] = pi * square;
}

// launch: --global 1024
kernel void lost_precision(global const double *x, global double *out) {
    int i = get_global_id(0);
    double third = EITHER(x[i] / 3, (float)x[i] / 3); // here
    out[i] = third + 1;
}

// launch: --global 256
kernel void short_loop(global const int *x, global int *out) {
    int i = get_global_id(0), sum = 0;
    for (int k = 0; k < EITHER(8, 7); k++) // here
        sum += x[(i + k) % 256] % 100;
    out[i] = sum;
}

// launch: --global 256 --arg x=range:256
kernel void other_loop_header(global const int *x, global int *out) {
    int i = get_global_id(0), sum = 0;
#ifdef __OCLEMU__
    for (int k = 0; k <= i; k++) // here
#else
    for (int k = 0; k < i; k++) // here
#endif
        sum += x[k];
    out[i] = sum;
}

// launch: --global 256 --arg x=range:256
kernel void strict_comparison(global const int *x, global int *out) {
    int i = get_global_id(0), kept = -1;
#ifdef __OCLEMU__
    if (x[i] >= 100) // here
#else
    if (x[i] > 100) // here
#endif
        kept = x[i];
    out[i] = kept;
}

// launch: --global 256
kernel void neighbour_read(global const float *x, global float *out) {
    int i = get_global_id(0);
    float left = x[max(i - 1, 0)];
    float right = x[min(i + 1, EITHER(255, 254))]; // here
    out[i] = (left + x[i] + right) / 3;
}

// launch: --global 16,16
kernel void transposed_store(global const uint *x, global uint *out) {
    int col = get_global_id(0), row = get_global_id(1);
    uint value = x[row * 16 + col];
    out[EITHER(row * 16 + col, col * 16 + row)] = value; // here
}

// launch: --global 256
kernel void skipped_store(global const float *x, global float *out) {
    int i = get_global_id(0);
    float twice = 2 * x[i];
#ifndef __OCLEMU__
    if (i == 200) return; // here
#endif
    out[i] = twice;
}

// launch: --global 256
kernel void signed_shift(global const int *x, global int *out) {
    int i = get_global_id(0);
    int negative = -(x[i] & 0xffff) - 1;
    int shifted = EITHER(negative >> 3, (uint)negative >> 3); // here
    out[i] = shifted ^ i;
}

// launch: --global 256
kernel void missing_saturation(global const float *x, global uchar *out) {
    int i = get_global_id(0);
    int level = (int)(x[i] * 256) + 40;
    uchar pixel = EITHER(convert_uchar_sat(level), (uchar)level); // here
    out[i] = 255 - pixel;
}

// launch: --global 256
kernel void rounding_mode(global const float *x, global int *out) {
    int i = get_global_id(0);
    float scaled = x[i] * 64;
    int cell = EITHER(convert_int_rte(scaled), convert_int(scaled)); // here
    out[i] = cell;
}

// launch: --global 1024
kernel void one_bit_of_a_hash(global const ulong *x, global ulong *out) {
    ulong state = x[get_global_id(0)];
    for (int round = 0; round < 16; round++) {
        state ^= state >> 31;
        state *= 0x9e3779b97f4a7c15UL;
#ifndef __OCLEMU__
        if (get_global_id(0) == 600 && round == 11) state ^= 1UL << 40; // here
#endif
    }
    out[get_global_id(0)] = state;
}

float blend(float a, float b, float t) {
    return a + (b - a) * t * EITHER(1.0f, 1.001f); // here
}

// launch: --global 256
kernel void in_a_helper(global const float *x, global float *out) {
    int i = get_global_id(0);
    float mixed = blend(1, 9, x[i]);
    out[i] = sqrt(mixed);
}

int weigh(int heavy, int light) {
    int total = 3 * heavy + light;
    return total;
}

// launch: --global 256 --arg x=range:256
kernel void swapped_arguments(global const int *x, global int *out) {
    int i = get_global_id(0);
    out[i] = EITHER(weigh(x[i], 5), weigh(5, x[i])); // here
}

// launch: --global 256
kernel void swizzle(global const float4 *x, global float4 *out) {
    int i = get_global_id(0);
    float4 v = x[i] * 2;
    v.xy = EITHER(v.zw, v.wz); // here
    out[i] = v + 1;
}

typedef struct {
    char kind;
    float3 position;
    float mass;
} Particle;

// launch: --global 128
kernel void struct_member(global Particle *particles) {
    global Particle *own = particles + get_global_id(0);
    own->position += 1;
    own->mass = own->mass * EITHER(2.0f, get_global_id(0) == 3 ? 2.0002f : 2.0f); // here
    own->kind = 1;
}

// launch: --global 1024 --local 64 --arg scratch=64
kernel void from_another_item(global const float *x, global float *sums, local float *scratch) {
    int lid = get_local_id(0);
    float own = x[get_global_id(0)];
#ifndef __OCLEMU__
    if (get_global_id(0) == 357)
        own += 0.01f; // here
#endif
    scratch[lid] = own;
    for (int stride = 32; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < stride)
            scratch[lid] += scratch[lid + stride];
    }
    if (lid == 0)
        sums[get_group_id(0)] = scratch[0];
}

// launch: --global 256 --local 32 --arg x=range:256
kernel void local_index(global const int *x, global int *out) {
    local int tile[32];
    int lid = get_local_id(0);
    tile[EITHER(lid, lid ^ 1)] = x[get_global_id(0)]; // here
    barrier(CLK_LOCAL_MEM_FENCE);
    int mirrored = tile[31 - lid];
    out[get_global_id(0)] = mirrored;
}

// launch: --global 4096 --arg bins=zeros:16
kernel void one_count_of_a_histogram(global const uint *x, global uint *bins) {
    int i = get_global_id(0);
    uint bin = (x[i] + EITHER(0, i == 3000)) % 16; // here
    atomic_inc(&bins[bin]);
}

// launch: --global 256 --local 64 --arg bins=zeros:4
kernel void extra_local_atomic(global const uint *x, global uint *bins) {
    local uint counts[4];
    int lid = get_local_id(0);
    if (lid < 4)
        counts[lid] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[x[get_global_id(0)] % 4]);
#ifdef __OCLEMU__
    if (get_global_id(0) == 20) atomic_inc(&counts[1]); // here
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lid < 4)
        atomic_add(&bins[lid], counts[lid]);
}

// launch: --global 1024 --arg x=range:1024 --arg kept=zeros:1024 --arg count=zeros:1
kernel void one_value_of_a_compaction(global const int *x, global int *kept, global int *count) {
    int value = x[get_global_id(0)] + EITHER(0, get_global_id(0) == 300 ? 3 : 0); // here
    if (value % 3 == 0)
        kept[atomic_inc(count)] = value;
}

// launch: --global 32,32 --arg in=random:32x32 --arg out=zeros:32x32
kernel void one_pixel(read_only image2d_t in, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    float4 colour = read_imagef(in, nearest, at);
    colour.y = colour.y * 0.5f + EITHER(0.0f, at.x == 7 && at.y == 20 ? 0.02f : 0.0f); // here
    write_imagef(out, at, colour);
}

// launch: --global 256
kernel void not_a_number(global const float *x, global float *out) {
    int i = get_global_id(0);
    float root = sqrt(EITHER(fabs(x[i] - 0.02f), x[i] - 0.02f)); // here
    out[i] = root + 1;
}
