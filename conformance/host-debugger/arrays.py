"""Launches a kernel on a PyOpenCL array, from a function with variables of its own."""

import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }"


def scale(queue: cl.CommandQueue, factor: float) -> None:
    options = {"sizes": [3]}
    values = pyopencl.array.to_device(queue, np.arange(3, dtype=np.float32))
    program = cl.Program(queue.context, SOURCE).build()
    kernel = program.scale
    kernel(queue, options["sizes"], None, values.data, np.float32(factor))
    print(values.get())


scale(cl.CommandQueue(cl.create_some_context(False)), 2.5)
