// Unified shared memory.
#include "programs.hpp"

PROGRAM(shared_memory) {
    int *values = malloc_shared<int>(100, q);
    std::iota(values, values + 100, 0);
    q.parallel_for(100, [=](id<1> i) { values[i] *= values[i]; }).wait();
    show(values, 100);
    free(values, q);
}

PROGRAM(device_memory) {
    auto data = scattered<float>(256, 100);
    float *a = malloc_device<float>(256, q), *b = malloc_device<float>(256, q);
    event copied = q.memcpy(a, data.data(), 1024), cleared = q.memset(b, 0, 1024);
    event added = q.parallel_for(range(128), {copied, cleared}, [=](id<1> i) { b[2 * i] += a[i] + a[i + 128]; });
    q.copy(b, data.data(), 256, added).wait();
    show(data.data(), 256);
    free(a, q), free(b, q);
}

PROGRAM(host_memory_in_order) {
    queue ordered(q.get_context(), q.get_device(), property::queue::in_order());
    long *values = malloc_host<long>(64, ordered);
    ordered.fill(values, 2L, 64);
    for (int round = 0; round < 4; round++) ordered.parallel_for(32, [=](id<1> i) { (values + 16)[i] *= i + round; });
    ordered.wait();
    show(values, 64);
    free(values, ordered);
}

struct Node {
    Node *next;
    int value;
};

PROGRAM(linked_list) {
    Node *head = nullptr;
    for (int value = 1; value <= 10; value++) head = new (malloc_shared<Node>(1, q)) Node{head, value};
    int *sums = malloc_shared<int>(8, q);
    q.parallel_for(8, [=](id<1> i) {
         sums[i] = 0;
         for (Node *node = head; node; node = node->next) sums[i] += node->value * i;
     }).wait();
    show(sums, 8);
    free(sums, q);
    while (head) free(std::exchange(head, head->next), q);
}

PROGRAM(usm_reduction) {
    std::vector<int, usm_allocator<int, usm::alloc::shared>> values(5000, 3, q);
    int *sum = malloc_shared<int>(1, q), *in = values.data();
    *sum = 0;
    q.parallel_for(range(5000), reduction(sum, plus<>()), [=](id<1> i, auto &s) { s += in[i] * (i % 7); }).wait();
    show(sum, 1);
    free(sum, q);
}
