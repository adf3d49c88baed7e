"""pyFAI's azimuthal integration by sparse matrix, look-up table and histogram, against its Cython code."""

from pyFAI.azimuthalIntegrator import AzimuthalIntegrator
from pyFAI.detectors import Detector
from results import SCALE, expect, noise, picture

image = picture(120 * SCALE, 150 * SCALE) + noise(120 * SCALE, 150 * SCALE)
integrator = AzimuthalIntegrator(dist=0.1, poni1=0.005, poni2=0.006, detector=Detector(1e-4, 1e-4, max_shape=image.shape))
for split, algorithm in [("bbox", "csr"), ("bbox", "lut"), ("no", "histogram")]:
    got, wanted = (
        integrator.integrate1d(image, 50, unit="2th_deg", method=(split, algorithm, how)) for how in ("opencl", "cython")
    )
    assert got.method.impl_lower == "opencl", got.method
    expect(algorithm, got.intensity, wanted.intensity, 1e-3)
