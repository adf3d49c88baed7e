"""x264's OpenCL lookahead on a moving picture. The stream must be the one that PoCL gives."""

from pathlib import Path

import numpy as np
from results import expect_as_peer, output_of, picture

scene, chroma = picture(160, 280), bytes([128]) * (256 * 128 // 2)
Path("in.yuv").write_bytes(b"".join(scene[step : step + 128, 2 * step :][:, :256].tobytes() + chroma for step in range(8)))
output_of("x264", "--opencl", "--threads", "1", "--input-res", "256x128", "--output", "out.264", "in.yuv")
expect_as_peer("stream", np.fromfile("out.264", np.uint8))
