// Several programs share a file, as the SYCL compiler is slow. `FILE NAME` runs one, and `FILE` lists them.
#pragma once
#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

using namespace sycl;

inline std::map<std::string, void (*)(queue &)> programs;

#define PROGRAM(name)                                                                              \
    static void name(queue &);                                                                     \
    static const bool name##_is_listed = programs.emplace(#name, name).second;                     \
    static void name(queue &q)

template <class T> std::vector<T> scattered(size_t count, unsigned limit) {
    std::vector<T> values(count);
    unsigned state = 1;
    for (T &value : values) value = T((state = state * 1664525 + 1013904223) / 256 % limit);
    return values;
}

// Floats get few digits, so that devices agree on them.
template <class T> void show(const T *values, size_t count) {
    for (size_t i = 0; i < count; i++) std::printf(std::is_integral_v<T> ? "%.0f " : "%.4g ", double(values[i]));
    std::puts("");
}

template <class T> void show(buffer<T> &values) {
    host_accessor view(values, read_only);
    show(&view[0], values.size());
}

int main(int count, char **words) {
    if (count < 2) {
        for (auto &program : programs) std::puts(program.first.c_str());
        return 0;
    }
    queue q;
    programs.at(words[1])(q);
}
