"""What `auto` costs photographs: the processor time to compress them, beside that with coding="photo".

Usage: python tests/benchmarks/choice_cost.py PICTURE...
"""

import sys
import time

import numpy as np
from PIL import Image

import isthmus

REPEATS = 3


def seconds(pixels, coding):
    start = time.process_time()
    isthmus.compress(pixels, coding=coding, threads=1)
    return time.process_time() - start


if __name__ == "__main__":
    totals = np.zeros(2)
    for path in sys.argv[1:]:
        pixels = np.asarray(Image.open(path).convert("RGB"))
        totals += np.min([[seconds(pixels, way) for way in ("auto", "photo")] for _ in range(REPEATS)], 0)
    print(f"auto {totals[0]:.3f} s, photo {totals[1]:.3f} s: {totals[0] / totals[1]:.3f}x")
