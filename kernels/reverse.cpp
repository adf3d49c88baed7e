// Reverses each group's part of an array through local memory. It has a fault.
#include <cstdio>
#include <numeric>
#include <sycl/sycl.hpp>
#include <vector>

int main() {
    std::vector<int> data(256);
    std::iota(data.begin(), data.end(), 0);
    {
        sycl::buffer buffer(data);
        sycl::queue().submit([&](sycl::handler &handler) {
            sycl::accessor values(buffer, handler);
            sycl::local_accessor<int> tile(64, handler);
            handler.parallel_for<class reverse>(sycl::nd_range<1>(256, 64), [=](sycl::nd_item<1> item) {
                size_t i = item.get_local_id(0);
                tile[i] = values[item.get_global_id()];
                values[item.get_global_id()] = tile[63 - i];
            });
        });
    }
    std::printf("data[0] = %d\n", data[0]);
}
