"""A model's colour space at one step, as the core's integer factors (docs/picture-coding.md, section 2)."""

from __future__ import annotations

import numpy as np

AXIS_BITS = 16
_TO_SAMPLE_BITS = 12


def _determinant_and_cofactors(rows: np.ndarray) -> tuple[int, list[list[int]]]:
    a, b, c = rows.tolist()
    cofactors = [
        [p[i - 2] * q[i - 1] - p[i - 1] * q[i - 2] for i in range(3)] for p, q in ((b, c), (c, a), (a, b))
    ]
    return sum(x * y for x, y in zip(a, cofactors[0], strict=True)), cofactors


def are_usable(axes: np.ndarray) -> bool:
    """The first must be grey; and both directions' factors small enough for the core's 32-bit products."""
    determinant, cofactors = _determinant_and_cofactors(axes)
    inverse_fits = all(0 < sum(map(abs, row)) << AXIS_BITS <= 3 * abs(determinant) for row in cofactors)
    return (
        inverse_fits
        and len(set(axes[0])) == 1
        and all(abs(x) < 1 << AXIS_BITS for x in axes.ravel().tolist())
    )


def to_pixel_factors(axes: np.ndarray, step: int) -> np.ndarray:
    """int32 [plane, red green blue]."""
    return ((256 + (step & 255)) * axes + (1 << 10)) >> 11


def to_sample_factors(axes: np.ndarray, step: int) -> np.ndarray:
    """The inverse of the rounded factors, so that their rounding error cancels."""
    determinant, cofactors = _determinant_and_cofactors(to_pixel_factors(axes, step))
    one = 1 << (22 - (step >> 8) + _TO_SAMPLE_BITS)
    return np.array([[(2 * one * x // determinant + 1) // 2 for x in row] for row in cofactors], np.int32)
