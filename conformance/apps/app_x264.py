"""x264's OpenCL lookahead on a moving picture, against its CPU lookahead. The kernels need lockstep, which PoCL lacks."""

from pathlib import Path

import numpy as np
from results import expect, output_of, picture

scene, chroma = picture(160, 280), bytes([128]) * (256 * 128 // 2)
Path("in.yuv").write_bytes(b"".join(scene[step : step + 128, 2 * step :][:, :256].tobytes() + chroma for step in range(8)))
for name, flags in [("device", ["--opencl"]), ("host", [])]:
    files = ["--dump-yuv", f"{name}.yuv", "--output", f"{name}.264", "in.yuv"]
    output_of("x264", *flags, "--quiet", "--no-progress", "--threads", "1", "--input-res", "256x128", *files)
expect("frames", np.fromfile("device.yuv", np.uint8), np.fromfile("host.yuv", np.uint8), 0.05, 0.01)
expect("size", [Path("device.264").stat().st_size], [Path("host.264").stat().st_size], 0.05)
