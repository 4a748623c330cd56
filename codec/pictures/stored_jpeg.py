"""A JPEG that is kept as a file: what the library must be told about it, and how it looks."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format import decoding, encoding, jpeg
from isthmus.format.container import Header
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.format.settings import Settings
from isthmus.pictures import exif, intake, xmp
from isthmus.pictures.intake import colour, jpeg_metadata
from isthmus.pictures.intake.decoded import Decoded
from isthmus.pictures.intake.jpeg import DESCRIPTIVE, SCAN
from isthmus.pictures.intake.limits import Tally
from isthmus.system.notices import collect_notices, notify

# The segments that say what the samples mean.
_APPEARANCE = ((0xE0, b"JFIF\0"), (0xE2, b"ICC_PROFILE\0"), (0xEE, b"Adobe"))
_HEADER_SEGMENTS = 1 << 10  # a file with more is still stored, and is only taken to be upright


def store(data: bytes, model: Model, strip: bool, settings: Settings) -> bytes:
    kept = stripped(data) if strip else data
    return encoding.store_jpeg(
        kept,
        model,
        digest=digest_of(data),
        is_sideways=5 <= _orientation(_described(kept)) <= 8,
        is_stripped=kept != data,
        settings=settings,
    )


def decode(data: bytes, header: Header, scale: int) -> decoding.Decoded:
    """The pixels of a restored JPEG, whose size its header has already held to the limit."""
    try:
        picture = intake.show(data, header.width * header.height)
    except (DamagedFileError, UnsupportedFormatError) as error:
        raise type(error)(
            f"{error}; the JPEG itself can still be restored, with the format original"
        ) from None
    samples, metadata = picture.samples, picture.metadata
    if samples.shape[2] < header.channels:  # as for RGB with a grey profile
        samples, metadata = samples.repeat(3, 2), replace(metadata, icc_profile=b"")
    if scale > 1:
        image = Image.fromarray(samples if samples.shape[2] == 3 else samples[..., 0])
        samples = np.atleast_3d(np.asarray(image.reduce(scale)))
    height, width, channels = samples.shape
    return decoding.Decoded(bytearray(samples.data), width, height, channels, 255, b"", metadata, scale)


def _described(data: bytes, trailer: bytes = b"") -> Decoded:
    """A picture of no size, with the metadata that comes before the first scan, where viewers look."""
    segments = []
    for marker, start, end in islice(jpeg.segments(data), _HEADER_SEGMENTS):
        if marker == SCAN:
            break
        if marker in DESCRIPTIVE:
            segments.append((marker, memoryview(data)[start + 4 : end]))
    described = Decoded(np.empty((0, 0, 3), np.uint8))
    with collect_notices():
        jpeg_metadata.read(segments, trailer, described)
    return described


def _orientation(described: Decoded) -> int:
    return exif.orientation(described.metadata.exif) or xmp.orientation(described.metadata.xmp) or 1


def stripped(data: bytes) -> bytes:
    """Whatever follows the picture goes too, since gain maps and videos have metadata of their own."""
    parts, copied, stop, tally = [], 0, len(data), Tally("JPEG", "segments")
    for marker, start, end in jpeg.segments(data):
        tally.add()
        is_needed = any(marker == kind and data.startswith(name, start + 4) for kind, name in _APPEARANCE)
        if marker in DESCRIPTIVE and not is_needed:
            parts.append(data[copied:start])
            copied = end
        elif marker == jpeg.END:
            stop = end
    described = _described(data, data[stop:])
    for loss in described.losses:
        notify(f"{loss.cause}, which was stripped")
    # These take the place of the first segment that goes, which is where EXIF stood.
    parts.insert(1, _appearance_from_tags(described) if parts else b"")
    return b"".join([*parts, data[copied:stop]])


def _appearance_from_tags(described: Decoded) -> bytes:
    """Segments for the orientation and the colour space, where only EXIF or XMP gave them."""
    bodies = []
    if 2 <= (orientation := _orientation(described)) <= 8:
        bodies.append((0xE1, b"Exif\0\0" + exif.from_tags({Base.Orientation: orientation})))
    if not described.metadata.icc_profile:
        colour.declare(described)
        if profile := described.metadata.icc_profile:
            bodies.append((0xE2, b"ICC_PROFILE\0\1\1" + profile))
    return b"".join(bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for marker, body in bodies)
