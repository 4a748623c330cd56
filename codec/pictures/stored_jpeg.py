"""A JPEG that is kept as a file: what the library must be told about it, and how it looks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from isthmus import _core
from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format import decoding, encoding
from isthmus.format.container import Header
from isthmus.format.limits import check_dimensions
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.pictures import exif, intake, xmp
from isthmus.pictures.intake import colour, jpeg, jpeg_metadata
from isthmus.pictures.intake.decoded import Decoded
from isthmus.pictures.intake.limits import Tally
from isthmus.system.notices import collect_notices, notify

START = b"\xff\xd8"

# The segments that say what the samples mean.
_APPEARANCE = ((0xE0, b"JFIF\0"), (0xE2, b"ICC_PROFILE\0"), (0xEE, b"Adobe"))
_HEADER_SEGMENTS = 1 << 10  # a file with more is still stored, and is only taken to be upright


def store(data: bytes, model: Model, strip: bool, settings: _core.Settings) -> bytes:
    kept = stripped(data) if strip else data
    return encoding.store_jpeg(
        kept,
        model,
        digest=digest_of(data),
        is_sideways=5 <= _orientation(_described(kept)) <= 8,
        is_stripped=kept != data,
        settings=settings,
    )


def measure(data: bytes, max_pixels: int) -> tuple[int, int]:
    """As intake's, but for any file that can be stored: one with no frame counts as a pixel."""
    frames = (
        start for marker, start, _ in islice(_segments(data), _HEADER_SEGMENTS) if marker in jpeg.FRAMES
    )
    at = next(frames, len(data)) + 5
    height, width = (max(1, int.from_bytes(data[side : side + 2])) for side in (at, at + 2))
    check_dimensions(width, height, max_pixels)
    return width, height


def decode(data: bytes, header: Header, scale: int) -> decoding.Decoded:
    """The pixels of a restored JPEG, whose size its header has already held to the limit."""
    try:
        with collect_notices() as notices:
            picture = intake.read(data, max_pixels=header.width * header.height)
    except (DamagedFileError, UnsupportedFormatError) as error:
        raise type(error)(
            f"{error}; the JPEG itself can still be restored, with the format original"
        ) from None
    for notice in notices:
        if notice.startswith("the picture"):  # The rest say what compressing would drop, and nothing was.
            notify(notice)
    samples, metadata = picture.colour, picture.metadata
    if samples.shape[2] < header.channels:
        samples = samples.repeat(3, 2)
        metadata = metadata if picture.neutral else replace(metadata, icc_profile=b"")
    if scale > 1:
        image = Image.fromarray(samples if samples.shape[2] == 3 else samples[..., 0])
        samples = np.atleast_3d(np.asarray(image.reduce(scale)))
    height, width, channels = samples.shape
    return decoding.Decoded(bytearray(samples.data), width, height, channels, 255, b"", metadata, scale)


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each one's marker, start and end, up to the end marker. Unlike intake's walk, it refuses nothing."""
    end = len(START)
    while match := jpeg.MARKER.search(data, end):
        marker = match[0][1]
        end = match.end() + (marker != jpeg.END) * int.from_bytes(data[match.end() : match.end() + 2])
        yield marker, match.start(), end
        if marker == jpeg.END:
            return


def _described(data: bytes, trailer: bytes = b"") -> Decoded:
    """A picture of no size, with the metadata that comes before the first scan, where viewers look."""
    segments = []
    for marker, start, end in islice(_segments(data), _HEADER_SEGMENTS):
        if marker == jpeg.SCAN:
            break
        if marker in jpeg.DESCRIPTIVE:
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
    for marker, start, end in _segments(data):
        tally.add()
        is_needed = any(marker == kind and data.startswith(name, start + 4) for kind, name in _APPEARANCE)
        if marker in jpeg.DESCRIPTIVE and not is_needed:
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
