// Buffers, accessors and the language.
#include "programs.hpp"

#include <complex>

PROGRAM(vector_add) {
    auto data = scattered<float>(1000, 100);
    buffer a(data);
    buffer<float> sum(1000);
    q.submit([&](handler &h) {
        accessor x(a, h, read_only);
        accessor y(sum, h, write_only, no_init);
        h.parallel_for(range(1000), [=](id<1> i) { y[i] = x[i] * 2 + x[999 - i]; });
    });
    show(sum);
}

PROGRAM(ranged_accessors) {
    auto data = scattered<int>(6 * 8 * 4, 50);
    {
        buffer<int, 3> grid(data.data(), range(6, 8, 4));
        q.submit([&](handler &h) {
            accessor part(grid, h, range(3, 4, 2), id(1, 2, 1));
            h.parallel_for(range(3, 4, 2), [=](item<3> at) { part[at] += 100 * at.get_linear_id(); });
        });
    }
    show(data.data(), data.size());
}

PROGRAM(chained_kernels) {
    buffer<int> a(256), b(256), c(256);
    q.submit([&](handler &h) { h.fill(accessor(a, h, write_only, no_init), 3); });
    q.submit([&](handler &h) { h.copy(accessor(a, h, read_only), accessor(b, h, write_only, no_init)); });
    for (int round = 0; round < 3; round++) {
        q.submit([&](handler &h) {
            accessor from(b, h, read_only);
            accessor to(c, h, write_only, no_init);
            h.parallel_for(range(256), [=](id<1> i) { to[i] = from[i] + from[(i + 1) % 256] + i; });
        });
        std::swap(b, c);
    }
    b.get_host_access()[0] = 7;
    show(b);
}

struct Particle {
    char kind;
    float3 position;
    double mass;
    short tags[3];
    float energy() const { return mass * dot(position, position) + tags[kind % 3]; }
};

PROGRAM(structs) {
    buffer<Particle> particles(64);
    buffer<float> energies(64);
    Particle model{1, float3(1, 2, 3), 0.5, {4, 5, 6}};
    q.submit([&](handler &h) {
        accessor all(particles, h, write_only, no_init);
        h.parallel_for(range(64), [=](id<1> i) {
            Particle own = model;
            own.kind = i, own.position += float(i), own.tags[i % 3] = i;
            all[i] = own;
        });
    });
    q.submit([&](handler &h) {
        accessor all(particles, h, read_only);
        accessor out(energies, h, write_only, no_init);
        h.parallel_for(range(64), [=](id<1> i) { out[i] = all[i].energy(); });
    });
    show(energies);
}

PROGRAM(mathematics) {
    buffer<double> out(64 * 4);
    q.submit([&](handler &h) {
        accessor o(out, h, write_only, no_init);
        h.parallel_for(range(64), [=](size_t i) {
            float x = 0.37f * (i + 1);
            o[4 * i] = sycl::exp(-x) + sycl::sin(x) * sycl::sin(x) + sycl::fmod(x, 3.0f);
            o[4 * i + 1] = std::log1p(double(x)) + std::abs(std::complex<double>(x, 2) * std::complex<double>(1, x));
            o[4 * i + 2] = sycl::popcount(unsigned(i)) + sycl::clz(unsigned(i + 1)) + sycl::clamp(int(i), 5, 40);
            o[4 * i + 3] = half(x) * half(2);
        });
    });
    show(out);
}

PROGRAM(vectors) {
    buffer<int> out(32 * 4);
    q.submit([&](handler &h) {
        accessor o(out, h, write_only, no_init);
        h.parallel_for(range(32), [=](size_t i) {
            float4 v(i + 0.5f, 2, -3.75f, i * 10);
            v.swizzle<3, 0>() = float2(v.x(), v.w());
            marray<int, 3> m(1, int(i), 3);
            int4 rounded = v.convert<int, rounding_mode::rte>() + (m * m)[1] + (v > 1.0f);
            rounded.store(i, o.get_multi_ptr<access::decorated::no>());
        });
    });
    show(out);
}

constexpr specialization_id<int> rounds(2);

PROGRAM(specialization_constant) {
    buffer<int> out(16);
    q.submit([&](handler &h) {
        accessor o(out, h, write_only, no_init);
        h.set_specialization_constant<rounds>(5);
        h.parallel_for(range(16), [=](item<1> i, kernel_handler k) {
            int value = i;
            for (int round = 0; round < k.get_specialization_constant<rounds>(); round++) value = value * 3 + 1;
            o[i] = value;
        });
    });
    show(out);
}

PROGRAM(output_stream) {
    q.submit([&](handler &h) {
         stream out(1024, 256, h);
         h.single_task([=] { out << "answer " << 42 << ' ' << id(1, 2) << endl; });
     }).wait();
}

PROGRAM(atomic_histogram) {
    auto data = scattered<int>(4096, 16);
    std::vector<int> counts(17);
    float total = 0;
    {
        buffer values(data), bins(counts);
        buffer sum(&total, range(1));
        q.submit([&](handler &h) {
            accessor in(values, h, read_only);
            accessor bin(bins, h);
            accessor s(sum, h);
            h.parallel_for(range(4096), [=](id<1> i) {
                atomic_ref<int, memory_order::relaxed, memory_scope::device>(bin[in[i]])++;
                atomic_ref<int, memory_order::acq_rel, memory_scope::device>(bin[16]).fetch_max(in[i]);
                atomic_ref<float, memory_order::relaxed, memory_scope::device>(s[0]) += in[i];
            });
        });
    }
    show(counts.data(), 17), show(&total, 1);
}

PROGRAM(reductions) {
    auto data = scattered<int>(3000, 1000);
    int results[2] = {0, 0};
    {
        buffer values(data);
        buffer sum(results, range(1)), most(results + 1, range(1));
        q.submit([&](handler &h) {
            accessor in(values, h, read_only);
            h.parallel_for(range(3000), reduction(sum, h, plus<>()), [=](id<1> i, auto &s) { s += in[i]; });
        });
        q.submit([&](handler &h) {
            accessor in(values, h, read_only);
            h.parallel_for(range(3000), reduction(sum, h, plus<>()), reduction(most, h, maximum<>()),
                           [=](id<1> i, auto &s, auto &m) { s += 1, m.combine(in[i]); });
        });
    }
    show(results, 2);
}
