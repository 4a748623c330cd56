"""What an Ultra HDR JPEG's gain map costs, and how near its highlights come back, as libultrahdr shows them.

Usage: python tests/benchmarks/gain_maps.py JPEG... It needs the eval extra, and upright pictures.
"""

import sys
from pathlib import Path

import imagecodecs
import numpy as np

import isthmus
from isthmus.pictures.delivery import Rendition

BLOCK = 8


def luminance(file):
    return imagecodecs.ultrahdr_decode(file)[..., :3] @ np.array([0.2126, 0.7152, 0.0722], np.float32)


def block_means(light):
    rows, columns = (side // BLOCK for side in light.shape)
    return light[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK).mean((1, 3))


def report(name, original, found):
    highlights = original >= np.quantile(original, 0.99)
    errors = found[highlights] / original[highlights] - 1
    print(
        f"  the brightest 1% of {name}: {errors.mean():+.2%} in all; "
        f"each is off by {abs(errors).mean():.2%} on average, "
        f"and 95% by under {np.quantile(abs(errors), 0.95):.2%}"
    )


for path in map(Path, sys.argv[1:]):
    source = path.read_bytes()
    data = isthmus.compress(source)
    print(f"{path.name}: {len(data):,} bytes, of which the map has {isthmus.info(data).gain_map_size:,}")
    original, found = luminance(source), luminance(Rendition("jpeg").deliver(data).file)
    report("pixels", original, found)
    report("blocks", block_means(original), block_means(found))
