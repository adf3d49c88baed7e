"""clEsperanto's filters and labelling of a microscope-like picture, against SciPy."""

import pyclesperanto as cle
import scipy.ndimage
from results import SCALE, expect, noise, picture

image = picture(70 * SCALE, 90 * SCALE) + noise(70 * SCALE, 90 * SCALE)
expect("maximum", cle.pull(cle.maximum_filter(image, radius_x=2, radius_y=2)), scipy.ndimage.maximum_filter(image, 5))
blurred = scipy.ndimage.gaussian_filter(image, 2, mode="nearest")
expect("gaussian", cle.pull(cle.gaussian_blur(image, sigma_x=2, sigma_y=2)), blurred, 1e-4)
expect("sum", [cle.sum_of_all_pixels(image)], [image.sum()], 1e-5)
bright = (image > 150).astype("uint8")
labels = cle.pull(cle.connected_component_labeling(bright, connectivity="sphere"))
expect("objects", [labels.max()], [scipy.ndimage.label(bright)[1]])
