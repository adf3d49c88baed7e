"""OpenCV's transparent API: each operation on a `UMat`, against the same on an array."""

import os
from collections.abc import Callable
from typing import Any

os.environ["OPENCV_OPENCL_DEVICE"] = ":CPU:0" if os.environ.get("APP_IS_PEER") else ":GPU:0"

import cv2  # noqa: E402
import numpy as np  # noqa: E402
from results import SCALE, expect, noise, picture  # noqa: E402

cv2.setNumThreads(1)
grey = picture(131 * SCALE, 197 * SCALE)
moved = np.roll(grey, 2, axis=1)
colour, matrix = cv2.merge([grey, moved, ~grey]), noise(96 * SCALE, 96 * SCALE)
turn = cv2.getRotationMatrix2D((90, 60), 15, 0.9)


def dense_flow(wrap: Any) -> Any:
    flow = wrap(np.zeros((*grey.shape, 2), np.float32))
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(wrap(grey), wrap(moved), flow)


# A function of what wraps each input, the tolerance, and the share of values that may pass it.
operations: dict[str, tuple[Callable[[Any], Any], float, float]] = {
    "gaussian": (lambda wrap: cv2.GaussianBlur(wrap(colour), (5, 5), 1.2), 0.01, 0),
    "median": (lambda wrap: cv2.medianBlur(wrap(grey), 3), 0, 0),
    "resize": (lambda wrap: cv2.resize(wrap(colour), (120 * SCALE, 77 * SCALE), interpolation=cv2.INTER_AREA), 0.01, 0),
    "hsv": (lambda wrap: cv2.cvtColor(wrap(colour), cv2.COLOR_BGR2HSV), 0, 0),
    "warp": (lambda wrap: cv2.warpAffine(wrap(grey), turn, grey.shape[::-1]), 0.04, 0.001),
    "sobel": (lambda wrap: cv2.Sobel(wrap(grey), cv2.CV_32F, 0, 1), 0, 0),
    "dilate": (lambda wrap: cv2.dilate(wrap(grey), np.ones((7, 7), np.uint8)), 0, 0),
    "canny": (lambda wrap: cv2.Canny(wrap(grey), 40, 120), 0, 0.01),
    "pyramid": (lambda wrap: cv2.pyrDown(wrap(colour)), 0.005, 0),
    "equalise": (lambda wrap: cv2.equalizeHist(wrap(grey)), 0.005, 0),
    "integral": (lambda wrap: cv2.integral(wrap(grey)), 0, 0),
    "bilateral": (lambda wrap: cv2.bilateralFilter(wrap(grey), 5, 25, 2), 0.005, 0),
    "extremes": (lambda wrap: cv2.minMaxLoc(wrap(matrix))[:2], 0, 0),
    "gemm": (lambda wrap: cv2.gemm(wrap(matrix), wrap(matrix), 1, wrap(matrix), 2), 1e-5, 0),
    "dft": (lambda wrap: cv2.dft(wrap(matrix), flags=cv2.DFT_COMPLEX_OUTPUT), 1e-5, 0),
    "dense flow": (dense_flow, 0.25, 0.05),
}
for name, (operation, tolerance, outliers) in operations.items():
    result = operation(cv2.UMat)
    result = result.get() if isinstance(result, cv2.UMat) else result
    expect(name, result, operation(np.copy), tolerance, outliers)
