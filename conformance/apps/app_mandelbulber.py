"""Mandelbulber ray-marches its default fractal, against its CPU renderer."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from results import expect, output_of

os.environ["QT_QPA_PLATFORM"] = "offscreen"
Path("scene.fract").write_text("# Mandelbulber settings file\n# version 2.20\n# only modified parameters\n[main_parameters]\nformula_1 2;\n")
for name, flags in [("device.png", ["--gpu"]), ("host.png", [])]:
    settings = "opencl_platform=0#opencl_device_type=4#opencl_mode=3"
    output_of("mandelbulber2", "--nogui", "--no-cli-color", *flags, "--override", settings, "--res", "48x36", "--format", "png", "--output", name, "scene.fract")
expect("picture", np.asarray(Image.open("device.png")), np.asarray(Image.open("host.png")), 0.1, 0.1)
