"""Cuts a file into pieces: those that its format points to, those inside the rest, and plain bytes."""

from collections.abc import Iterator

from isthmus import _core
from isthmus.format import jpeg
from isthmus.format.reversible import Kind, Piece
from isthmus.reversible import bmp, dicom, embedded, npy, png, pnm, rasters
from isthmus.reversible.original import Original, Span, guesses, opened

_PLAIN_BYTES = 1 << 20
_SMALLEST_PIECE = 256  # A smaller one saves less than it costs, unless it is the picture to show.
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNM_STARTS = (b"P4", b"P5", b"P6", b"P7")
_LEAST_SHARE = 1 / 20  # of a file, for its pictures to be worth the time that the rest takes


def holds_pictures(source: object) -> bool:
    """Whether `compress(source, reversible=True)` has enough to model, in a path, bytes or a binary file.

    It reads little of a picture's file, an HEIC or a video, and goes through any other once.
    """
    with opened(source) as original:
        start = original.read(0, 12)
        if start.startswith(jpeg.START):
            return True
        if start[4:8] == b"ftyp" and start[8:] != b"crx ":  # Canon's raw files have this container too.
            return False
        found = 0
        for span in pieces(original):
            found += span.size if span.piece.kind != Kind.BYTES else 0
            if found > _LEAST_SHARE * original.size:
                return True
        return False


def pieces(original: Original, orientation: int = 0) -> Iterator[Span]:
    """They cover the file, in order. With an orientation, it is a PNG whose picture is to be shown."""
    at = 0
    for span in sorted(guesses(_pointed_to(original, orientation)), key=lambda span: span.start):
        if span.start >= at and span.stop <= original.size and _is_worth_trying(span):
            yield from _between(original, at, span.start)
            yield span
            at = span.stop
    yield from _between(original, at, original.size)


def _is_worth_trying(span: Span) -> bool:
    smallest = 1 if span.piece.orientation else _SMALLEST_PIECE
    return smallest <= span.size <= _core.MAX_PIECE_BYTES


def _pointed_to(original: Original, orientation: int) -> Iterator[Span]:
    start = original.read(0, dicom.PREAMBLE_BYTES + len(dicom.MAGIC))
    if start.startswith(png.SIGNATURE):
        yield from png.spans(original, 0, orientation)
    elif start[dicom.PREAMBLE_BYTES :] == dicom.MAGIC:  # before TIFF, whose header the preamble may hold
        yield from rasters.spans(dicom.rasters(original), original.size)
    elif start.startswith(_TIFF_STARTS):
        from isthmus.reversible import tiff  # tifffile takes a while to import

        yield from tiff.spans(original)
    elif start.startswith(b"BM"):
        yield from rasters.spans(bmp.rasters(original), original.size)
    elif start.startswith(_PNM_STARTS):
        yield from rasters.spans(pnm.rasters(original), original.size)
    elif start.startswith(b"\x93NUMPY"):
        yield from rasters.spans(npy.rasters(original), original.size)


def _between(original: Original, start: int, stop: int) -> Iterator[Span]:
    for span in filter(_is_worth_trying, embedded.spans(original, start, stop)):
        yield from _plain(start, span.start)
        yield span
        start = span.stop
    yield from _plain(start, stop)


def _plain(start: int, stop: int) -> Iterator[Span]:
    return (Span(at, min(_PLAIN_BYTES, stop - at), Piece()) for at in range(start, stop, _PLAIN_BYTES))
