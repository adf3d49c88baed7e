"""Runs kernels of ufo-filters with real arguments, on whatever device the OpenCL loader gives.

usage: ufo.py save|compare RESULTS.npz
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

WIDTH, HEIGHT = 64, 48
PICTURE = (WIDTH, HEIGHT)


def noise(count: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).random(count, dtype=np.float32) + np.float32(0.5)


def launches() -> list[tuple[str, str, tuple[int, ...], tuple[int, ...] | None, list[Any]]]:
    """The file, kernel, global size, group size and arguments of each launch."""
    image, blank = noise(WIDTH * HEIGHT), np.zeros(WIDTH * HEIGHT, np.float32)
    angles = np.linspace(0, np.pi, HEIGHT, endpoint=False, dtype=np.float32)
    i, u, f = np.int32, np.uint32, np.float32
    balls = noise(4 * 5) * np.tile(np.array([30, 24, 1, 1, 4], np.float32), 4)
    return [
        ("backproject", "backproject_nearest", (24, 24), None,
         [image, blank, np.sin(angles), np.cos(angles), u(20), u(20), u(0), u(HEIGHT), f(32.25)]),
        ("bin", "binning_2d", (WIDTH // 4, HEIGHT // 4), None, [image, blank, u(4), u(WIDTH), u(HEIGHT)]),
        ("complex", "c_div", (WIDTH // 2, HEIGHT), None, [image, noise(image.size, 1), blank]),
        ("ffc", "flat_correct", PICTURE, None,
         [blank, image, noise(WIDTH, 1), noise(WIDTH, 2), i(1), i(1), i(1), f(0.1), f(4)]),
        ("filter", "stripe_filter", PICTURE, None, [image, blank, f(3)]),
        ("flip", "flip_vertical", PICTURE, None, [image, blank]),
        ("gaussian", "v_gaussian", PICTURE, None, [image, blank, noise(7), i(3)]),
        ("median", "filter_inner", (WIDTH - 4, HEIGHT - 4), None, [image, blank]),
        ("metaballs", "draw_metaballs", PICTURE, None, [blank, balls, u(4)]),
        ("phase-retrieval", "tie_method", PICTURE, None,
         [np.array([2, 3], np.float32).view(np.uint64)[0], f(2), f(0.1), f(100), blank]),
        ("transpose", "transpose_shared", (WIDTH, HEIGHT // 4), (16, 4),
         [image, blank, cl.LocalMemory(4 * 16 * 17), i(WIDTH), i(HEIGHT)]),
    ]  # fmt: skip


def run_all() -> dict[str, Any]:
    """The contents of each kernel's buffers after its launch."""
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    results = {}
    for file, name, size, group, arguments in launches():
        source = Path(f"/usr/share/ufo/{file}.cl").read_text()
        program = cl.Program(context, source).build(["-w", "-DMEDIAN_BOX_SIZE=5"])
        arrays = {at: it.copy() for at, it in enumerate(arguments) if isinstance(it, np.ndarray)}
        for at, array in arrays.items():
            arguments[at] = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
        cl.Kernel(program, name)(queue, size, group, *arguments)
        for at, array in arrays.items():
            cl.enqueue_copy(queue, array, arguments[at])
        results[name] = np.concatenate(list(arrays.values()))
    return results


def main() -> None:
    action, path = sys.argv[1:]
    results = run_all()
    if action == "save":
        np.savez(path, **results)
        return
    for name, expected in np.load(path).items():
        # Division, exp and log may each differ by a few units in the last place.
        np.testing.assert_allclose(results[name], expected, rtol=1e-5, atol=1e-6, err_msg=name)
    print(f"{len(results)} kernels match")


if __name__ == "__main__":
    main()
