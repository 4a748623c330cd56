"""JPEGs and PNGs that lie whole inside a file of any kind, found by their first bytes."""

import re
from collections.abc import Iterator
from itertools import islice

from isthmus.format import jpeg
from isthmus.format.reversible import Kind, Piece
from isthmus.reversible import png
from isthmus.reversible.original import Original, Span, guesses

_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc0-\xc4\xdb\xdd\xe0-\xef\xfe]")
_BLOCK_BYTES = 1 << 20
_FIRST_WINDOW, _LAST_WINDOW = 1 << 16, 1 << 28
_MODELLED_FRAMES = (0xC0, 0xC1, 0xC2)  # not the lossless JPEG of a raw file, nor an arithmetic-coded one
_SCAN = 0xDA
_MOST_SEGMENTS = 1 << 12
_FREE_MISSES = 256  # Beyond these, a file that is all false starts may cost only about its own reading.


def spans(original: Original, start: int, stop: int) -> Iterator[Span]:
    """In order, and within that part of the file."""
    free, misses = start, 0
    for at, is_png in _starts(original, start, stop):
        if at < free or misses > _FREE_MISSES + (at - start) // _FIRST_WINDOW:
            continue
        found = list(guesses(png.spans(original, at))) if is_png else _jpeg_at(original, at, stop)
        misses += not found
        for span in found:
            if span.stop <= stop:
                yield span
            free = span.stop


def _starts(original: Original, start: int, stop: int) -> Iterator[tuple[int, bool]]:
    """Two searches, since each is many times quicker for having a fixed beginning."""
    for first in range(start, stop, _BLOCK_BYTES):
        block = original.read(first, min(_BLOCK_BYTES + len(png.SIGNATURE), stop - first))
        jpegs = [(match.start(), False) for match in _JPEG_START.finditer(block)]
        pngs = [(match.start(), True) for match in re.finditer(re.escape(png.SIGNATURE), block)]
        yield from ((first + at, is_png) for at, is_png in sorted(jpegs + pngs) if at < _BLOCK_BYTES)


def _jpeg_at(original: Original, start: int, stop: int) -> list[Span]:
    window = _FIRST_WINDOW
    while True:
        data = original.read(start, min(window, stop - start))
        size = _jpeg_size(data)
        if size is not None or start + window >= stop or window >= _LAST_WINDOW:
            break
        window *= 4
    size = len(data) if size is None else size  # The JPEG coding keeps whatever follows one with no end.
    return [Span(start, size, Piece(Kind.JPEG))] if size else []


def _jpeg_size(data: bytes) -> int | None:
    """0 if it is not a JPEG that can be modelled, and None if it goes on past the data."""
    has_frame, has_scan, last_end = False, False, len(jpeg.START)
    for marker, start, end in islice(jpeg.segments(data), _MOST_SEGMENTS):
        if not has_scan and data[last_end:start].strip(b"\xff"):  # A header's segments touch.
            return 0
        has_frame |= marker in _MODELLED_FRAMES
        has_scan |= marker == _SCAN
        if has_scan and not has_frame:
            return 0
        if marker == jpeg.END:
            return end if has_scan else 0
        last_end = end
    return None if has_scan or last_end + 4 > len(data) else 0
