"""Thumbnails a second of processor time, beside the quickest decode that has enough samples, and a full one.

    python tests/benchmarks/thumbnail_rates.py PHOTO... [--width 300] [--quality 75]

The quickest draws moiré on fine stripes and makes a thin border uneven, so this shows what avoiding both
costs. The thumbnails are written as BMP, to leave another format's encoder out of it.
"""

import argparse
import time
import warnings
from pathlib import Path

import isthmus
from isthmus.format.container import read_header
from isthmus.pictures import thumbnails
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.framing import Frame

ROUNDS = 3


def rate(function, *arguments):
    seconds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)
    return 1 / min(seconds)


def at_scale(data, header, scale, frame):
    image = isthmus.decompress(data, scale=scale, threads=1, texture=False)
    return thumbnails.resample(image, header, scale, frame).tobytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--width", type=int, default=300)
    parser.add_argument("--quality", type=float, default=75)
    options = parser.parse_args()
    warnings.simplefilter("ignore", isthmus.IsthmusWarning)
    rendition = Rendition("bmp", width=options.width, strip=True)
    print("| Picture | Size | Isthmus | The quickest decode | A full decode |\n|---|---|---|---|---|")
    for path in options.photos:
        data = isthmus.compress(path, quality=options.quality, coding="photo", strip=True)
        header = read_header(data)
        frame = Frame(rendition.size(header), (0, 0, header.width, header.height))
        rates = [
            rate(rendition.deliver, data, 1),
            rate(at_scale, data, header, thumbnails.coarsest_scale(header, frame), frame),
            rate(at_scale, data, header, 1, frame),
        ]
        print(f"| {path.name} | {header.width}x{header.height} |", *(f"{one:.1f} |" for one in rates))


if __name__ == "__main__":
    main()
