"""Decoding in Node as a ratio to the native AVX2 kernels, on one thread. Build codec/web first.

Usage: python tests/benchmarks/web_speed.py PHOTOGRAPHS GRAPHICS JPEGS
"""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import isthmus

NODE = """
import { readFileSync } from "node:fs";
import * as isthmus from "isthmus";
const [call, ...paths] = process.argv.slice(1);
let total = 0;
for (const bytes of paths.map((path) => readFileSync(path))) {
  let best = Infinity;
  for (let round = 0; round < 3; round++) {
    const start = performance.now();
    await isthmus[call](bytes);
    best = Math.min(best, performance.now() - start);
  }
  total += best / 1000;
}
console.log(total);
"""

os.environ["ISTHMUS_SIMD"] = "avx2"
photographs, graphics, jpegs = (sorted(Path(folder).iterdir())[::4] for folder in sys.argv[1:])
for name, paths, options in [
    ("lossy, the default model", photographs, {}),
    ("lossy, perceptual-1", photographs, {"model": "perceptual-1"}),
    ("lossless", photographs, {"lossless": True}),
    ("graphics", graphics, {"coding": "graphics"}),
    ("stored JPEG", jpegs, {"lossless": True}),
]:
    native, call = (isthmus.restore, "restore") if paths is jpegs else (isthmus.decompress_array, "decode")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.isth") for index in range(len(paths))]
        for file, path in zip(files, paths, strict=True):
            file.write_bytes(isthmus.compress(path, **options))
        ours = sum(min(timeit.repeat(partial(native, file, threads=1), repeat=3, number=1)) for file in files)
        command = ["node", "--input-type=module", "-e", NODE, call, *files]
        theirs = float(subprocess.check_output(command, cwd=Path(__file__).parents[2] / "codec/web"))
        print(f"{name}: {theirs / ours:.2f}x")
