"""The size of reversible files, and the processor time that restoring them takes.

    python tests/benchmarks/reversible_sizes.py FOLDER [--every N] [--rewrite LEVEL]
    python tests/benchmarks/reversible_sizes.py FOLDER --stack

The first takes the folder's PNGs, as they are or as zlib would write them, and holds them against lossless
files of the same samples. The second makes a 16-bit TIFF stack of the colour planes of the folder's 16-bit
PNGs, and holds it against gzip.
"""

import argparse
import gzip
import io
import time
import warnings
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import isthmus

PAGE_SIDE = 512


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, threads=1, **options)
    return result, time.process_time() - start


def rewritten(source, level):
    file = io.BytesIO()
    Image.open(io.BytesIO(source)).save(file, "png", compress_level=level)
    return file.getvalue()


def compare_pngs(paths, level):
    shares, seconds = [], np.zeros((2, 2))
    for path in paths:
        source = path.read_bytes() if level is None else rewritten(path.read_bytes(), level)
        exact, encoding = timed(isthmus.compress, source, lossless=True)
        stored, storing = timed(isthmus.compress, source, reversible=True)
        _, decoding = timed(isthmus.decompress_array, exact)
        restored, restoring = timed(isthmus.restore, stored)
        assert restored == source
        shares.append((len(stored) / len(source), len(exact) / len(source)))
        seconds += (storing, restoring), (encoding, decoding)
        print(
            f"{path.name[:32]:32} {shares[-1][0]:.3f} of the PNG, its samples {shares[-1][1]:.3f}; "
            f"restored in {restoring / decoding:.2f} of their time"
        )
    share, samples = np.mean(shares, axis=0)
    storing, restoring = seconds[0] / seconds[1]
    print(f"mean {share:.3f}, samples {samples:.3f}; storing {storing:.2f}x, restoring {restoring:.2f}x")


def compare_stacks(paths):
    for path in paths:
        samples = isthmus.decompress_array(isthmus.compress(path, lossless=True))[:PAGE_SIDE, :PAGE_SIDE]
        file = io.BytesIO()
        tifffile.imwrite(file, np.moveaxis(samples, 2, 0), imagej=True)
        source = file.getvalue()
        stored = isthmus.compress(source, reversible=True)
        assert isthmus.restore(stored) == source
        print(
            f"{path.name[:32]:32} {samples.shape} {len(stored) / len(gzip.compress(source)):.3f} of its gzip"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--rewrite", type=int, metavar="LEVEL")
    parser.add_argument("--stack", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = sorted(options.folder.glob("*.png"))[:: options.every]
    if options.stack:
        compare_stacks(paths)
    else:
        compare_pngs(paths, options.rewrite)


if __name__ == "__main__":
    main()
