"""Time and memory as ratios to an earlier release, taking turns with it, and whether the pixels are the same.

Usage: python tests/benchmarks/against_release.py PICTURES SITE
where `pip install --target SITE` has put that release. Linux only; run nothing else meanwhile.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from isthmus import _core

WORKER = """
import hashlib, sys, time, isthmus, numpy, PIL.Image
def timed(work, source):
    start = time.perf_counter()
    return work(source, model="perceptual-1", threads=1), time.perf_counter() - start
for path in sys.stdin:
    data, encoding = timed(isthmus.compress, numpy.asarray(PIL.Image.open(path.strip()).convert("RGB")))
    image, decoding = timed(isthmus.decompress, data)
    print(encoding, decoding, hashlib.sha256(data + image.tobytes()).hexdigest(), flush=True)
"""
LAUNCHER = """import os, sys
print(os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)[2].ru_maxrss)"""

paths, earlier = sorted(Path(sys.argv[1]).glob("*.png")), {"PYTHONPATH": sys.argv[2]}
settings = {"earlier": earlier} | {name: {"ISTHMUS_SIMD": name} for name in _core.kernel_sets()[1:]}
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
workers = [
    subprocess.Popen([sys.executable, "-c", WORKER], env=os.environ | s, **pipes) for s in settings.values()
]
seconds, same = np.full((len(workers), len(paths), 2), np.inf), True
for index, path in [*enumerate(paths)] * 3:
    digests = set()
    for best, worker in zip(seconds, workers, strict=True):
        print(path, file=worker.stdin, flush=True)
        *times, digest = worker.stdout.readline().split()
        best[index] = np.minimum(best[index], list(map(float, times)))
        digests.add(digest)
    same &= len(digests) == 1
for worker in workers:
    worker.communicate()
means = seconds.mean(1)
for name, mean in zip(settings, means, strict=True):
    print(
        name, "encode {:.1f} ms, decode {:.1f} ms; {:.3f}x and {:.3f}x".format(*1e3 * mean, *mean / means[0])
    )
print("the same bytes and pixels" if same else "the bytes or the pixels differ")

with tempfile.TemporaryDirectory() as folder:
    large = np.tile(np.asarray(Image.open(paths[0]).convert("RGB"))[:500, :500], (10, 10, 1))
    Image.fromarray(large).save(f"{folder}/a.png", compress_level=1)
    for command in ("compress", "a.png", "-o", "a.isth"), ("decompress", "a.isth", "-o", "b.png"):
        launch = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, "-m", "isthmus", *command]
        launch += ["--model", "perceptual-1", "--force", "--quiet"]
        old, new = (
            int(subprocess.check_output(launch, cwd=folder, env=os.environ | s)) for s in (earlier, {})
        )
        print(f"peak memory to {command[0]} 25 megapixels: {new / old:.2f}x")
