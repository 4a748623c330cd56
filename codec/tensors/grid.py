"""Values to int64 grid indices and back (docs/tensors.md, packed format 3)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_indices(values: NDArray[Any], step: float) -> NDArray[np.int64]:
    """Every finite value has an index, whatever the step."""
    if values.dtype.kind != "f":
        wide = values.astype(_widest(values.dtype))
        spacing = wide.dtype.type(_integer_spacing(step))
        quotient, remainder = np.divmod(wide, spacing)
        rest = spacing - remainder
        return (quotient + ((remainder > rest) | (remainder == rest) & (quotient % 2 == 1))).view(np.int64)
    exact_from, first_index = _exact_range(values.dtype, step)
    ordinals = np.abs(values).view(f"i{values.itemsize}")
    exact = ordinals >= exact_from
    indices = np.rint(np.where(exact, 0, values).astype(np.float64) / step).astype(np.int64)
    magnitudes = ordinals[exact].astype(np.int64) + (first_index - exact_from)
    indices[exact] = np.where(values[exact] < 0, -magnitudes, magnitudes)
    return indices


def from_indices(indices: NDArray[np.int64], dtype: np.dtype[Any], step: float) -> NDArray[Any]:
    if dtype.kind != "f":
        wide, spacing, limits = indices.view(_widest(dtype)), _integer_spacing(step), np.iinfo(dtype)
        values = (wide * wide.dtype.type(spacing)).astype(dtype)
        values[wide > wide.dtype.type(limits.max // spacing)] = limits.max
        values[wide < wide.dtype.type(-(-limits.min // spacing))] = limits.min
        return values
    exact_from, first_index = _exact_range(dtype, step)
    with np.errstate(over="ignore"):
        values = nearest(indices * step, dtype)
    exact = np.abs(indices) >= first_index
    magnitudes = (
        (np.abs(indices[exact]) - (first_index - exact_from)).astype(f"i{dtype.itemsize}").view(dtype)
    )
    values[exact] = np.where(indices[exact] < 0, -magnitudes, magnitudes)
    return values


def nearest(values: NDArray[np.floating[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest finite values of `dtype`. Integers stop at 2^53, up to which float64 holds them all."""
    values = values.astype(np.float64, copy=False)
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return np.clip(values, -largest, largest).astype(dtype)
    limits = np.iinfo(dtype)
    return np.clip(np.rint(values), max(limits.min, -(2**53)), min(limits.max, 2**53)).astype(dtype)


def _widest(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"{dtype.kind}8")


def _integer_spacing(step: float) -> int:
    # For a fractional step, the number of integers that lie within half a step of an integer.
    return min(int(step) if step.is_integer() else int(step / 2) * 2 + 1, 2**63 - 1)


def _exact_range(dtype: np.dtype[Any], step: float) -> tuple[int, int]:
    """The bit pattern, and the index, from which neighbouring floats are over half a step apart.

    No grid is coarser there than the floats themselves, so indices count them and values are exact.
    """
    limits = np.finfo(dtype)
    exponent = math.frexp(step)[1] - 1 + limits.nmant
    if exponent <= limits.minexp:
        return 0, 0
    if exponent >= limits.maxexp:
        return (limits.maxexp - limits.minexp + 1) << limits.nmant, 2**62  # infinity, which never occurs
    return (exponent - limits.minexp + 1) << limits.nmant, round(2.0**exponent / step) + 1
