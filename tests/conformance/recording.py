"""What a line of a streams.json says, and how one is added.

Each key is a stream's path from this folder. Beside its "purpose", a line has some of:

    samples   for each scale, the hash of "WIDTH HEIGHT CHANNELS " and the samples, high bytes first
    rgba      for each scale, the hash of the picture as 8-bit RGBA
    hashes    for each scale, `fingerprint` of what `isthmus.decompress` returns
    partial   the stream is the first part of a file, to be read as such
    restored  the hash of the file that it holds
    refused   the error that it must raise, and "cause", a part of the message

A hash is the first 32 hex digits of a SHA-256. A stream that exists is never changed: those are the promise
that released files decode for ever.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

import isthmus
from isthmus.format import container

FOLDER = Path(__file__).parent


def digest(data):
    return hashlib.sha256(data).hexdigest()[:32]


def fingerprint(image):
    """Of the mode, the size, the pixels and the metadata."""
    blocks = [image.info.get(key, b"") for key in ("icc_profile", "exif", "xmp")]
    return digest(b"".join([f"{image.mode} {image.width} {image.height}".encode(), image.tobytes(), *blocks]))


def samples_of(data, scale, partial=False):
    """[height, width, channels], with a palette's colours in place of its indices."""
    header = container.read_header(data)
    if header.has_palette:
        return np.asarray(isthmus.decompress(data, scale=scale, partial=partial).convert(header.mode))
    return np.atleast_3d(isthmus.decompress_array(data, scale=scale, partial=partial))


def samples_digest(samples):
    height, width, channels = samples.shape
    return digest(
        f"{width} {height} {channels} ".encode() + samples.astype(f">u{samples.itemsize}").tobytes()
    )


def rgba_digest(samples, maximum):
    eight_bits = ((samples.astype(np.uint32) * 255 + maximum // 2) // maximum).astype(np.uint8)
    with_opaque = np.pad(eight_bits, ((0, 0), (0, 0), (0, 1)), constant_values=255)
    channels = samples.shape[2]
    colours = [0, 0, 0] if channels < 3 else [0, 1, 2]
    return digest(with_opaque[..., [*colours, 1 if channels < 3 else 3]].tobytes())


def pixel_digests(data, scales, partial=False):
    maximum = container.File(data, partial=partial).header.maximum
    pictures = {str(scale): samples_of(data, int(scale), partial) for scale in scales}
    return {
        "samples": {scale: samples_digest(samples) for scale, samples in pictures.items()},
        "rgba": {scale: rgba_digest(samples, maximum) for scale, samples in pictures.items()},
    }


def lines():
    """Those of every streams.json."""
    paths = sorted(FOLDER.rglob("streams.json"))
    return {name: line for path in paths for name, line in json.loads(path.read_text()).items()}


def add_line(name, line):
    path = (FOLDER / name).with_name("streams.json")
    path.parent.mkdir(exist_ok=True)
    index = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(index | {name: line}, indent=1) + "\n")


def add(name, data, purpose, *, scales=(1, 4, 32), partial=False, refused_for=None):
    """Records "FOLDER/NAME.isth", unless it is there already. `refused_for` is a part of its error."""
    if name in lines():
        return
    line = {"purpose": purpose} | ({"partial": True} if partial else {})
    if refused_for:
        try:
            isthmus.decompress_array(data, partial=partial)
        except isthmus.IsthmusError as error:
            assert refused_for in str(error), error
            line |= {"refused": type(error).__name__, "cause": refused_for}
        assert "refused" in line, f"{name} was decoded"
    else:
        header = container.read_header(data)
        if header.coding in ("jpeg", "reversible"):
            line["restored"] = digest(isthmus.restore(data))
        if header.coding != "jpeg" and header.has_picture:
            line |= pixel_digests(data, scales, partial)
    add_line(name, line)
    (FOLDER / name).write_bytes(data)
