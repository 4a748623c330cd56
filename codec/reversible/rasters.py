"""From where a file's rows of samples lie to pieces of a size that codes well in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

from isthmus import _core
from isthmus.format.reversible import Flag, Kind, Piece
from isthmus.reversible.original import Span, guesses

# The codings learn as they go, so small pages and strips that lie together are joined up to the first size.
# A piece is held whole, so large pictures are cut at the second.
_JOINED_BYTES = 4 << 20
_LARGEST_BYTES = 32 << 20
_MOST_BANDS = 1 << 16


class Raster(NamedTuple):
    start: int
    width: int
    height: int  # a planar one has this many rows of each band
    bands: int
    bits: int
    flags: int = 0
    padding: int = 0

    @property
    def row_size(self) -> int:
        """With its padding. Those of all the bands count as one."""
        planes = self.bands if self.flags & Flag.PLANAR else 1
        return (-(-self.width * self.bands // planes * self.bits // 8) + self.padding) * planes

    @property
    def size(self) -> int:
        return self.height * self.row_size


def flags_of(*, big_endian: bool = False, signed: bool = False, planar: bool = False) -> int:
    return Flag.BIG_ENDIAN * big_endian | Flag.SIGNED * signed | Flag.PLANAR * planar


def spans(rasters: Iterator[Raster], file_size: int) -> Iterator[Span]:
    """The numbers may be a damaged file's. One that is cut short gives the rows that it has."""
    run = None
    for raster in filter(_is_usable, guesses(rasters)):
        for part in _cut(_to_whole_bytes(raster), file_size):
            if run and _continues(run, part):
                run = run._replace(height=run.height + part.height)
                continue
            if run:
                yield _span(run)
            run = part
    if run:
        yield _span(run)


def _is_usable(raster: Raster) -> bool:
    has_shape = 0 < raster.width <= _core.MAX_SIDE and raster.height > 0 and 0 < raster.bands <= _MOST_BANDS
    return has_shape and 0 < raster.bits <= 64 and raster.start >= 0


def _to_whole_bytes(raster: Raster) -> Raster:
    """The bits that fill out a row's last byte count as more samples."""
    if raster.bands > 1 or 8 % raster.bits:
        return raster
    return raster._replace(width=8 * (raster.row_size - raster.padding) // raster.bits)


def _cut(raster: Raster, file_size: int) -> Iterator[Raster]:
    room = max(file_size - raster.start, 0)
    if raster.flags & Flag.PLANAR:
        if raster.bands > 1 and raster.size <= min(room, _LARGEST_BYTES):
            yield raster
            return
        raster = raster._replace(
            height=raster.height * raster.bands, bands=1, flags=raster.flags ^ Flag.PLANAR
        )
    height = min(raster.height, room // raster.row_size)
    most = max(min(_LARGEST_BYTES * min(raster.bits, 8) // 8 // raster.row_size, _core.MAX_SIDE), 1)
    for top in range(0, height, most):
        yield raster._replace(start=raster.start + top * raster.row_size, height=min(most, height - top))


def _continues(run: Raster, part: Raster) -> bool:
    is_next = part == run._replace(start=run.start + run.size, height=part.height)
    fits = run.size + part.size <= _JOINED_BYTES and run.height + part.height <= _core.MAX_SIDE
    return is_next and fits and not run.flags & Flag.PLANAR


def _span(raster: Raster) -> Span:
    _, width, height, bands, bits, flags, padding = raster
    return Span(raster.start, raster.size, Piece(Kind.SAMPLES, width, height, bands, bits, flags, padding))


def pages(first: Raster, count: int, file_size: int) -> Iterator[Raster]:
    """Of one shape, one after another."""
    if not _is_usable(first):
        return
    together = 1 if first.flags & Flag.PLANAR else max(_JOINED_BYTES // first.size, 1)
    for index in range(0, min(count, file_size // first.size + 1), together):
        height = first.height * min(together, count - index)
        yield first._replace(start=first.start + index * first.size, height=height)
