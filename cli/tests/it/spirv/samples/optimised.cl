// Correct kernels, which an optimiser makes look faulty.
kernel void guarded(global const int *in, global const float *real, global int *out) {
    int i = get_global_id(0), x = in[i];
    float y = real[i];
    out[i] = (x < 1000 ? x * 1000 : -1) + (y < 1e9f ? (int)y : -2);
}

typedef struct { char tag; int value; } __attribute__((aligned(8))) Padded;

kernel void padded(global Padded *out) {
    local Padded own[4];
    int i = get_local_id(0);
    own[i].tag = 1, own[i].value = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = own[3 - i];
}

kernel void three(global float3 *out) {
    float3 v;
    v.x = get_global_id(0), v.y = 2, v.z = 3;
    out[get_global_id(0)] = v * 2;
}

kernel void own_slot(global int *out, int step) {
    local int slot[4];
    int i = get_local_id(0);
    slot[i] = i + 5;
    out[i] = i == step ? slot[0] : 1;
}

kernel void hoisted(global int *out, global const int *counts) {
    local int slot[4];
    int i = get_local_id(0), sum = 0;
    slot[i] = i + 5;
    for (int k = 0; k < 100; k++)
        if (counts[i] > k * k + 1) sum += slot[0];
    out[i] = sum;
}
