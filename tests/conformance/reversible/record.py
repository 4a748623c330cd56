"""Writes the reversible coding's streams. Run it with tests/engine and tests/conformance on PYTHONPATH."""

import numpy as np
import odd_originals
from recording import add
from reference_container import Chunk, Kind, rewritten

import isthmus

for name, original in odd_originals.everything().items():
    stream = f"reversible/{name.replace('.', '-')}.isth"
    add(stream, isthmus.compress(original, reversible=True), f"odd_originals.py: {name}", scales=(1, 4))

noise = np.random.default_rng(0).random((56, 200)) < 0.08
crowded = odd_originals.png(noise.astype(np.uint8), deflate=odd_originals.by_whim(1))
add("reversible/crowded.isth", isthmus.compress(crowded, reversible=True), "searches that run out of steps")

picture = isthmus.compress(odd_originals.pngs()["photograph"], reversible=True)
for name, data, cause, purpose in [
    ("no-picture", isthmus.compress(b"text", reversible=True), "use restore", "there is nothing to show"),
    (
        "early-pieces",
        rewritten(picture, Chunk(Kind.PIECES, 0, b"\0")),
        "contradicts",
        "the pieces are not last",
    ),
]:
    add(f"reversible/refused-{name}.isth", data, purpose, refused_for=cause)
