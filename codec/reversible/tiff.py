"""Where a TIFF keeps uncompressed integers, and JPEGs. Most camera raw files are TIFFs too."""

import logging
from collections.abc import Iterator
from typing import Any

import tifffile

from isthmus.format.reversible import Kind, Piece
from isthmus.reversible import rasters
from isthmus.reversible.original import Original, Span
from isthmus.reversible.rasters import Raster, flags_of

_UNCOMPRESSED, _JPEG = 1, 7
_SIGNED, _FLOAT = 2, 3
_SEPARATE_PLANES = 2

# Without a handler, tifffile's remarks on a file would go straight to stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def spans(original: Original) -> Iterator[Span]:
    original.file.seek(0)
    # tifffile needs a name, which a temporary file lacks. Its special cases for some makers' files mend or
    # guess offsets, and here they must be the stated ones.
    with tifffile.TiffFile(
        original.file, name="original", is_lsm=False, is_ndpi=False, is_scanimage=False
    ) as tiff:
        jpegs: list[Span] = []
        yield from rasters.spans(_rasters(tiff, jpegs), original.size)
        yield from jpegs


def _pages(tiff: Any) -> Iterator[Any]:
    """With those one level below, where a raw file has its sensor's samples and a pyramid its levels."""
    for page in tiff.pages:
        yield page
        yield from page.pages or ()


def _rasters(tiff: Any, jpegs: list[Span]) -> Iterator[Raster]:
    """Adds to `jpegs` those that lack their tables. Whole ones are found as in any other file."""
    for page in _pages(tiff):
        if page.compression == _JPEG and page.jpegtables:
            piece = Piece(Kind.JPEG, tables=page.jpegtables[2:-2])
            jpegs.extend(Span(start, size, piece) for start, size in _parts(page))
        elif page.compression == _UNCOMPRESSED and page.sampleformat < _FLOAT:
            yield from _rasters_of(tiff, page)


def _parts(page: Any) -> Iterator[tuple[int, int]]:
    """The start and size of each strip or tile."""
    return zip(map(int, page.dataoffsets), map(int, page.databytecounts), strict=False)


def _rasters_of(tiff: Any, page: Any) -> Iterator[Raster]:
    width = int(page.tilewidth if page.is_tiled else page.imagewidth)
    bands = int(page.samplesperpixel)
    is_planar = page.planarconfig == _SEPARATE_PLANES and bands > 1
    flags = flags_of(big_endian=tiff.byteorder == ">", signed=page.sampleformat == _SIGNED)
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 0  # The bands' may differ.
    row = Raster(0, width, 1, 1 if is_planar else bands, bits, flags)
    if not row.size:
        return
    if page.is_contiguous and not page.is_tiled and page.imagedepth == 1:
        whole = row._replace(start=int(page.dataoffsets[0]), height=int(page.imagelength), bands=bands)
        whole = whole._replace(flags=flags | flags_of(planar=is_planar))
        yield from rasters.pages(whole, _unlisted_pages(tiff) + 1, tiff.filehandle.size)
    else:
        yield from (row._replace(start=start, height=size // row.size) for start, size in _parts(page))


def _unlisted_pages(tiff: Any) -> int:
    """ImageJ gives a stack of over 4 GB one directory, and puts the other pages after its samples."""
    if not tiff.is_imagej or tiff.pages.is_multipage:
        return 0
    return int(tiff.imagej_metadata.get("images", 1)) - 1
