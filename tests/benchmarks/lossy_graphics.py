"""The size of each picture's default file, as a ratio to that of a 4:4:4 AVIF of equal Butteraugli.

Usage: python tests/benchmarks/lossy_graphics.py FOLDER
AVIF's size is interpolated between its qualities. Past the best one it is held there, which favours AVIF.
"""

import io
import statistics
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import isthmus
from isthmus.evaluation.metrics import butteraugli


def on_white(image):
    ground = Image.new("RGBA", image.size, "white")
    return Image.fromarray(np.asarray(Image.alpha_composite(ground, image.convert("RGBA")).convert("RGB")))


def avif_point(image, quality):
    file = io.BytesIO()
    image.save(file, "AVIF", quality=quality, subsampling="4:4:4", max_threads=1)
    return butteraugli(image, on_white(Image.open(file))), np.log(len(file.getvalue()))


ratios = []
for path in sorted(Path(sys.argv[1]).glob("*.png")):
    image = on_white(Image.open(path))
    data = isthmus.compress(image)
    errors, log_sizes = np.array(sorted(avif_point(image, quality) for quality in (30, 50, 70, 90))).T
    error = butteraugli(image, on_white(isthmus.decompress(data)))
    ratios.append(len(data) / np.exp(np.interp(error, errors, log_sizes)))
    print(f"{path.name}: {len(data):,} bytes at Butteraugli {error:.2f}, {ratios[-1]:.3f}x", flush=True)
print(f"geometric mean {statistics.geometric_mean(ratios):.3f}x, worst {max(ratios):.3f}x")
