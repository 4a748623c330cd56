"""What a browser fetches before it can show its first picture, in gzipped kB. Build codec/web first.

python tests/benchmarks/web_first_visit.py
"""

import gzip
from pathlib import Path

DIST = Path(__file__).parents[2] / "codec/web/dist"


def gzipped(path):
    return len(gzip.compress(path.read_bytes())) / 1000


decoder = {name: gzipped(DIST / name) for name in ("img.js", "worker.js", "isthmus.wasm")}
for name, size in decoder.items():
    print(f"{name:20} {size:4.0f}")
for path in sorted(DIST.glob("models/*.safetensors")):
    restoring = gzipped(DIST / "restore.wasm") if path.stem.startswith("jpeg") else 0
    total = gzipped(path) + sum(decoder.values()) + restoring
    print(f"{path.stem:20} {gzipped(path):4.0f}, and {total:4.0f} in all")
