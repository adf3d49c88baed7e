"""Steady work for real applications: `on_workloads.py NAME` prints the median seconds of a round.

Each function sets its application up, and gives one round of work that ends by waiting for the device.
`planted` instead runs a simulation in which a force becomes NaN after 1,500 steps.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Round = Callable[[], object]
SECONDS = float(os.environ.get("WORKLOAD_SECONDS", "1"))
random = np.random.default_rng(0)


def water(side: float, extra: Any = None) -> tuple[Any, Any]:
    import openmm
    from openmm import app

    field, box = app.ForceField("tip3p.xml"), app.Modeller(app.Topology(), [])
    box.addSolvent(field, boxSize=openmm.Vec3(side, side, side))
    system = field.createSystem(box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9)
    if extra:
        system.addForce(extra)
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
    context.setPositions(box.positions)
    return integrator, context


def openmm() -> Round:
    integrator, context = water(3)
    return lambda: (integrator.step(100), context.getState(getEnergy=True))


def planted() -> None:
    import openmm

    pull = openmm.CustomExternalForce("sqrt(room + x * x * 1e-6)")
    pull.addGlobalParameter("room", 1)
    pull.addParticle(17)
    integrator, context = water(2, pull)
    for hundreds in range(20):
        context.setParameter("room", 14.5 - hundreds)
        integrator.step(100)


def opencv() -> Round:
    import cv2

    frame = random.integers(256, size=(1080, 1920, 3), dtype=np.uint8)

    def process() -> object:
        grey = cv2.cvtColor(cv2.GaussianBlur(cv2.UMat(frame), (5, 5), 1.2), cv2.COLOR_BGR2GRAY)
        return cv2.Canny(cv2.pyrDown(cv2.equalizeHist(grey)), 40, 120).get()

    return process


def clblast() -> Round:
    import pyopencl as cl
    import pyopencl.array

    queue, library = cl.CommandQueue(cl.create_some_context(interactive=False)), ctypes.CDLL("libclblast.so.1")
    arrays = [cl.array.to_device(queue, random.random((512, 512), np.float32)) for _ in range(3)]
    size, handle = ctypes.c_size_t(512), ctypes.c_void_p(queue.int_ptr)

    def multiply() -> None:
        a, b, c = ((ctypes.c_void_p(array.data.int_ptr), ctypes.c_size_t(0), size) for array in arrays)
        one, zero = ctypes.c_float(1), ctypes.c_float(0)
        for _ in range(20):
            assert not library.CLBlastSgemm(101, 111, 111, size, size, size, one, *a, *b, zero, *c, ctypes.byref(handle), None)
        queue.finish()

    return multiply


def tinygrad() -> Round:
    os.environ["DEV"] = "CL"
    from tinygrad import Tensor, TinyJit

    x, *layers = (Tensor(random.random((256, 256), np.float32)).realize() for _ in range(9))

    def network(x: Any) -> Any:
        for weights in layers:
            x = (x @ weights).softmax()
        return x.realize()

    compiled = TinyJit(network)
    return lambda: compiled(x).numpy()


def clesperanto() -> Round:
    import pyclesperanto as cle

    image = cle.push(random.random((1024, 1024), np.float32))
    return lambda: cle.pull(cle.connected_component_labeling(cle.gaussian_blur(image, sigma_x=3, sigma_y=3) > 0.53))


def sasmodels() -> Round:
    from sasmodels.core import load_model
    from sasmodels.direct_model import call_kernel

    kernel = load_model("fractal", dtype="double", platform="ocl").make_kernel([np.logspace(-3, -0.5, 1000)])
    return lambda: call_kernel(kernel, {"radius_pd": 0.1, "radius_pd_n": 35})


def pyopencl() -> Round:
    import pyopencl as cl
    import pyopencl.array

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    x = cl.array.to_device(queue, random.random(4096, np.float32))
    return lambda: cl.array.cumsum(cl.array.maximum(2 * x + 1, x * x)).get()


if __name__ == "__main__":
    work = globals()[sys.argv[1]]()
    if work:
        for _ in range(3):
            work()
        times, end = [], time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < end:
            work()
            times.append(time.perf_counter() - start)
        print(np.median(times))
