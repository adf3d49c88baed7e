"""Reikna's FFT, matrix product, transposition and scan, against NumPy."""

from typing import Any

import numpy as np
from reikna import algorithms, cluda, fft, linalg
from results import SCALE, expect, noise

thread = cluda.ocl_api().Thread.create()


def computed(computation: Any, *inputs: Any) -> Any:
    output = thread.empty_like(computation.parameter.output)
    computation.compile(thread)(output, *map(thread.to_device, inputs))
    return output.get()


a, b = noise(64 * SCALE, 100 * SCALE), noise(100 * SCALE, 37 * SCALE, seed=1)
signal = (a - 0.5).astype(np.complex64)
expect("fft", computed(fft.FFT(signal), signal), np.fft.fft2(signal), 1e-4)
expect("product", computed(linalg.MatrixMul(a, b), a, b), a @ b, 1e-5)
expect("transpose", computed(algorithms.Transpose(a), a), a.T)
expect("scan", computed(algorithms.Scan(a, algorithms.predicate_sum(a.dtype)), a), a.cumsum().reshape(a.shape), 1e-5)
