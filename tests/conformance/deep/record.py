"""Writes the streams of the photo coding with more than 8 bits.

Run it with tests/conformance and tests/engine on PYTHONPATH.
"""

import numpy as np
from PIL import Image
from recording import FOLDER, add
from reference_container import Chunk, Kind, read, rewritten

import isthmus
from isthmus.format.encoding import Encoder
from isthmus.format.metadata import Metadata

MODEL = isthmus.load_model("perceptual-2")
with Image.open(FOLDER.parents[1] / "docs/sample.png") as file:
    eye = np.asarray(file)[80:145, 140:203] / 255


def coded(signal, maximum=65535, quality=80, **metadata):
    samples = np.rint(signal * maximum).astype(np.uint16)
    return Encoder(samples, Metadata(**metadata), maximum=maximum).encode(
        MODEL, coding="photo", quality=quality
    )


def stream(name, data, purpose, **options):
    add(f"deep/{name}.isth", data, purpose, **options)


ten_bits = coded(eye, 1023, cicp=(9, 16, 0, 1))
stream("sixteen", coded(eye), "16 bits")
stream("pq", ten_bits, "10 bits, with a maximum and the code points of PQ")
stream("linear", coded(eye**2.2, cicp=(1, 8, 0, 1)), "square roots")
stream("grey", coded(eye[..., :1], 700), "one plane, and a maximum that is no power of two")
extremes = np.random.default_rng(0).integers(0, 2, (24, 28, 3))
stream("finest", coded(extremes, quality=100, cicp=(9, 16, 0, 1)), "the finest steps, and clamping")
stream("coarsest", coded(eye, quality=0), "the coarsest steps")
stream("partial", ten_bits[: isthmus.info(ten_bits).prefix_sizes[4]], "a prefix", scales=(4, 8), partial=True)

cutout = np.dstack([eye, np.where(eye[..., 1] > 0.4, eye[..., 0], 0)])
cutout[cutout[..., 3] == 0, :3] = (0.9, 0, 0.5)
hidden = coded(cutout, 4095)
assert Kind.HIDDEN_COLOUR in read(hidden).chunks
stream("alpha", hidden, "12 bits of alpha, and a hidden colour of two bytes a channel")
stream(
    "refused-hidden",
    rewritten(hidden, Chunk(Kind.HIDDEN_COLOUR, 0, b"\x10\0" * 3)),
    "a hidden colour above the maximum",
    refused_for="hidden colour",
)
exact = isthmus.compress(np.full((2, 2), 999, np.uint16), lossless=True)
stream("refused-depth", rewritten(exact, depth=3), "square roots in an exact coding", refused_for="16 bits")
