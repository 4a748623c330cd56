"""One lossy model's processor time as a ratio to another's, taking turns, on every kernel set.

Usage: python tests/benchmarks/model_speeds.py PICTURES MODEL BASELINE [REPEATS]
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import isthmus
from isthmus import _core


def timed(work, source, **options):
    start = time.process_time()
    return work(source, threads=1, **options), time.process_time() - start


def seconds(pixels, model):
    data, encoding = timed(isthmus.compress, pixels, model=model)
    _, plain = timed(isthmus.decompress_array, data, model=model, texture=False)
    return plain, timed(isthmus.decompress_array, data, model=model)[1], encoding


pictures = [np.asarray(Image.open(path).convert("RGB")) for path in sorted(Path(sys.argv[1]).iterdir())]
models = [isthmus.load_model(name) for name in sys.argv[2:4]]
repeats = int(sys.argv[4]) if len(sys.argv) > 4 else 3
for kernels in os.environ.get("ISTHMUS_SIMD", "").split() or _core.kernel_sets():
    os.environ["ISTHMUS_SIMD"] = kernels
    runs = [[[seconds(pixels, model) for model in models] for pixels in pictures] for _ in range(repeats)]
    ours, theirs = np.min(runs, 0).mean(0) * 1e3
    parts = zip(("decode with no texture", "decode", "encode"), ours, ours / theirs, strict=True)
    print(f"{kernels}:", "; ".join("{} {:.1f} ms, {:.2f}x".format(*part) for part in parts), flush=True)
