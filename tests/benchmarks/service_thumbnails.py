"""Requests a second for 300-pixel thumbnails of a 12-megapixel picture, beside Pillow on its JPEG.

    python tests/benchmarks/service_thumbnails.py [--photo FILE]

Rates are for one core, from processor time, so other work on the machine hardly moves them. The service's
include HTTP and reading the file. Pillow's are for `Image.thumbnail`, which has libjpeg decode at a reduced
size, and `save` with the same settings, in this process. Linux only.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from running_service import SAMPLE, fresh_service, jpeg_of

import isthmus

SIDE, ROUNDS = 300, 15
SETTINGS = {"jpeg": {"quality": 82}, "webp": {"quality": 80}, "avif": {"quality": 60, "speed": 8}}


def with_pillow(jpeg, format):
    image, file = Image.open(io.BytesIO(jpeg)), io.BytesIO()
    image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    image.save(file, format, **SETTINGS[format])
    return file.getvalue()


def rate(clock, function, *arguments):
    """Calls a second of `clock`, and the size of what they give."""
    size, start = len(function(*arguments)), clock()
    for _ in range(ROUNDS):
        function(*arguments)
    return ROUNDS / (clock() - start), size


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photo", type=Path, default=SAMPLE, help="cut or mirrored out to 4000x3000")
    jpeg = jpeg_of(np.asarray(Image.open(parser.parse_args().photo).convert("RGB")), 4000, 3000)
    stored = isthmus.compress(jpeg)
    print(f"The JPEG has {len(jpeg):,} bytes, and the .isth file {len(stored):,}.\n")
    print("| Format | The service | Pillow | Ratio | Bytes: service, Pillow |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root, fresh_service(root=root, workers=1, image_cache=0) as service:
        Path(root, "a.jpg.isth").write_bytes(stored)
        for format in SETTINGS:
            route = f"/v1/images/a.jpg?width={SIDE}&format={format}"
            ours, our_size = rate(lambda: service.metric("process_cpu_seconds_total"), service.succeed, route)
            theirs, their_size = rate(time.process_time, with_pillow, jpeg, format)
            sizes = f"{our_size:,}, {their_size:,}"
            print(f"| {format} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f}x | {sizes} |")


if __name__ == "__main__":
    main()
