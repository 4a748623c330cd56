"""The size of a lossy HDR picture beside 10-bit AVIF and JPEG XL, at equal ColorVideoVDP scores.

Usage: python tests/benchmarks/hdr_sizes.py HDR_PNG [MODEL]. The PNG has 16 bits, BT.2020's primaries, and
PQ or HLG. It needs the eval and judges extras, and libjxl's cjxl and djxl.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pycvvdp
import torch
from scipy.interpolate import PchipInterpolator

import isthmus
from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, deep, intake

SCORES = 9.0, 9.5, 9.75, 9.9  # in just-objectionable differences: 10 is no visible change


def ours(file, model):
    for quality in 10, 35, 55, 70, 80, 88, 94:
        data = isthmus.compress(file, quality=quality, model=model, keep_depth=True)
        yield len(data), isthmus.decompress_array(data) / 65535


def avif(signal, transfer):
    samples = np.rint(signal * 1023).astype(np.uint16)
    colour = {"primaries": 9, "transfer": transfer, "matrix": 9}
    for quality in 20, 35, 50, 62, 74, 85, 94:
        data = imagecodecs.avif_encode(
            samples, quality, speed=6, bitspersample=10, pixelformat="yuv444", **colour
        )
        yield len(data), imagecodecs.avif_decode(data) / 1023


def jpeg_xl(samples, transfer):
    space = f"RGB_D65_202_Rel_{'PeQ' if transfer == cicp.PQ else 'HLG'}"
    with tempfile.TemporaryDirectory() as folder:
        source, coded, decoded = (Path(folder, name) for name in ("in.ppm", "out.jxl", "out.png"))
        source.write_bytes(deep.write(samples, 65535, Metadata(), "ppm"))
        for distance in 14, 9, 5, 3, 1.8, 1, 0.5:
            command = ["cjxl", source, coded, "-d", str(distance), "-x", f"color_space={space}"]
            command.append(f"--intensity_target={10000 if transfer == cicp.PQ else 1000}")  # in cd/m²
            subprocess.run(command, check=True, capture_output=True)
            subprocess.run(
                ["djxl", coded, decoded, f"--color_space={space}"], check=True, capture_output=True
            )
            yield coded.stat().st_size, imagecodecs.png_decode(decoded.read_bytes()) / 65535


def main(path, model=None):
    picture = intake.read(path, keep_depth=True)
    codes, signal = picture.metadata.cicp, picture.samples / picture.maximum
    # Every file carries the code points alone, with no profile.
    file = deep.write(picture.samples, picture.maximum, Metadata(cicp=codes), "png")
    display = f"standard_hdr_{cicp.HDR_NAMES[codes[1]].lower()}"
    observer = pycvvdp.cvvdp(display_name=display, device=torch.device("cpu"), quiet=True)

    def score(decoded):
        pair = (pixels.astype(np.float32) for pixels in (decoded, signal))
        return float(observer.predict(*pair, dim_order="HWC")[0])

    print(f"{'Bytes on ' + display:28}", *(f"{target:>8}" for target in SCORES))
    codecs = {
        "Isthmus": ours(file, model),
        "AVIF": avif(signal, codes[1]),
        "JPEG XL": jpeg_xl(picture.samples, codes[1]),
    }
    for name, points in codecs.items():
        scores, sizes = zip(*sorted((score(decoded), size) for size, decoded in points), strict=True)
        found = np.exp(PchipInterpolator(scores, np.log(sizes), extrapolate=False)(SCORES))
        print(
            f"{name:28}", *(f"{size:8,.0f}" for size in found), f"  from {scores[0]:.2f} to {scores[-1]:.2f}"
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.no_grad():
        main(*sys.argv[1:])
