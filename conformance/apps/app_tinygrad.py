"""tinygrad's generated kernels for a small network and its gradient, against NumPy."""

import os

os.environ["DEV"] = "CL"

import numpy as np  # noqa: E402
from results import SCALE, expect, noise  # noqa: E402
from tinygrad import Tensor  # noqa: E402

x, w = noise(48 * SCALE, 64 * SCALE) - 0.5, noise(64 * SCALE, 32 * SCALE, seed=1) - 0.5
scores = np.exp(x @ w)
expect("softmax", (Tensor(x) @ Tensor(w)).softmax().numpy(), scores / scores.sum(1, keepdims=True), 1e-5)

weights = Tensor(w)
(gradient,) = (Tensor(x) @ weights).relu().sum().gradient(weights)
expect("gradient", gradient.numpy(), x.T @ (x @ w > 0), 1e-5)

images, filters = noise(2, 3, 20 * SCALE, 20 * SCALE, seed=2), noise(4, 3, 3, 3, seed=3)
slide = np.lib.stride_tricks.sliding_window_view
windows = slide(slide(images, 3, axis=2), 3, axis=3)
expect("convolution", Tensor(images).conv2d(Tensor(filters)).numpy(), np.einsum("ncyxij,fcij->nfyx", windows, filters), 1e-5)
expect("running sum", Tensor(x).cumsum(1).numpy(), x.cumsum(1), 1e-5)
