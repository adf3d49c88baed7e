"""A project's tests, which all pass on a real device. Some have a kernel that writes past its buffer."""

import subprocess
import sys

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "kernel void shift(global int *a, int by) { a[get_global_id(0) + by] = 1; }"
kernel = cl.Program(context, source).build().shift


def shift(by: int) -> None:
    kernel(queue, (16,), None, cl.Buffer(context, cl.mem_flags.READ_WRITE, 64), np.int32(by))


def test_correct() -> None:
    shift(0)
    queue.finish()


def test_first_overrun() -> None:
    shift(1)
    queue.finish()


def test_same_overrun_again() -> None:
    shift(2)
    queue.finish()


def test_never_waits() -> None:
    shift(1)


def test_correct_after_faulty() -> None:
    shift(0)
    queue.finish()


def test_child_process() -> None:
    subprocess.run([sys.executable, "-c", "import test_sample; test_sample.test_first_overrun()"], check=True)


def test_failed_call() -> None:
    try:
        cl.Buffer(context, cl.mem_flags.READ_WRITE, 0)
    except cl.Error:
        return
    raise AssertionError("an empty buffer was made")
