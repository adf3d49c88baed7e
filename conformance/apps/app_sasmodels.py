"""sasmodels' scattering curves in double precision, against the same models compiled as C."""

import numpy as np
from results import SCALE, expect
from sasmodels.core import load_model
from sasmodels.direct_model import call_kernel

q = np.logspace(-3, -0.5, 100 * SCALE)
for name, parameters in [("cylinder", {"radius_pd": 0.1, "radius_pd_n": 5}), ("fractal", {}), ("ellipsoid", {})]:
    kernels = (load_model(name, dtype="double", platform=platform).make_kernel([q]) for platform in ("ocl", "dll"))
    got, wanted = (call_kernel(kernel, parameters) for kernel in kernels)
    expect(name, np.log(got), np.log(wanted), 1e-9)
