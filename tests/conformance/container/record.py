"""Writes the streams that try the container: previews, prefixes, and files that must be refused.

Run it with tests/conformance and tests/engine on PYTHONPATH.
"""

import zlib

import numpy as np
from PIL import Image
from recording import FOLDER, add
from reference_container import Chunk, Kind, read, rewritten, varint

import isthmus

plain = (FOLDER / "perceptual-1/odd.isth").read_bytes()
tagged = (FOLDER / "perceptual-1/metadata.isth").read_bytes()
clear = (FOLDER / "perceptual-1/alpha.isth").read_bytes()
with Image.open(FOLDER.parents[1] / "docs/sample.png") as file:
    photo = np.asarray(file)[80:205, 140:271]


def stream(name, data, purpose, **options):
    add(f"container/{name}.isth", data, purpose, **options)


def refused(name, data, cause, purpose, **options):
    stream(f"refused-{name}", data, purpose, refused_for=cause, **options)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def deflated_plane(plane):
    stream = zlib.compress(plane.tobytes(), wbits=-15)
    return b"\0" + varint(len(stream)) + stream


previewed = isthmus.compress(np.dstack([photo, photo[..., 1]]), model="perceptual-1")
assert Kind.ALPHA_PREVIEW in read(previewed).chunks
prefixes = isthmus.info(previewed).prefix_sizes
stream("alpha-preview", previewed, "alpha from the plane, and from its preview", scales=(1, 2, 4, 8, 16, 32))
stream("partial-preview", previewed[: prefixes[8]], "stops at scale 8", scales=(8, 32), partial=True)
stream("partial-inside", previewed[: prefixes[2] + 9], "stops inside a segment", scales=(2, 8), partial=True)
cutout = np.dstack([photo, np.where(photo[..., 1] > 110, 255, 0).astype(np.uint8)])
cutout[cutout[..., 3] == 0, :3] = (250, 0, 120)
hidden = isthmus.compress(cutout, model="perceptual-1")
assert Kind.HIDDEN_COLOUR in read(hidden).chunks
stream("hidden-colour", hidden, "one colour under alpha 0")
stream("unknown-chunk", rewritten(plain, Chunk(15, 3, b"skip me")), "a skippable chunk of an unknown kind")

refused("empty", b"", "empty", "no bytes")
refused("version", plain[:4] + b"\2" + plain[5:], "version 2", "a later version")
refused("coding", rewritten(plain, coding=7), "newer way of coding", "a reserved coding")
refused("depth", rewritten(plain, depth=1), "more than 8 bits", "16 bits in the lossy coding")
refused("critical", rewritten(plain, Chunk(31, 0, b"")), "newer kind of chunk", "an unknown critical chunk")
refused("header-check", flipped(plain, 15), "checksum", "a flipped bit in the header")
refused("part-check", flipped(plain, len(plain) // 2), "checksum", "a flipped bit in a segment")
refused("cut", plain[:-1], "cut short", "one byte short")
refused("trailer", plain + b"\0", "damaged", "one byte over")
refused("no-thumbnail", tagged[:60], "even a thumbnail", "stops before any picture", partial=True)
refused("no-width", rewritten(plain, width=0), "contradicts", "a width of 0")
refused("width", rewritten(plain, width=1 << 34), "pixels a side", "a width of 2^34")
refused("pixels", rewritten(plain, width=1 << 18, height=1 << 18), "over the limit", "2^36 pixels")
refused("step", rewritten(plain, parameter=4095), "step code", "a step code over 2559")
refused("model", rewritten(plain, model_id="0123456789ab"), "needs model", "a model that nobody has")
refused("no-alpha", rewritten(plain, channels=4), "contradicts", "alpha with no chunk for it")
short_plane = Chunk(Kind.ALPHA, 0, deflated_plane(np.zeros((64, 63), np.uint8)))
refused("short-alpha", rewritten(clear, short_plane), "alpha", "an alpha plane that lacks a row")
refused("metadata", rewritten(plain, Chunk(Kind.EXIF, 6, varint(1 << 30))), "limit", "EXIF of 1 GiB")
refused("segments", rewritten(plain, width=630, height=650), "damaged", "segments too short for the size")
