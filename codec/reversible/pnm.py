"""Where a binary PBM, PGM, PPM or PAM keeps its samples. A file may be several of them, one after another."""

import re
from collections.abc import Iterator

from isthmus.format.reversible import Flag
from isthmus.reversible.original import Original
from isthmus.reversible.rasters import Raster

_HEADER_BYTES = 1 << 16
_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,9})"
_BITMAP = re.compile(rb"\s*P4" + 2 * _NUMBER + rb"\s")
_GREY_OR_RGB = re.compile(rb"\s*P([56])" + 3 * _NUMBER + rb"\s")
_ARBITRARY = re.compile(rb"\s*P7\s(.*?)ENDHDR\r?\n", re.DOTALL)
_FIELD = re.compile(rb"^[ \t]*([A-Z]+)[ \t]+(\d{1,9})", re.MULTILINE)


def rasters(original: Original) -> Iterator[Raster]:
    start = 0
    while raster := _raster_at(original, start):
        yield raster
        start = raster.start + raster.size


def _raster_at(original: Original, start: int) -> Raster | None:
    header = original.read(start, _HEADER_BYTES)
    if match := _BITMAP.match(header):
        return Raster(start + match.end(), int(match[1]), int(match[2]), 1, 1)
    if match := _GREY_OR_RGB.match(header):
        kind, width, height, maximum = map(int, match.groups())
        bands = 3 if kind == 6 else 1
    elif match := _ARBITRARY.match(header):
        fields = dict(_FIELD.findall(match[1]))
        width, height, bands, maximum = (
            int(fields.get(name, 0)) for name in (b"WIDTH", b"HEIGHT", b"DEPTH", b"MAXVAL")
        )
    else:
        return None
    return Raster(start + match.end(), width, height, bands, 16 if maximum > 255 else 8, Flag.BIG_ENDIAN)
