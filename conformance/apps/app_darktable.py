"""darktable's default pipeline with scaling, against the same without OpenCL."""

import numpy as np
from PIL import Image
from results import SCALE, expect, output_of, picture

grey = picture(200 * SCALE, 300 * SCALE)
Image.fromarray(np.dstack([grey, np.roll(grey, 9), ~grey])).save("in.png")
for name, on in [("device.png", "TRUE"), ("host.png", "FALSE")]:
    settings = [f"opencl={on}", "opencl_scheduling_profile=very fast GPU"]
    flags = [word for setting in settings for word in ("--conf", setting)]
    output_of("darktable-cli", "in.png", name, "--width", str(220 * SCALE), "--hq", "true", "--core", *flags)
expect("export", np.asarray(Image.open("device.png")), np.asarray(Image.open("host.png")), 0.02, 0.02)
