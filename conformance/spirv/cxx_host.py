#!/usr/bin/python3
"""A host program that builds C++ for OpenCL. Its last launch reads past the end of a buffer."""

import numpy as np
import pyopencl as cl

SOURCE = """template <int N> struct Power {
    static int of(int x) { return x * Power<N - 1>::of(x); }
};
template <> struct Power<0> {
    static int of(int) { return 1; }
};
kernel void raise(global const int *in, global int *out, int shift) {
    auto i = get_global_id(0);
    out[i] = Power<EXPONENT>::of(in[i + shift]);
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values, results = np.arange(8, dtype=np.int32), np.zeros(8, np.int32)
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in (values, results)]

for standard, exponent in (("CLC++", 2), ("CLC++2021", 3)):
    options = [f"-cl-std={standard}", f"-DEXPONENT={exponent}"]
    built = cl.Program(context, SOURCE).build(options, cache_dir=False)
    reloaded = cl.Program(context, context.devices, built.binaries).build(options)
    for program in (built, reloaded):
        cl.enqueue_fill_buffer(queue, buffers[1], np.int32(0), 0, results.nbytes)
        cl.Kernel(program, "raise")(queue, (8,), None, *buffers, np.int32(0))
        cl.enqueue_copy(queue, results, buffers[1])
        assert list(results) == list(values**exponent), results

try:
    cl.Program(context, SOURCE).build(["-cl-std=CLC++"], cache_dir=False)
except cl.RuntimeError as error:
    assert "undeclared identifier 'EXPONENT'" in str(error), error
    print("the results and the log are right")

cl.Kernel(built, "raise")(queue, (8,), None, *buffers, np.int32(1)).wait()
