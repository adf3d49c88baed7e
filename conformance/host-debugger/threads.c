// Launches a kernel that it keeps in a string, from a second thread, while a third counts.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

typedef struct { cl_float mass; cl_int hits; } Body;
typedef struct { cl_command_queue queue; cl_kernel kernel; cl_mem bodies; } Job;

static const char *source =
    "typedef struct { float mass; int hits; } Body;\n"
    "kernel void hit(global Body *bodies, int round) {\n"
    "    bodies[get_global_id(0)].hits += round;\n"
    "}\n";

static volatile long ticks;

static void *count(void *unused)
{
    for (;; usleep(100))
        ticks++;
    return unused;
}

static int enqueue(Job *job, int round)
{
    size_t items = 2;
    clSetKernelArg(job->kernel, 1, sizeof round, &round);
    clEnqueueNDRangeKernel(job->queue, job->kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    return round * 10;
}

static void *work(void *job)
{
    int total = 0;
    for (int round = 1; round <= 4; round++)
        total += enqueue(job, round);
    printf("total %d\n", total);
    return NULL;
}

int main(int argc, char **argv)
{
    Body start[2] = {{1.5f, 0}, {2.5f, 100}};
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    Job job = {clCreateCommandQueue(context, device, 0, NULL), clCreateKernel(program, "hit", NULL),
               clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof start, start, NULL)};
    clSetKernelArg(job.kernel, 0, sizeof job.bodies, &job.bodies);

    pthread_t counter, worker;
    pthread_create(&counter, NULL, count, NULL);
    pthread_create(&worker, NULL, work, &job);
    pthread_join(worker, NULL);
    return argc > 1 ? *argv[argc] : 0;
}
