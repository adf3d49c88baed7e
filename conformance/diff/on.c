/* Host programs for `--on`: `on CASE [NUMBER]`. Each prints what the device has computed. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define SET(kernel, index, value) clSetKernelArg(kernel, index, sizeof(value), &(value))

enum { ITEMS = 64 };

static const char *const SOURCE =
    "#line 1 \"on.cl\"\n"
    "kernel void advance(global float *x, int step, int fatal, int wild) {\n"
    "    int i = get_global_id(0);\n"
    "    x[i] += 1 / (float)(fatal - step + (i != 5) * 0.5f);\n"
    "    if (step == wild) x[1L << 40] = 0;\n"
    "}\n"
    "kernel void add(global const float *in, global float *out) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] += in[i];\n"
    "#ifndef __OCLEMU__\n"
    "    if (i == 7 && in[0] < 0) out[i] += 1;\n"
    "#endif\n"
    "}\n"
    "kernel void sizes(global float *out) {\n"
    "    out[get_global_id(0)] = get_local_size(0) + __OPENCL_C_VERSION__;\n"
    "#if defined POCL_DEVICE_ADDRESS_BITS || defined __NV_CL_C_VERSION\n"
    "    out[get_global_id(0)] += 1;\n"
    "#endif\n"
    "}\n"
    "kernel void blend(read_only image2d_t in, sampler_t at, global float *out) {\n"
    "    out[get_global_id(0)] = read_imagef(in, at, (int2)(get_global_id(0), 1)).y;\n"
    "}\n";

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static float values[4 * ITEMS];

static cl_kernel kernel(const char *name) { return clCreateKernel(program, name, NULL); }

static cl_mem buffer(cl_mem_flags flags) {
    return clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
}

static void launch(cl_command_queue on, cl_kernel it, size_t items, cl_event wait, cl_event *event) {
    size_t group = 8;
    clEnqueueNDRangeKernel(on, it, 1, NULL, &items, &group, wait != NULL, wait ? &wait : NULL, event);
}

static void show(cl_mem memory) {
    float first[8];
    clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof first, first, 0, NULL, NULL);
    printf("result %g %g\n", first[1], first[7]);
}

/* Step `fatal` divides by zero, and step `wild` writes far outside its buffer. */
static void simulate(int steps, int fatal, int wild) {
    cl_kernel it = kernel("advance");
    cl_mem x = buffer(0);
    SET(it, 0, x), SET(it, 2, fatal), SET(it, 3, wild);
    for (int step = 1; step <= steps; step++) {
        cl_event event;
        SET(it, 1, step);
        launch(queue, it, step == 3 ? ITEMS / 2 : ITEMS, NULL, &event);
        if (step % 100 == 0) clWaitForEvents(1, &event);
        clReleaseEvent(event);
    }
    show(x);
}

static cl_kernel adder(cl_mem in, cl_mem out) {
    cl_kernel it = kernel("add");
    SET(it, 0, in), SET(it, 1, out);
    return it;
}

static void arguments(void) {
    cl_mem hidden = buffer(CL_MEM_HOST_NO_ACCESS), whole = buffer(0), out = buffer(0);
    cl_buffer_region half = {sizeof values / 2, sizeof values / 2};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL);
    launch(queue, adder(hidden, part), ITEMS, NULL, NULL);
    launch(queue, adder(part, out), ITEMS, NULL, NULL);

    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 2};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, values, NULL);
    cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, NULL);
    cl_kernel blend = kernel("blend"), sizes = kernel("sizes"), shared = adder(hidden, out);
    SET(blend, 0, image), SET(blend, 1, sampler), SET(blend, 2, out), SET(sizes, 0, whole);
    launch(queue, blend, 24, NULL, NULL);
    clEnqueueNDRangeKernel(queue, sizes, 1, NULL, &(size_t){4 * ITEMS}, NULL, 0, NULL, NULL);

    float *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof values, 0);
    clEnqueueSVMMemcpy(queue, CL_TRUE, memory, values, sizeof values, 0, NULL, NULL);
    clSetKernelArgSVMPointer(shared, 0, memory + 32);
    launch(queue, shared, ITEMS, NULL, NULL);
    show(out);
}

