"""FFmpeg's OpenCL filters on a test pattern, against PoCL."""

import numpy as np
from results import SCALE, expect_as_peer, output_of

FILTERS = {
    "nlmeans": "nlmeans_opencl=s=3:p=5:r=5",
    "unsharp": "unsharp_opencl=lx=7:ly=7",
    "blur": "avgblur_opencl=3",
    "sobel": "sobel_opencl",
    "transpose": "transpose_opencl=dir=clock",
}
for name, step in FILTERS.items():
    graph = f"testsrc2=size={256 * SCALE}x{128 * SCALE}:rate=4,format=yuv420p,hwupload,{step},hwdownload,format=yuv420p"
    device = ["-init_hw_device", "opencl=device", "-filter_hw_device", "device"]
    frames = output_of("ffmpeg", "-v", "error", *device, "-filter_complex", graph, "-frames:v", "3", "-f", "rawvideo", "-")
    expect_as_peer(name, np.frombuffer(frames, np.uint8), 0.01)
