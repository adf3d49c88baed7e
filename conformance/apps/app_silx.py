"""silx's median filter, statistics, convolution and decompression, against SciPy and NumPy."""

import numpy as np
import scipy.ndimage
from fabio.compression import compByteOffset
from results import SCALE, expect, noise, picture
from silx.opencl.codec.byte_offset import ByteOffset
from silx.opencl.convolution import Convolution
from silx.opencl.medfilt import medfilt2d
from silx.opencl.statistics import Statistics

image = picture(60 * SCALE, 70 * SCALE) + noise(60 * SCALE, 70 * SCALE)
expect("median", medfilt2d(image, 5), scipy.ndimage.median_filter(image, 5, mode="nearest"))

summary = Statistics(template=image)(image)
expect("statistics", [summary.min, summary.max, summary.mean], [image.min(), image.max(), image.mean()], 1e-6)

weights = noise(7, seed=1)
blurred = scipy.ndimage.convolve1d(scipy.ndimage.convolve1d(image, weights, axis=1), weights, axis=0)
expect("convolution", Convolution(image.shape, weights)(image), blurred, 1e-5)

counts = (image.ravel() ** 2).astype(np.int32)
packed = compByteOffset(counts)
decoder = ByteOffset(len(packed), counts.size)
expect("byte offset", decoder.decode(packed).get(), counts)
