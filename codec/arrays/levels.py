"""Integers as the levels of a picture, which count up from 0 (docs/arrays.md, "Levels").

Under a bound, values are rounded here and the picture is exact. The picture codings have a bound of their
own, but theirs cannot spare a fill value, and its errors would add up each time that Zarr reads a chunk
to rewrite a part of it. A fixed grid leaves a rounded value in its bin.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from isthmus.errors import OptionError
from isthmus.format.limits import MAX_ERROR

MOST_LEVELS = 1 << 16


def checked_bound(max_error: object) -> int:
    if max_error is None:
        return 0
    if not _is_whole(max_error, 0, MAX_ERROR):
        raise OptionError(f"max_error must be a whole number from 0 to {MAX_ERROR}, not {max_error!r}")
    return int(max_error)  # type: ignore[call-overload]


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most


@dataclass(frozen=True)
class Levels:
    dtype: np.dtype[Any]
    lowest: int
    highest: int
    fill: int  # has a bin to itself
    bound: int  # every other bin holds 2 * bound + 1 values

    @classmethod
    def of(cls, array: np.ndarray, bound: int, fill: object) -> Self | None:
        """None if the array is not one for pictures."""
        if array.dtype.kind not in "iu" or not array.size:
            return None
        limits = np.iinfo(array.dtype)
        if bound and not _is_whole(fill, limits.min, limits.max):
            raise OptionError(f"fill_value must be a whole number that {limits.dtype} holds, not {fill!r}")
        lowest, highest = int(array.min()), int(array.max())
        if highest - lowest >= MOST_LEVELS:
            return None
        return cls(array.dtype, lowest, highest, int(fill) if bound else 0, bound)  # type: ignore[call-overload]

    @property
    def top(self) -> int:
        return int(self._bins[-1] - self._bins[0])

    def of_values(self, values: np.ndarray) -> np.ndarray:
        """As uint16."""
        # The differences fit 16 bits, so the low 16 bits of each side are enough, and may wrap.
        offsets = values.astype(np.uint16, order="C")
        offsets -= np.uint16(self.lowest % MOST_LEVELS)
        return (self._bins - self._bins[0]).astype(np.uint16)[offsets] if self.bound else offsets

    def values(self) -> np.ndarray:
        """What each level stands for."""
        bins = np.arange(self._bins[0], self._bins[-1] + 1)
        middles = self._near_fill + bins * self._step - np.sign(bins) * self.bound
        offsets = middles.clip(0, self.highest - self.lowest).astype(np.uint64)
        return (offsets + np.uint64(self.lowest % 2**64)).astype(self.dtype)

    @property
    def _step(self) -> int:
        return 2 * self.bound + 1

    @property
    def _near_fill(self) -> int:
        """`fill - lowest`. If it is outside the range it comes nearer by whole bins, so that it is small."""
        if self.fill < self.lowest:
            return -1 - (self.lowest - self.fill - 1) % self._step
        if self.fill > self.highest:
            return self.highest - self.lowest + 1 + (self.fill - self.highest - 1) % self._step
        return self.fill - self.lowest

    @cached_property
    def _bins(self) -> np.ndarray:
        """For each value from the lowest to the highest."""
        distances = np.arange(self.highest - self.lowest + 1) - self._near_fill
        return np.sign(distances) * ((np.abs(distances) + self._step - 1) // self._step)
