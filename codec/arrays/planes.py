"""An array's integers as a run of pictures.

A reader only joins their samples, so the choice of the axes' order and the pictures' shapes may change.
"""

import math
from collections.abc import Iterator

import numpy as np

from isthmus.arrays.levels import Levels
from isthmus.errors import DamagedFileError
from isthmus.format import container, decoding
from isthmus.format.encoding import Encoder
from isthmus.format.limits import MAX_SIDE
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.tensors.packed import Reader

_PICTURE_PIXELS = 1 << 24  # bounds the coder's memory, and leaves work for 16 threads
_LONG_AXIS = 32  # A picture with a shorter side is mostly edge.
_FOLDED_WIDTH = 1024
_GLANCE_SIDE = 64


def encode(array: np.ndarray, levels: Levels, model: Model, threads: int) -> tuple[list[int], list[bytes]]:
    """The order of the axes, and the pictures' files."""
    samples = levels.of_values(np.atleast_1d(array)).reshape(array.shape)
    if levels.top <= 255:
        samples = samples.astype(np.uint8)
    order, width, channels = _arrange(samples, has_bytes=array.itemsize == 1)
    pixels = samples.transpose(order).reshape(-1, channels)
    settings = settings_for(threads)
    files = [
        Encoder(picture, maximum=max(levels.top, 255), settings=settings).encode(model, max_error=0)
        for picture in _cut(pixels, width)
    ]
    return order, files


def decode(reader: Reader, array: np.ndarray, levels: Levels, model: Model | None, threads: int) -> None:
    """Fills `array`, whose axes are in the coded order."""
    values = levels.values()
    flat = array.reshape(-1) if array.flags.c_contiguous else np.empty(array.size, array.dtype)
    settings = settings_for(threads, max(array.size, 1))
    done = 0
    while done < flat.size:
        data = bytes(reader.part())
        header = container.read_header(data)
        count = header.width * header.height * header.channels
        is_exact = header.coding in ("photo", "graphics") and header.max_error == 0
        if not is_exact or header.has_palette or count > flat.size - done:
            raise DamagedFileError("the data is damaged: a picture does not fit the array")
        samples = decoding.decode(container.File(data, settings=settings), model, 1).to_array().reshape(-1)
        if samples.max() > levels.top:
            raise DamagedFileError("the data is damaged: a picture goes beyond the array's range")
        flat[done : done + count] = values[samples]
        done += count
    if not array.flags.c_contiguous:
        array[...] = flat.reshape(array.shape)


def _arrange(samples: np.ndarray, has_bytes: bool) -> tuple[list[int], int, int]:
    """The order of the axes, the pictures' width and their channels. Other axes stack the planes."""
    shape = samples.shape
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    # A fourth channel is coded as alpha, which suits RGBA and not a fourth band of measurements.
    colours = [axis for axis in axes if shape[axis] == 3 or (shape[axis] == 4 and has_bytes)]
    colour = colours[-1:] if len(axes) > 2 else []
    others = [axis for axis in axes if axis not in colour]

    long = [axis for axis in others if shape[axis] >= _LONG_AXIS]
    if len(long) > 2:
        long = sorted(sorted(long, key=lambda axis: _roughness(samples, axis))[:2])
    plane = long if len(long) == 2 else sorted(others, key=shape.__getitem__)[-2:]

    order = [axis for axis in range(len(shape)) if axis not in plane + colour] + plane + colour
    width = shape[plane[-1]] if len(plane) == 2 and shape[plane[-1]] <= MAX_SIDE else _FOLDED_WIDTH
    return order, width, math.prod(shape[axis] for axis in colour)


def _roughness(samples: np.ndarray, axis: int) -> float:
    """The mean difference between neighbours along an axis, on a spread of lines."""
    spread = [slice(None, None, -(-length // _GLANCE_SIDE)) for length in samples.shape]
    spread[axis] = slice(None)
    steps = np.diff(samples[tuple(spread)].astype(np.int32), axis=axis)
    return int(np.abs(steps).sum(dtype=np.int64)) / steps.size


def _cut(pixels: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """[count, channels] as pictures of whole rows, and then what is left of a row."""
    most_rows = min(_PICTURE_PIXELS // width, MAX_SIDE)
    while len(pixels):
        width = min(width, len(pixels))
        rows = min(len(pixels) // width, most_rows)
        yield pixels[: rows * width].reshape(rows, width, -1)
        pixels = pixels[rows * width :]
