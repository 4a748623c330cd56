"""What keeps every value within half a step in its own type (docs/tensors.md, packed format 5).

A grid point is seldom a float16 or a float32. Rounding it to one can take it too far from a value at
the edge of its cell, and the next float is then near enough.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isthmus import _range_coder
from isthmus.errors import DamagedFileError

_KEEP, _UP, _DOWN, _REPLACE = range(4)
_TOTAL = 1 << 16
_HEADER = struct.Struct("<3HI")  # the counts of all but _KEEP, and the stream's length


def find(values: NDArray[Any], restored: NDArray[Any], step: float) -> bytes:
    """Empty if `restored` is near enough to `values` as it is. Both are flat and of one type."""
    wrong = np.flatnonzero(_too_far(values, restored, step))
    if not len(wrong):
        return b""
    actions = np.zeros(len(values), np.int32)
    actions[wrong] = _REPLACE
    if values.dtype.kind == "f":
        wanted, found = values[wrong], restored[wrong]
        mended = ~_too_far(wanted, np.nextafter(found, wanted), step)
        actions[wrong[mended]] = np.where(wanted > found, _UP, _DOWN)[mended]
    counts = np.maximum(np.bincount(actions, minlength=4)[1:] * (_TOTAL - 4) // len(values), 1).tolist()
    stream = _range_coder.encode(_table(counts), actions, None)
    replacements = values[actions == _REPLACE].astype(values.dtype.newbyteorder("<"))
    return _HEADER.pack(*counts, len(stream)) + stream + replacements.tobytes()


def apply(restored: NDArray[Any], data: memoryview) -> None:
    if not data:
        return
    actions = np.empty(len(restored), np.int32)
    try:
        *counts, length = _HEADER.unpack_from(data)
        data = data[_HEADER.size :]
        ended_well = _range_coder.decode(_table(counts), data[:length], actions, None)
        replacements = np.frombuffer(data[length:], restored.dtype.newbyteorder("<"))
    except (struct.error, ValueError):
        ended_well = False
    if not ended_well or len(replacements) != np.count_nonzero(actions == _REPLACE):
        raise DamagedFileError("the data is damaged: its corrections are malformed")
    restored[actions == _REPLACE] = replacements
    if restored.dtype.kind == "f":
        largest = np.finfo(restored.dtype).max
        for action, towards in ((_UP, largest), (_DOWN, -largest)):
            restored[actions == action] = np.nextafter(restored[actions == action], towards)


def _too_far(values: NDArray[Any], restored: NDArray[Any], step: float) -> NDArray[np.bool_]:
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return 2 * np.abs(values.astype(np.float64) - restored) > step
    distances = (np.maximum(values, restored) - np.minimum(values, restored)).view(f"u{values.itemsize}")
    return distances > np.uint64(min(int(step / 2), 2**64 - 1))


def _table(counts: list[int]) -> "_range_coder._Tables":
    cdf = np.cumsum([0, _TOTAL - sum(counts), *counts]).astype(np.int32)
    return _range_coder.prepare(cdf, np.array([[4, 0, 16, 0]], np.int32))
