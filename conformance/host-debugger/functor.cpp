// Launches through a functor, in calls of several lines, and ends with an exception of the bindings.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <opencl.hpp>

#include <vector>

static const char *source = R"(
kernel void add(global const float *in, global float *sum) {
    sum[get_global_id(0)] += in[get_global_id(0)];
}
)";

int main()
{
    std::vector<float> tenths{0.1f, 0.2f, 0.3f, 3};
    cl::Program program(source, /*build=*/true);
    cl::KernelFunctor<cl::Buffer, cl::Buffer> add(program, "add");
    cl::Buffer in(tenths.begin(), tenths.end(), /*readOnly=*/true);
    cl::Buffer sum(tenths.begin(), tenths.end(), /*readOnly=*/false);
    for (int round = 0; round < 3; round++) {
        add(
            cl::EnqueueArgs(
                cl::NDRange(tenths.size())),
            in,
            sum);
    }
    try {
        cl::Kernel missing(program, "missing");
    } catch (const cl::Error &) {
        return cl::finish();
    }
    return 1;
}
