"""Lossless sizes of unusual pictures beside their best-known rivals, and the memory of large ones.

Usage: python tests/benchmarks/exact_sizes.py PHOTOGRAPH SCAN [DEEP_PNG...]. It needs the eval extra.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

import isthmus

LARGE = 4000, 6000
# A child's peak memory starts from its parent's, so a fresh small process does the starting.
LAUNCHER = """import os, sys
print(os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)[2].ru_maxrss)"""


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def compare(name, source, rival, theirs):
    ours = len(isthmus.compress(source, lossless=True))
    print(f"{name[:44]:44} {ours:9,} bytes, {ours / theirs:.3f}x {rival}")


def peak(*arguments):
    command = [
        sys.executable,
        "-S",
        "-c",
        LAUNCHER,
        sys.executable,
        "-m",
        "isthmus",
        *arguments,
        "-f",
        "--quiet",
    ]
    return 1024 * int(subprocess.check_output(command)) / np.prod(LARGE)


def enlarged(path):
    pixels = np.asarray(Image.open(path).convert("RGB"))
    return Image.fromarray(
        np.pad(pixels, [*((0, side) for side in LARGE), (0, 0)], "symmetric")[: LARGE[0], : LARGE[1]]
    )


photograph, scan, *deep = map(Path, sys.argv[1:])
rng = np.random.default_rng(0)
for path in deep:
    samples = imagecodecs.png_decode(path.read_bytes())
    compare(path.name, samples, "JPEG XL", len(imagecodecs.jpegxl_encode(samples, lossless=True, effort=7)))

tiles = np.asarray(Image.open(photograph).convert("RGB"))[:64, :96].reshape(4, 16, 6, 16, 3).swapaxes(1, 2)
chosen = tiles.reshape(24, 16, 16, 3)[rng.integers(24, size=(48, 64))]
tiled = Image.fromarray(chosen.swapaxes(1, 2).reshape(768, 1024, 3))
compare("a map of 24 repeated tiles", tiled, "optimised PNG", len(saved(tiled, "PNG", optimize=True)))
page = Image.open(scan).convert("L").point(lambda value: 255 * (value > 127)).convert("1")
compare("the scan in black and white", page, "Group 4", len(saved(page, "TIFF", compression="group4")))
noise = rng.integers(0, 256, (512, 512, 3), np.uint8)
compare("noise", noise, "its samples", noise.nbytes)

with tempfile.TemporaryDirectory() as folder:
    packed = f"{folder}/packed.isth"
    for name, source in ("photograph.png", photograph), ("scan.png", scan), ("photograph.jpg", photograph):
        enlarged(source).save(f"{folder}/{name}", quality=92, compress_level=1)
        there = peak("compress", f"{folder}/{name}", "-o", packed, "--lossless")
        back = peak("decompress", packed, "-o", f"{folder}/back", "--format", "original")
        print(f"{name} of 24 megapixels: {there:.1f} bytes a pixel to compress, {back:.1f} to decompress")
