"""Where an uncompressed BMP keeps its samples."""

from collections.abc import Iterator

from isthmus.format.reversible import Flag
from isthmus.reversible.original import Original
from isthmus.reversible.rasters import Raster

_OS2_HEADER_BYTES = 12
_UNCOMPRESSED = (0, 3, 6)  # plain, and with bit masks


def rasters(original: Original) -> Iterator[Raster]:
    start, header_size = original.unpack("<II", 10)
    if header_size == _OS2_HEADER_BYTES:
        width, height, bits, compression = *original.unpack("<HH2xH", 18), 0
    else:
        width, height, bits, compression = original.unpack("<ii2xHI", 18)
    if compression in _UNCOMPRESSED:
        bands = bits // 8 if bits in (24, 32) else 1
        raster = Raster(start, width, abs(height), bands, bits // bands, Flag.BGR if bands > 1 else 0)
        yield raster._replace(padding=-raster.row_size % 4)
