"""Size and CPU time a sample of `pack_array` beside Zstandard, JPEG-LS and JPEG XL, a chunk to each slice.

    python tests/benchmarks/array_sizes.py Cranium.inv3 nuclei.tif ... [--slices N] [--max-error N]

It reads TIFF stacks, `.npy` files and InVesalius projects, and needs imagecodecs, tifffile and numcodecs.
Zstandard is as Zarr uses it by default. The two JPEGs take no signed or wide integers, so each slice has its
minimum taken off first, at no charge.
"""

import argparse
import plistlib
import tarfile
import time
from pathlib import Path

import imagecodecs
import numcodecs
import numpy as np
import tifffile

from isthmus.arrays import pack_array, unpack_array


def read(path):
    if path.suffix != ".inv3":
        return np.load(path) if path.suffix == ".npy" else tifffile.imread(path)
    with tarfile.open(path) as project:
        files = {Path(member.name).name: project.extractfile(member) for member in project if member.isfile()}
        matrix = plistlib.load(files["main.plist"])["matrix"]
        return np.frombuffer(files[matrix["filename"]].read(), matrix["dtype"]).reshape(matrix["shape"])


def unsigned(chunk):
    levels = chunk.astype(np.int64) - chunk.min()
    return levels.astype(np.uint8 if levels.max() < 256 else np.uint16)


def coders(bound):
    """For each: what it is given of a chunk, its encoder and its decoder."""
    zstd = numcodecs.Zstd(level=0)
    return {
        "Zstandard": (np.ravel, zstd.encode, zstd.decode),
        "JPEG-LS": (
            unsigned,
            lambda chunk: imagecodecs.jpegls_encode(chunk, level=bound),
            imagecodecs.jpegls_decode,
        ),
        "JPEG XL": (
            unsigned,
            lambda chunk: imagecodecs.jpegxl_encode(chunk, lossless=True, effort=7, numthreads=1),
            lambda data: imagecodecs.jpegxl_decode(data, numthreads=1),
        ),
        "Isthmus": (
            np.asarray,
            lambda chunk: pack_array(chunk, max_error=bound, threads=1),
            lambda data: unpack_array(data, threads=1),
        ),
    }


def timed(function, items):
    function(items[0])  # loads whatever it needs
    start = time.process_time()
    return [function(item) for item in items], time.process_time() - start


def report(name, chunks, bound):
    print(f"{name}: {len(chunks)} slices of {chunks.shape[1:]}, {chunks.dtype}")
    baseline = None
    for coder, (prepare, encode, decode) in coders(bound).items():
        if prepare is unsigned and chunks.dtype.kind == "f":
            continue
        given = [prepare(chunk) for chunk in chunks]
        files, encoding = timed(encode, given)
        results, decoding = timed(decode, files)
        error = max(
            np.abs(np.frombuffer(result, chunk.dtype).astype(float) - chunk.ravel()).max()
            for result, chunk in zip(results, given, strict=True)
        )
        assert error <= bound
        size = sum(map(len, files))
        baseline = baseline or size
        print(
            f"  {coder:10}{size:12,} bytes  {size / baseline:.3f}x  error {error:g}  "
            f"encode {1e9 * encoding / chunks.size:.1f} ns, decode {1e9 * decoding / chunks.size:.1f} ns"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("volumes", nargs="+", type=Path)
    parser.add_argument("--slices", type=int, help="take about this many, evenly spread")
    parser.add_argument("--max-error", type=int, default=0, help="for JPEG-LS and Isthmus")
    arguments = parser.parse_args()
    for path in arguments.volumes:
        volume = read(path)
        every = max(len(volume) // (arguments.slices or len(volume)), 1)
        report(path.name, volume[::every], arguments.max_error)
