/* Prints the seconds that an empty launch takes: waited for one at a time, and then in a stream. */
#include "host.h"

#include <time.h>

enum { LAUNCHES = 2000 };

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double time_launches(Host host, cl_kernel kernel, int count, int between_waits)
{
    size_t size = 1;
    double start = seconds();
    for (int i = 1; i <= count; i++) {
        CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL));
        if (i % between_waits == 0)
            CHECK(clFinish(host.queue));
    }
    return (seconds() - start) / count;
}

int main(void)
{
    Host host = host_open();
    cl_int status;
    cl_program program = build_source(host, 1, (const char *[]){"kernel void empty(void) {}"}, "");
    cl_kernel kernel = clCreateKernel(program, "empty", &status);
    check(status, "clCreateKernel");

    time_launches(host, kernel, 1, 1);
    printf("waited %.9f\n", time_launches(host, kernel, LAUNCHES, 1));
    printf("streamed %.9f\n", time_launches(host, kernel, LAUNCHES, LAUNCHES));

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    host_close(host);
    return 0;
}