/* The launch waits for an event that this thread sets only afterwards. */
static void user_event(void) {
    cl_mem in = buffer(0), out = buffer(0);
    cl_event gate = clCreateUserEvent(context, NULL);
    float minus = -1;
    clEnqueueFillBuffer(queue, in, &minus, sizeof minus, 0, sizeof values, 1, &gate, NULL);
    launch(queue, adder(in, out), ITEMS, NULL, NULL);
    clSetUserEventStatus(gate, CL_COMPLETE);
    show(out);
}

static void save_binary(void) {
    size_t size;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *bytes = malloc(size);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL);
    fwrite(bytes, 1, size, fopen("program.bin", "wb"));
}

static void load_binary(void) {
    static unsigned char bytes[1 << 24];
    size_t size = fread(bytes, 1, sizeof bytes, fopen("program.bin", "rb"));
    program = clCreateProgramWithBinary(context, 1, &device, &size, &(const unsigned char *){bytes}, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    simulate(2, -1, -1);
}

/* With `is_mended`, each of these faults of the host is left out. */
static void host_faults(int is_mended) {
    cl_command_queue other = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_mem in = buffer(0), out = buffer(0);
    cl_event written, added;
    cl_ulong time;
    clEnqueueWriteBuffer(other, in, CL_FALSE, 0, sizeof values, values, 0, NULL, &written);
    clFlush(other);
    launch(queue, adder(in, out), ITEMS, is_mended ? written : NULL, &added);
    if (is_mended) clWaitForEvents(1, &written);
    values[0] += 1;
    clGetEventProfilingInfo(written, CL_PROFILING_COMMAND_QUEUED, sizeof time, &time, NULL);
    clFinish(other);

    cl_kernel it = adder(in, out);
    void *mapped = clEnqueueMapBuffer(queue, in, CL_TRUE, CL_MAP_WRITE, 0, 16, 0, NULL, NULL, NULL);
    if (is_mended) clEnqueueUnmapMemObject(queue, in, mapped, 0, NULL, NULL);
    clSetKernelArg(it, is_mended ? 1 : 9, sizeof out, &out);
    launch(queue, it, ITEMS, NULL, NULL);
    clReleaseEvent(added);
    if (!is_mended) clReleaseEvent(added);
    show(out);
}

/* An extension function that the driver has, and that oclemu knows nothing of. */
static void extension(void) {
    cl_int (*limit)(cl_mem, cl_mem) = clGetExtensionFunctionAddressForPlatform(platform, "clSetContentSizeBufferPoCL");
    if (limit) printf("extension %d\n", limit(buffer(0), buffer(0)));
    char name[256];
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    printf("device %s\n", name);
}

int main(int count, char **words) {
    const char *name = words[1], *text = SOURCE;
    int number = count > 2 ? atoi(words[2]) : 0;
    for (int i = 0; i < 4 * ITEMS; i++) values[i] = i;
    cl_platform_id platforms[8];
    cl_uint found = 0;
    clGetPlatformIDs(8, platforms, &found);
    if (found == 0) return 3;
    platform = platforms[getenv("PLATFORM") ? atoi(getenv("PLATFORM")) % found : 0];
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);

    if (!strcmp(name, "steps")) simulate(number, -1, -1);
    if (!strcmp(name, "infinity")) simulate(number + 100, number, -1);
    if (!strcmp(name, "crash")) simulate(number + 100, -1, number);
    if (!strcmp(name, "arguments")) arguments();
    if (!strcmp(name, "user-event")) user_event();
    if (!strcmp(name, "save-binary")) save_binary();
    if (!strcmp(name, "load-binary")) load_binary();
    if (!strcmp(name, "host-faults")) host_faults(number);
    if (!strcmp(name, "extension")) extension();
    if (!strcmp(name, "memory")) {
        struct rusage before, after;
        simulate(number, -1, -1);
        getrusage(RUSAGE_SELF, &before);
        simulate(10 * number, -1, -1);
        getrusage(RUSAGE_SELF, &after);
        printf("grew by %ld MiB\n", (after.ru_maxrss - before.ru_maxrss) / 1024);
    }
    return 0;
}
