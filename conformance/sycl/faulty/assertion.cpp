// One work-item fails an assertion.
#include <cassert>
#include <sycl/sycl.hpp>

int main() {
    sycl::queue q;
    int *values = sycl::malloc_shared<int>(8, q);
    q.parallel_for(8, [=](sycl::id<1> i) {
         assert(i[0] != 5);
         values[i] = 1;
     }).wait();
    sycl::free(values, q);
}
