"""The boxes of the ISO base media file format, which AVIF, HEIC and JPEG XL files are made of."""

import struct
from collections.abc import Iterator

from isthmus.pictures.intake.decoded import label, trailing
from isthmus.pictures.intake.limits import Tally


def boxes(view: memoryview, tally: Tally) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's name and body. The last may be cut short, and what is no box at all has no name."""
    offset = 0
    while offset + 8 <= len(view):
        size, name = struct.unpack_from(">I4s", view, offset)
        header, size = 8, size or len(view) - offset
        if size == 1:
            header, size = 16, int.from_bytes(view[offset + 8 : offset + 16])
        if size < header or not name.isascii():
            yield b"", view[offset:]
            return
        tally.add()
        yield name, view[offset + header : offset + size]
        offset += size


def unread(name: bytes, body: memoryview) -> list[str]:
    """What is dropped with a box of the top level."""
    return [f"its {label(name)} box"] if label(name) else trailing(body)
