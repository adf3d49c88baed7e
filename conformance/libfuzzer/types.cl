// A variable of each sort, for the debugger to show.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define SQ(x) ((x) * (x))
typedef struct { float3 p; int a[3]; union { char c; half h; }; global int *q; } Body;
enum colour { RED, GREEN = 5 };
constant char text[] = "text";
constant int grid[2][3] = { { 1, 2, 3 }, { 4, 5, 6 } };
Body moved(Body b, int v)
{
    b.p += v;
    return b;
}
kernel void types(global int *out, read_only image2d_t image, sampler_t sampler, float2 x)
{
    local long tile[4];
    int i = get_global_id(0) + 4 * get_global_id(1);
    Body b = { .a = { i }, .q = out + i };
    enum colour e = GREEN;
    bool odd = i & 1;
    uchar16 s = (uchar16)i;
    float4 v = read_imagef(image, sampler, (int2)(0));
    tile[get_local_id(0) + 2 * get_local_id(1)] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 3; k++)
        b = moved(b, grid[odd][k]);
    *b.q = SQ(tile[0]) + text[odd] + e + s.s3;
}
