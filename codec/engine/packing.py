"""Kernels in the order that the core reads them (core/kernels.h)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

TILE = 16


def whole_tiles(channels: int) -> int:
    return -(-channels // TILE) * TILE


def padded(kernel: np.ndarray, phases: int, stride: int) -> np.ndarray:
    """With whole pairs of inputs, and `stride` outputs in each of an upsampling's phases."""
    size, _, inputs, outputs = kernel.shape
    result = np.zeros((size, size, inputs + inputs % 2, phases, stride), np.int16)
    result[:, :, :inputs, :, : outputs // phases] = kernel.reshape(size, size, inputs, phases, -1)
    return result.reshape(size, size, -1, phases * stride)


def direct(kernels: Sequence[np.ndarray]) -> np.ndarray:
    """[tiles, pairs, TILE, 2]."""
    pairs = np.concatenate([kernel.reshape(-1, 2, kernel.shape[-1] // TILE, TILE) for kernel in kernels])
    return np.ascontiguousarray(pairs.transpose(2, 0, 3, 1), np.int16)


def paired(kernels: Sequence[np.ndarray]) -> np.ndarray | None:
    """For two cells at once (core/convolve_avx2.c). None if that would save nothing, or not be exact."""
    wide = [kernel for kernel in kernels if len(kernel) == 3]
    pointwise = [kernel for kernel in kernels if len(kernel) == 1]
    outers = [(kernel[:, 0].astype(np.int32) + kernel[:, 2], kernel[:, 1]) for kernel in wide]
    doubled = [outer + middle for outer, middle in outers] + [outer - middle for outer, middle in outers]
    if not wide or any((x & 1).any() or np.abs(x).max() >= 1 << 16 for x in doubled):
        return None
    left, right = ([kernel[:, column] for kernel in wide] + pointwise for column in (0, 2))
    return direct([*(x >> 1 for x in doubled), *left, *right])
