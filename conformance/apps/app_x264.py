"""x264's OpenCL lookahead on a moving picture, against its CPU lookahead. The kernels need lockstep, which PoCL lacks."""

from pathlib import Path

import numpy as np
from results import SCALE, expect, output_of, picture

width, height = 256 * SCALE, 128 * SCALE
scene, chroma = picture(height + 32, width + 24), bytes([128]) * (width * height // 2)
frames = (scene[step : step + height, 2 * step :][:, :width] for step in range(8))
Path("in.yuv").write_bytes(b"".join(frame.tobytes() + chroma for frame in frames))
for name, flags in [("device", ["--opencl"]), ("host", [])]:
    files = ["--dump-yuv", f"{name}.yuv", "--output", f"{name}.264", "in.yuv"]
    output_of("x264", *flags, "--quiet", "--no-progress", "--threads", "1", "--input-res", f"{width}x{height}", *files)
expect("frames", np.fromfile("device.yuv", np.uint8), np.fromfile("host.yuv", np.uint8), 0.05, 0.01)
expect("size", [Path("device.264").stat().st_size], [Path("host.264").stat().st_size], 0.05)
