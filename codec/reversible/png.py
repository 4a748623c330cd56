"""Where a PNG keeps its pictures, and the metadata that describes the first of them."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from isthmus.errors import IsthmusError
from isthmus.format.limits import MAX_METADATA_BYTES
from isthmus.format.metadata import Metadata
from isthmus.format.reversible import Flag, Kind, Piece
from isthmus.pictures import intake, palette
from isthmus.reversible.original import Original, Span
from isthmus.system.notices import collect_notices

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_INDEXED = 3
_BANDS = {0: 1, 2: 3, _INDEXED: 1, 4: 2, 6: 4}  # by colour type
_ROWS = (b"IDAT", b"fdAT")
_LARGEST_PALETTE = 3 * 256
_MOST_DESCRIPTION = 16 * MAX_METADATA_BYTES
_XMP = b"XML:com.adobe.xmp\0"
_UNSHOWN = Metadata(origin="PNG"), 0
_LONGEST_LABEL = 256  # of what comes before a chunk's profile or XMP


class _Chunk(NamedTuple):
    name: bytes
    start: int
    stop: int

    @property
    def body(self) -> range:
        return range(self.start + 8, self.stop - 4)

    def read(self, original: Original, most: int) -> bytes:
        return original.read(self.body.start, min(len(self.body), most))


def describe(original: Original) -> tuple[Metadata, int]:
    """The metadata and the orientation of the picture to show. The orientation is 0 if there is none."""
    parts, size = [SIGNATURE], 0
    for chunk in _chunks(original, 0):
        size += 0 if chunk.name in _ROWS else chunk.stop - chunk.start
        # Apple's variant has premultiplied colours, so its samples are not the picture's.
        if chunk.name == b"CgBI" or size > _MOST_DESCRIPTION:
            return _UNSHOWN
        if chunk.name not in _ROWS:
            parts.append(original.read(chunk.start, chunk.stop - chunk.start))
    try:
        with collect_notices():  # They say what a picture's file would lack, and this file lacks nothing.
            metadata, orientation = intake.describe_png(b"".join(parts))
    except IsthmusError:
        return _UNSHOWN
    return replace(metadata, origin="PNG"), orientation


def spans(original: Original, start: int = 0, orientation: int = 0) -> Iterator[Span]:
    """Of the PNG whose signature is at `start`. With an orientation, it is the picture to show."""
    piece, colours, transparency, is_indexed = Piece(), b"", b"", False
    for name, run in groupby(_chunks(original, start), lambda chunk: chunk.name):
        first, last = _ends(run)
        if name == b"IHDR":
            width, height, bits, kind, interlacing = struct.unpack(">iiBB2xB", first.read(original, 13))
            flags = Flag.INTERLACED if interlacing else 0
            piece = Piece(Kind.PNG_ROWS, width, height, _BANDS.get(kind, 0), bits, flags)
            is_indexed = kind == _INDEXED
        elif name == b"fcTL":
            width, height = struct.unpack(">4xii", first.read(original, 12))
            piece = piece._replace(width=width, height=height)
        elif name == b"PLTE":
            colours = first.read(original, _LARGEST_PALETTE)
        elif name == b"tRNS":
            transparency = first.read(original, _LARGEST_PALETTE)
        elif name in _ROWS:
            rows = piece._replace(orientation=orientation if name == b"IDAT" else 0, key=transparency)
            if is_indexed:
                rows = rows._replace(palette=palette.make(colours, transparency).tobytes())
            yield Span(first.start, last.stop - first.start, rows)
        elif orientation:
            yield from _metadata_in(original, first)


def _chunks(original: Original, start: int) -> Iterator[_Chunk]:
    at, name = start + len(SIGNATURE), b""
    while name != b"IEND" and at + 12 <= original.size:
        length, name = original.unpack(">I4s", at)
        if not name.isalpha() or at + 12 + length > original.size:
            return
        yield _Chunk(name, at, at + 12 + length)
        at += 12 + length


def _ends(run: Iterator[_Chunk]) -> tuple[_Chunk, _Chunk]:
    first = next(run)
    return first, max(run, key=lambda chunk: chunk.start, default=first)


def _metadata_in(original: Original, chunk: _Chunk) -> Iterator[Span]:
    """The file holds these for its picture, so it need not hold them twice."""
    label = chunk.read(original, _LONGEST_LABEL)
    if chunk.name == b"eXIf":
        skipped = 0
    elif chunk.name == b"iCCP":
        skipped = label.find(b"\0") + 2
    elif chunk.name == b"iTXt" and label.startswith(_XMP):  # Two flags, a language and a name follow.
        skipped = len(label) - len(label[len(_XMP) + 2 :].split(b"\0", 2)[-1])
    else:
        return
    yield Span(chunk.body.start + skipped, len(chunk.body) - skipped, Piece(Kind.METADATA))
