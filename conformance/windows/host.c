/* Ways for a Windows program to reach OpenCL, and to end. `host MODE` launches a kernel that overruns its buffer. */
#include "../scenarios/host.h"

#include <process.h>
#include <windows.h>

static const char *const OVERRUN = "kernel void k(global int *x) { x[get_global_id(0)] = 1; }";
static const char *const ENDLESS = "kernel void k(global volatile int *x) { x[1] = 0; for (volatile ulong i = *x = 1; i; i++) {} }";
static const char *const GREETING = "kernel void k(global int *x) { if (!get_global_id(0)) printf(\"second\\n\"); }";

static Host host;
static cl_mem buffer;

static void enqueue(const char *source, const char *options)
{
    size_t items = 4;
    host = host_open();
    buffer = clCreateBuffer(host.context, 0, 3 * sizeof(cl_int), NULL, NULL);
    cl_kernel kernel = clCreateKernel(build_source(host, 1, &source, options), "k", NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(clFlush(host.queue));
}

#ifdef LIBRARY

__declspec(dllexport) void overrun(void)
{
    enqueue(OVERRUN, "");
    CHECK(clFinish(host.queue));
}

/* By now Windows has ended every other thread. */
BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved, (void)ENDLESS, (void)GREETING;
    cl_int first = 0;
    if (reason == DLL_PROCESS_DETACH) {
        CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
        printf("read %d in a destructor\n", first);
        fflush(stdout);
    }
    return TRUE;
}

#else

/* From OpenCL 2.0. */
void *clSVMAlloc(cl_context, cl_bitfield, size_t, cl_uint);
cl_int clSetKernelArgSVMPointer(cl_kernel, cl_uint, const void *);
enum { FINE_GRAIN_WITH_ATOMICS = 3 << 10 };

/* Returns once the kernel has made its fault, and is in its loop. */
static void start_endless_launch(void)
{
    size_t items = 1;
    host = host_open();
    int *flag = clSVMAlloc(host.context, FINE_GRAIN_WITH_ATOMICS, sizeof *flag, 0);
    *flag = 0;
    cl_kernel kernel = clCreateKernel(build_source(host, 1, (const char *[]){ENDLESS}, ""), "k", NULL);
    CHECK(clSetKernelArgSVMPointer(kernel, 0, flag));
    CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(clFlush(host.queue));
    while (!*(volatile int *)flag)
        Sleep(5);
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "parent"))
        return _spawnl(_P_WAIT, words[0], "host", "finish", NULL) != 0;
    if (!strcmp(mode, "include")) {
        enqueue("#include \"Sub\\Kernel.CL\"\n", words[2]);
    } else if (!strcmp(mode, "print")) {
        puts("first");
        enqueue(GREETING, "");
    } else if (!strcmp(mode, "endless")) {
        start_endless_launch();
        fclose(fopen("started", "w"));
    } else {
        enqueue(OVERRUN, "");
    }
    if (!strcmp(mode, "exit"))
        ExitProcess(0);
    if (!strcmp(mode, "crash"))
        *(volatile int *)8 = 1;
    if (!strcmp(mode, "abort"))
        abort();
    CHECK(clFinish(host.queue));
    puts("third");
    return !strcmp(mode, "256") ? 256 : 0;
}

#endif
