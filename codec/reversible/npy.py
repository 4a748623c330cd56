"""Where NumPy's `.npy` keeps an array of integers."""

import math
from collections.abc import Iterator

from numpy.lib import format as numpy_format

from isthmus.reversible.original import Original
from isthmus.reversible.rasters import Raster, flags_of, pages

_MOST_BANDS = 16  # A longer last axis is taken for the width.


def rasters(original: Original) -> Iterator[Raster]:
    file = original.file
    file.seek(0)
    is_first_version = numpy_format.read_magic(file) == (1, 0)
    read_header = (
        numpy_format.read_array_header_1_0 if is_first_version else numpy_format.read_array_header_2_0
    )
    shape, is_fortran, dtype = read_header(file)
    sides = [side for side in (shape[::-1] if is_fortran else shape) if side != 1]
    if dtype.kind not in "uib" or len(sides) < 2:
        return
    bands = sides.pop() if len(sides) > 2 and sides[-1] <= _MOST_BANDS else 1
    *others, height, width = sides
    # Colour planes, as PyTorch orders them.
    is_planar = bands == 1 and others[-1:] == [3]
    if is_planar:
        bands = others.pop()
    flags = flags_of(big_endian=dtype.str.startswith(">"), signed=dtype.kind == "i", planar=is_planar)
    first = Raster(file.tell(), width, height, bands, 8 * dtype.itemsize, flags)
    yield from pages(first, math.prod(others), original.size)
