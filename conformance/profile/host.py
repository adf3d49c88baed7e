"""A host program whose profile verify.py knows."""

import numpy as np
import pyopencl as cl

SOURCE = """
// </td><script>document.title = "taken over"</script><img src=x>
kernel void halve(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = in[2 * i] / 2;
}
kernel void unused(global float *out) {
    out[0] = 0;
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
halve = cl.Program(context, SOURCE).build().halve
data = np.arange(2048, dtype=np.float32)
source = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
for _ in range(2):
    result = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
    cl.enqueue_copy(queue, result, data[:1024])
    halve(queue, (1024,), (256,), source, result, np.int32(1024))
    queue.finish()
    result.release()
print("done")
