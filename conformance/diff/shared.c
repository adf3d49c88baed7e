/* Host programs that use coarse-grained shared virtual memory: `shared CASE`. Each prints its result. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

enum { NODES = 8, ITEMS = 256 };

struct node {
    struct node *next;
    float value;
};

static const char *source =
    "struct node { global struct node *next; float value; };\n"
    "kernel void array(global float *x, global float *upper) {\n"
    "    int i = get_global_id(0);\n"
    "    upper[i] = tan(x[i]);\n"
    "}\n"
    "kernel void reverse(global struct node *head, global float *sum) {\n"
    "    global struct node *previous = 0;\n"
    "    for (int i = 0; head; i++) {\n"
    "        global struct node *next = head->next;\n"
    "        float value = head->value * 2;\n"
    "#if defined WRONG && !defined __OCLEMU__\n"
    "        if (i == 5) value += 1;\n"
    "#endif\n"
    "        *sum += head->value = value;\n"
    "        head->next = previous;\n"
    "        previous = head, head = next;\n"
    "    }\n"
    "}\n"
    "kernel void integers(global ulong *table, ulong last) {\n"
    "    *(global float *)last = *(global float *)table[1] + 1;\n"
    "    table[0] = last;\n"
    "}\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void *copy_in(const void *values, size_t size) {
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    clEnqueueSVMMemcpy(queue, CL_TRUE, shared, values, size, 0, NULL, NULL);
    return shared;
}

static void print(float *shared) {
    float value = -1;
    cl_int status = clEnqueueSVMMemcpy(queue, CL_TRUE, &value, shared, sizeof value, 0, NULL, NULL);
    printf("status %d, value %g\n", status, value);
}

static cl_kernel kernel(const char *name, const char *options) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, options, NULL, NULL);
    return clCreateKernel(program, name, NULL);
}

static void launch(cl_kernel kernel, size_t items) {
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    clFinish(queue);
}

/* The second argument points into the middle of the first one's allocation. */
static void array(const char *name) {
    float values[2 * ITEMS];
    for (int i = 0; i < 2 * ITEMS; i++) values[i] = i * 0.37f;
    float *x = copy_in(values, sizeof values);
    cl_kernel tangent = kernel("array", "");
    clSetKernelArgSVMPointer(tangent, 0, x);
    clSetKernelArgSVMPointer(tangent, 1, x + ITEMS);
    launch(tangent, ITEMS);
    if (!strcmp(name, "unmapped")) printf("value %g\n", x[ITEMS + 1]);
    else print(x + ITEMS + 1);
}

/* Each node has an allocation of its own. */
static void list(const char *name) {
    struct node *nodes[NODES + 1] = {0};
    for (int i = NODES; i-- > 0;)
        nodes[i] = copy_in(&(struct node){nodes[i + 1], i + 1}, sizeof(struct node));
    float *sum = copy_in(&(float){0}, sizeof *sum);
    cl_kernel reverse = kernel("reverse", strcmp(name, "wrong") ? "" : "-DWRONG");
    clSetKernelArgSVMPointer(reverse, 0, nodes[0]);
    clSetKernelArgSVMPointer(reverse, 1, sum);
    size_t listed = strcmp(name, "unlisted") ? NODES : 1;
    if (!strcmp(name, "freed")) clSVMFree(context, nodes[--listed]);
    clSetKernelExecInfo(reverse, CL_KERNEL_EXEC_INFO_SVM_PTRS, listed * sizeof *nodes, nodes);
    launch(reverse, 1);
    print(sum);
}

/* The addresses are integers, in an ordinary buffer and in an argument. */
static void integers(void) {
    float *both[] = {copy_in(&(float){41}, sizeof(float)), copy_in(&(float){0}, sizeof(float))};
    float *addresses[] = {NULL, both[0]};
    cl_mem table = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof addresses, addresses, NULL);
    cl_kernel follow = kernel("integers", "");
    clSetKernelArg(follow, 0, sizeof table, &table);
    clSetKernelArg(follow, 1, sizeof both[1], &both[1]);
    clSetKernelExecInfo(follow, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof both, both);
    launch(follow, 1);
    print(both[1]);
}

int main(int count, char **words) {
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    const char *name = words[count - 1];
    if (!strcmp(name, "array") || !strcmp(name, "unmapped")) array(name);
    else if (!strcmp(name, "integers")) integers();
    else list(name);
    return 0;
}
