/* Host programs for `oclemu diff`: `host CASE`. Built with -DFAILING_LOADER as a shared library,
   it is instead a loader whose kernels fail through their events alone. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#ifdef FAILING_LOADER
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint waits, const cl_event *wait_list, cl_event *event) {
    cl_context context;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    *event = clCreateUserEvent(context, NULL);
    return clSetUserEventStatus(*event, CL_OUT_OF_RESOURCES);
}
#else
static cl_device_id device;
static cl_context context;

static cl_program program(const char *text) {
    return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static void launch(cl_program built, size_t items) {
    static float values[1024] = {1e-30f};
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    cl_kernel kernel = clCreateKernel(built, "k", NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    clFinish(queue);
}

static cl_program built(const char *text, const char *options) {
    cl_program result = program(text);
    clBuildProgram(result, 0, NULL, options, NULL, NULL);
    return result;
}

static cl_program linked(const char *helper, const char *options) {
    cl_program parts[] = {
        program(helper),
        program("float f(float x, int i);\n"
                "kernel void k(global float *p) { int i = get_global_id(0); p[i] = f(p[i], i); }"),
    };
    for (int i = 0; i < 2; i++) clCompileProgram(parts[i], 0, NULL, "", 0, NULL, NULL, NULL, NULL);
    return clLinkProgram(context, 0, NULL, options, 2, parts, NULL, NULL, NULL);
}

int main(int count, char **words) {
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const char *name = words[count - 1];
    for (int i = 0; i < 2 && !strcmp(name, "variables"); i++)
        launch(built("global int n; kernel void k(global int *p) { *p = ++n; }", "-cl-std=CL2.0"), 1);
    if (!strcmp(name, "any-group-size"))
        launch(built("kernel void k(global int *p) { p[get_global_id(0)] = 1; }", ""), 1024);
    if (!strcmp(name, "link-options"))
        launch(linked("float f(float x, int i) { return x * 1e-10f; }", "-cl-denorms-are-zero"), 1);
    if (!strcmp(name, "linked"))
        launch(linked("#line 1 \"helper.cl\"\nfloat f(float x, int i) {\n    float y = x + i;\n"
                      "#ifndef __OCLEMU__\n    if (i == 3) y += 1;\n#endif\n    return y * 2;\n}", ""), 8);
    return 0;
}
#endif
