/* Mistakes that the checks of the host report, made so that a real device can show their effect.
   `mistakes NAME` makes one, and `mistakes NAME fixed` leaves it out. The status is 1 for a wrong result. */
#include "host.h"

#include <unistd.h>

enum { COUNT = 1 << 16, SIZE = COUNT * sizeof(cl_int), ROUNDS = 1 << 20 };

static const char *SOURCE =
    "kernel void slowly_store(global int *x, int rounds) {\n"
    "    uint value = 1;\n"
    "    for (int i = 0; i < rounds; i++) value = value * value + 2;\n"
    "    x[0] = value ? 42 : 0;\n"
    "}\n"
    "kernel void increment(global int *x) { x[0] += 1; }\n";

static Host host;
static cl_program program;
static int is_fixed;

static cl_mem buffer_over(cl_mem_flags flags, void *memory)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(host.context, flags, SIZE, memory, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

static cl_mem zeros(void)
{
    static cl_int memory[COUNT];
    return buffer_over(CL_MEM_COPY_HOST_PTR, memory);
}

static cl_command_queue new_queue(cl_command_queue_properties properties)
{
    cl_int status;
    cl_command_queue queue = clCreateCommandQueue(host.context, host.device, properties, &status);
    check(status, "clCreateCommandQueue");
    return queue;
}

static cl_event start(cl_command_queue queue, const char *name, cl_mem buffer, cl_event after)
{
    cl_int status, rounds = ROUNDS;
    cl_event event;
    size_t one = 1;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, "clCreateKernel");
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    if (!strcmp(name, "slowly_store"))
        CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, after != NULL, after ? &after : NULL, &event));
    return event;
}

static cl_int first_of(cl_mem buffer)
{
    cl_int value;
    CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    return value;
}

static cl_int *map(cl_mem buffer, cl_map_flags flags)
{
    cl_int status;
    cl_int *memory = clEnqueueMapBuffer(host.queue, buffer, CL_TRUE, flags, 0, SIZE, 0, NULL, NULL, &status);
    check(status, "clEnqueueMapBuffer");
    return memory;
}

static void unmap(cl_mem buffer, cl_int *memory)
{
    CHECK(clEnqueueUnmapMemObject(host.queue, buffer, memory, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
}

/* A GPU copies pinned memory only when the command runs. */
static cl_int *pinned(void)
{
    cl_int *memory = map(buffer_over(CL_MEM_ALLOC_HOST_PTR, NULL), CL_MAP_WRITE_INVALIDATE_REGION);
    return memset(memory, 0, SIZE);
}

static int two_queues(void)
{
    cl_command_queue other = new_queue(0);
    cl_mem x = zeros();
    start(other, "increment", x, NULL); /* A buffer's first use may wait for the whole device. */
    CHECK(clFinish(other));
    cl_event stored = start(host.queue, "slowly_store", x, NULL);
    CHECK(clFlush(host.queue));
    start(other, "increment", x, is_fixed ? stored : NULL);
    CHECK(clFinish(other));
    return first_of(x) == 43;
}

static int source_changed(void)
{
    cl_mem x = zeros();
    cl_int *source = pinned();
    start(host.queue, "slowly_store", x, NULL);
    source[0] = 1;
    CHECK(clEnqueueWriteBuffer(host.queue, x, is_fixed, 0, SIZE, source, 0, NULL, NULL));
    source[0] = 2;
    return first_of(x) == 1;
}

static int read_early(void)
{
    cl_mem x = zeros();
    volatile cl_int *target = pinned();
    start(host.queue, "slowly_store", x, NULL);
    CHECK(clEnqueueReadBuffer(host.queue, x, is_fixed, 0, SIZE, (void *)target, 0, NULL, NULL));
    return target[0] == 42;
}

static int lent_without_map(void)
{
    cl_int *memory = allocate(SIZE);
    cl_mem x = buffer_over(CL_MEM_USE_HOST_PTR, memory);
    start(host.queue, "increment", x, NULL);
    CHECK(clFinish(host.queue));
    (is_fixed ? map(x, CL_MAP_WRITE) : memory)[0] = 10;
    if (is_fixed)
        unmap(x, memory);
    start(host.queue, "increment", x, NULL);
    return first_of(x) == 11;
}

static int write_after_unmap(void)
{
    cl_mem x = zeros();
    cl_int *memory = map(x, CL_MAP_WRITE);
    if (is_fixed)
        memory[0] = 10;
    unmap(x, memory);
    if (!is_fixed)
        memory[0] = 10;
    start(host.queue, "increment", x, NULL);
    return first_of(x) == 11;
}

static int launch_while_mapped(void)
{
    cl_mem x = zeros();
    cl_int *memory = map(x, CL_MAP_WRITE);
    memory[0] = 10;
    if (is_fixed)
        unmap(x, memory);
    start(host.queue, "increment", x, NULL);
    if (!is_fixed)
        unmap(x, memory);
    return first_of(x) == 11;
}

static int poll_without_flush(void)
{
    cl_event event = start(host.queue, "increment", zeros(), NULL);
    cl_int state = CL_QUEUED;
    if (is_fixed)
        CHECK(clFlush(host.queue));
    for (int polls = 0; polls < 10000 && state != CL_COMPLETE; polls++, usleep(1000))
        CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state == CL_COMPLETE;
}

static int times_early(void)
{
    cl_event event = start(new_queue(CL_QUEUE_PROFILING_ENABLE), "slowly_store", zeros(), NULL);
    cl_ulong end;
    if (is_fixed)
        CHECK(clWaitForEvents(1, &event));
    return !clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*gives_right_result)(void);
    } mistakes[] = {
        {"two-queues", two_queues},
        {"source-changed", source_changed},
        {"read-early", read_early},
        {"lent-without-map", lent_without_map},
        {"write-after-unmap", write_after_unmap},
        {"launch-while-mapped", launch_while_mapped},
        {"poll-without-flush", poll_without_flush},
        {"times-early", times_early},
    };
    is_fixed = argc > 2 && !strcmp(argv[2], "fixed");
    for (size_t i = 0; argc > 1 && i < sizeof mistakes / sizeof *mistakes; i++) {
        if (!strcmp(argv[1], mistakes[i].name)) {
            host = host_open();
            program = build_source(host, 1, &SOURCE, "");
            int is_right = mistakes[i].gives_right_result();
            CHECK(clFinish(host.queue));
            return verdict(!is_right);
        }
    }
    fail("usage: mistakes NAME [fixed]");
}
