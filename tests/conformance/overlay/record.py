"""Writes the streams of mixed pictures. Run it with tests/conformance and tests/engine on PYTHONPATH."""

import numpy as np
from raster_cases import page
from recording import FOLDER, add
from reference_container import Chunk, Kind, read, rewritten

import isthmus

SCALES = 1, 2, 4, 8, 16, 32


def stream(name, data, purpose, **options):
    assert Kind.OVERLAY in read(data).chunks
    add(f"overlay/{name}.isth", data, purpose, **options)


def made_up(file, colours, marks):
    """A 63x65 stream with an overlay of one's own: stripes of the marks, over a gradient."""
    y, x = np.mgrid[:65, :63]
    channels = [(4 * x + 90 * channel) % 256 for channel in range(colours)]
    overlay = np.dstack([*channels, np.take(marks, (x + 2 * y) // 21, mode="wrap")]).astype(np.uint8)
    coded = read(isthmus.compress(overlay, lossless=True, coding="graphics")).segments[5]
    return rewritten((FOLDER / file).read_bytes(), Chunk(Kind.OVERLAY, 0, b"\0" + coded))


mixed = isthmus.compress(page())
stream("page", mixed, "text beside a photograph", scales=SCALES)
prefix = mixed[: isthmus.info(mixed).prefix_sizes[8]]
add("overlay/partial.isth", prefix, "stops at scale 8", scales=(8, 32), partial=True)
stream("alpha", made_up("perceptual-1/alpha.isth", 3, [0, 1, 2]), "every mark, with alpha", scales=SCALES)
stream("grey", made_up("perceptual-1/grey.isth", 1, [0, 1, 2]), "one channel", scales=SCALES)
stream("neutral", made_up("perceptual-1/neutral.isth", 1, [1, 0]), "RGB coded as one plane")

payload = read(mixed).chunks[Kind.OVERLAY].payload
exact = isthmus.compress(page(), coding="graphics")
for name, data, cause, purpose in [
    ("mark", made_up("perceptual-1/odd.isth", 3, [0, 1, 3]), "overlay", "a mark of 3"),
    ("empty", rewritten(mixed, Chunk(Kind.OVERLAY, 0, b"")), "overlay", "no bound"),
    ("late", rewritten(mixed, Chunk(Kind.OVERLAY, 1, payload)), "contradicts", "after a segment"),
    ("coding", rewritten(exact, Chunk(Kind.OVERLAY, 0, payload)), "contradicts", "over the graphics coding"),
]:
    stream(f"refused-{name}", data, purpose, refused_for=cause)
