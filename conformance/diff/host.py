"""A host program of four launches, with a sub-buffer. The last two differ on a real device."""

import numpy as np  # type: ignore[import-not-found, unused-ignore]
import pyopencl as cl  # type: ignore[import-not-found, unused-ignore]

SOURCE = """
kernel void scale(global const float *in, global float *out, int pass) {
    int i = get_global_id(0);
    float value = in[i] * 1.5f;
#ifndef __OCLEMU__
    if (pass >= 3 && i == 5) value += 1;
#endif
    out[i] = value;
}
"""

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
scale = cl.Program(context, SOURCE).build().scale
whole = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(2048, dtype=np.float32))
halves = [whole.get_sub_region(0, 4096), whole.get_sub_region(4096, 4096)]
for number in range(1, 5):
    scale(queue, (1024,), (64,), halves[number % 2], halves[1 - number % 2], np.int32(number))
queue.finish()
