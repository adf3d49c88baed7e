/* Prints the seconds that an empty launch takes, by the clock and in processor time: waited for one
   at a time, and then in a stream. */
#include "host.h"

#include <time.h>

enum { LAUNCHES = 10000 };

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void time_launches(Host host, cl_kernel kernel, const char *name, int count, int between_waits)
{
    size_t size = 1;
    double clock = seconds(CLOCK_MONOTONIC), processor = seconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 1; i <= count; i++) {
        CHECK(clEnqueueNDRangeKernel(host.queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL));
        if (i % between_waits == 0)
            CHECK(clFinish(host.queue));
    }
    printf("%s %.9f\n", name, (seconds(CLOCK_MONOTONIC) - clock) / count);
    printf("%s, CPU time %.9f\n", name, (seconds(CLOCK_PROCESS_CPUTIME_ID) - processor) / count);
}

int main(void)
{
    Host host = host_open();
    cl_int status;
    cl_program program = build_source(host, 1, (const char *[]){"kernel void empty(void) {}"}, "");
    cl_kernel kernel = clCreateKernel(program, "empty", &status);
    check(status, "clCreateKernel");

    time_launches(host, kernel, "first", 1, 1);
    time_launches(host, kernel, "waited for", LAUNCHES, 1);
    time_launches(host, kernel, "in a stream", LAUNCHES, LAUNCHES);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    host_close(host);
    return 0;
}
