"""CLBlast's routines through its C API, against NumPy."""

import ctypes
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
from results import SCALE, expect, noise

ROW_MAJOR, PLAIN, TRANSPOSED, LOWER, NON_UNIT = (ctypes.c_int(code) for code in (101, 111, 112, 122, 131))
library = ctypes.CDLL("libclblast.so.1")
queue = cl.CommandQueue(cl.create_some_context(interactive=False))


def call(routine: str, *arguments: Any) -> None:
    def converted(argument: Any) -> Any:
        if isinstance(argument, cl.array.Array):
            return ctypes.c_void_p(argument.data.int_ptr)
        return {int: ctypes.c_size_t, float: ctypes.c_float}.get(type(argument), lambda it: it)(argument)

    handle = ctypes.c_void_p(queue.int_ptr)
    status = getattr(library, f"CLBlast{routine}")(*map(converted, arguments), ctypes.byref(handle), None)
    assert status == 0, f"{routine} gave {status}"


def on_device(values: Any) -> Any:
    return cl.array.to_device(queue, np.ascontiguousarray(values, np.float32))


m, n, k = 70 * SCALE, 45 * SCALE, 130 * SCALE
a, b, x = noise(m, k), noise(n, k, seed=1), noise(k, seed=2)

product = on_device(np.ones((m, n)))
call("Sgemm", ROW_MAJOR, PLAIN, TRANSPOSED, m, n, k, 2.0, on_device(a), 0, k, on_device(b), 0, k, 0.5, product, 0, n)
expect("gemm", product.get(), 2 * a @ b.T + 0.5, 1e-5)

y = on_device(np.zeros(m))
call("Sgemv", ROW_MAJOR, PLAIN, m, k, 1.0, on_device(a), 0, k, on_device(x), 0, 1, 0.0, y, 0, 1)
expect("gemv", y.get(), a @ x, 1e-5)

norm = on_device([0])
call("Snrm2", m * k, norm, 0, on_device(a), 0, 1)
expect("nrm2", norm.get(), [np.linalg.norm(a)], 1e-5)

triangle = np.tril(noise(k, k, seed=3)) + k * np.eye(k)
solution = on_device(x)
call("Strsv", ROW_MAJOR, LOWER, PLAIN, NON_UNIT, k, on_device(triangle), 0, k, solution, 0, 1)
expect("trsv", solution.get(), np.linalg.solve(triangle, x), 1e-5)
