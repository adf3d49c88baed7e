"""clFFT's generated transforms through gpyfft, against NumPy."""

import numpy as np
import pyopencl as cl
import pyopencl.array
from gpyfft.fft import FFT
from results import SCALE, expect, noise

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
for shape, kind, tolerance in [((4096,), np.complex64, 1e-5), ((60, 70), np.complex64, 1e-5), ((81, 32), np.complex128, 1e-12)]:
    sides = [side * SCALE for side in shape]
    signal = (noise(*sides) + 1j * noise(*sides, seed=1) - (0.5 + 0.5j)).astype(kind)
    data = cl.array.to_device(queue, signal)
    (done,) = FFT(context, queue, data).enqueue()
    done.wait()
    expect(f"fft {shape}", data.get(), np.fft.fftn(signal), tolerance)
