"""What storing a folder's JPEGs saves, and the processor time that it takes, beside Lepton.

Usage: pip install lepton-jpeg-python; python tests/benchmarks/jpeg_sizes.py FOLDER
"""

import functools
import sys
import time
from pathlib import Path

import lepton_jpeg_python as lepton

import isthmus

CODECS = {
    "Isthmus": (
        functools.partial(isthmus.compress, lossless=True, threads=1),
        functools.partial(isthmus.restore, threads=1),
    ),
    "Lepton": (lepton.compress_bytes, lepton.decompress_bytes),
}

files = [path.read_bytes() for path in sorted(Path(sys.argv[1]).glob("*.jpg"))]
for name, (store, restore) in CODECS.items():
    start = time.process_time()
    stored = list(map(store, files))
    middle = time.process_time()
    assert list(map(restore, stored)) == files
    saved = 1 - sum(map(len, stored)) / sum(map(len, files))
    storing, restoring = middle - start, time.process_time() - middle
    print(f"{name}: {saved:.1%} saved; {storing:.2f} s to store, {restoring:.2f} s to restore")
