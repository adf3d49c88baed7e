// Work-groups and sub-groups.
#include "programs.hpp"

// Runs `body(item, in, out)` on 128 work-items in groups of 64, each with `width` results.
template <class T, class Body> void each_item(queue &q, size_t width, Body body) {
    auto data = scattered<T>(128, 100);
    buffer input(data);
    buffer<T> output(128 * width);
    q.submit([&](handler &h) {
        accessor in(input, h, read_only);
        accessor out(output, h, write_only, no_init);
        h.parallel_for(nd_range<1>(128, 64), [=](nd_item<1> item) [[sycl::reqd_sub_group_size(16)]] {
            body(item, &in[0], &out[item.get_global_id(0) * width]);
        });
    });
    show(output);
}

PROGRAM(tiled_product) {
    auto data = scattered<float>(32 * 32, 10);
    buffer<float, 2> matrix(data.data(), range(32, 32));
    buffer<float> square(32 * 32);
    q.submit([&](handler &h) {
        accessor a(matrix, h, read_only);
        accessor c(square, h, write_only, no_init);
        local_accessor<float, 2> left(range(8, 8), h), right(range(8, 8), h);
        h.parallel_for(nd_range<2>({32, 32}, {8, 8}), [=](nd_item<2> item) {
            size_t row = item.get_local_id(0), column = item.get_local_id(1);
            float sum = 0;
            for (size_t tile = 0; tile < 32; tile += 8) {
                left[row][column] = a[item.get_global_id(0)][tile + column];
                right[row][column] = a[tile + row][item.get_global_id(1)];
                group_barrier(item.get_group());
                for (size_t k = 0; k < 8; k++) sum += left[row][k] * right[k][column];
                group_barrier(item.get_group());
            }
            c[item.get_global_linear_id()] = sum;
        });
    });
    show(square);
}

PROGRAM(group_algorithms) {
    each_item<int>(q, 7, [](nd_item<1> item, const int *in, int *out) {
        auto g = item.get_group();
        int x = in[item.get_global_id(0)];
        out[0] = reduce_over_group(g, x, plus<>());
        out[1] = inclusive_scan_over_group(g, x, maximum<>());
        out[2] = exclusive_scan_over_group(g, x, 5, plus<>());
        out[3] = group_broadcast(g, x, 9);
        out[4] = any_of_group(g, x > 98) + 2 * all_of_group(g, x < 100) + 4 * none_of_group(g, x == 3);
        out[5] = reduce_over_group(g, x, bit_xor<>());
        out[6] = joint_reduce(g, in, in + 100, minimum<>());
    });
}

PROGRAM(sub_group_algorithms) {
    each_item<float>(q, 4, [](nd_item<1> item, const float *in, float *out) {
        auto s = item.get_sub_group();
        float x = in[item.get_global_id(0)];
        out[0] = reduce_over_group(s, x, plus<>());
        out[1] = exclusive_scan_over_group(s, x, plus<>());
        out[2] = group_broadcast(s, x, 3);
        out[3] = s.get_group_linear_id() * 100 + s.get_local_linear_id() + s.get_max_local_range()[0];
    });
}

PROGRAM(sub_group_shuffles) {
    each_item<long>(q, 4, [](nd_item<1> item, const long *in, long *out) {
        auto s = item.get_sub_group();
        long x = in[item.get_global_id(0)], lane = s.get_local_linear_id();
        long left = shift_group_left(s, x, 2), right = shift_group_right(s, x, 1);
        out[0] = lane < 14 ? left : 0;
        out[1] = lane > 0 ? right : 0;
        out[2] = permute_group_by_xor(s, x, 5);
        out[3] = select_from_group(s, x, x % 16);
    });
}

PROGRAM(group_local_object) {
    each_item<int>(q, 1, [](nd_item<1> item, const int *in, int *out) {
        auto &bins = *ext::oneapi::group_local_memory<int[4]>(item.get_group());
        int x = in[item.get_global_id(0)];
        atomic_ref<int, memory_order::relaxed, memory_scope::work_group, access::address_space::local_space>(bins[x % 4]) += x;
        group_barrier(item.get_group());
        *out = bins[item.get_local_id(0) % 4];
    });
}

PROGRAM(asynchronous_copy) {
    auto data = scattered<int>(128, 100);
    buffer values(data);
    q.submit([&](handler &h) {
        accessor all(values, h);
        local_accessor<int> tile(64, h);
        h.parallel_for(nd_range<1>(128, 64), [=](nd_item<1> item) {
            auto from = all.get_multi_ptr<access::decorated::yes>() + 64 * item.get_group(0);
            item.wait_for(item.async_work_group_copy(tile.get_multi_ptr<access::decorated::yes>(), from, 64));
            all[item.get_global_id()] = tile[63 - item.get_local_id(0)];
        });
    });
    show(values);
}

PROGRAM(hierarchical) {
    auto data = scattered<int>(64, 100);
    buffer values(data);
    q.submit([&](handler &h) {
        accessor all(values, h);
        h.parallel_for_work_group(range(4), range(16), [=](group<1> g) {
            int tile[16];
            g.parallel_for_work_item([&](h_item<1> it) { tile[it.get_local_id(0)] = all[it.get_global_id()]; });
            g.parallel_for_work_item([&](h_item<1> it) { all[it.get_global_id()] = tile[15 - it.get_local_id(0)]; });
        });
    });
    show(values);
}

PROGRAM(group_reduction) {
    auto data = scattered<double>(1024, 100);
    double total = 0;
    {
        buffer values(data);
        buffer sum(&total, range(1));
        q.submit([&](handler &h) {
            accessor in(values, h, read_only);
            h.parallel_for(nd_range<1>(1024, 128), reduction(sum, h, plus<>()),
                           [=](nd_item<1> item, auto &s) { s += in[item.get_global_id()]; });
        });
    }
    show(&total, 1);
}
