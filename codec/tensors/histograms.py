"""The histogram of unequal bins that describes some grid indices in the fewest bits."""

import math
from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# What a bin must save on the sample. Chance alone saves 0.7 bits on average, and costs as much on new values.
BITS_A_BIN = 2.5
_MAX_BINS = 1 << 13  # Each takes at least one of a table's 2^16 counts.
_EMPTY_BIN_WEIGHT = 0.25


class Histogram(NamedTuple):
    origin: int
    bins: list[tuple[int, int]]
    """In order: log2 of the width, and how many samples fell there."""
    bits_a_value: float
    """On the sample, with a charge for what was learned from it."""

    def masses(self) -> NDArray[np.float64]:
        """Of each bin, and last of the escape."""
        # The escape counts as seen once: of n + 1 values, the last is the highest or lowest about that often.
        weights = np.array([count or _EMPTY_BIN_WEIGHT for _, count in self.bins] + [1])
        return weights / weights.sum()

    def cost(self, indices: NDArray[np.int64]) -> float:
        """About how many bits `indices` take."""
        bits = [bits for bits, _ in self.bins]
        edges = np.array(
            [min(edge, 2**63 - 1) for edge in accumulate([self.origin, *(1 << b for b in bits)])]
        )
        places = np.searchsorted(edges, indices, "right") - 1  # -1, like len(bits), finds the escape
        distances = np.abs(np.clip(indices, edges[0], edges[-1]) - indices.astype(np.float64))
        costs = np.array([*bits, 0]) - np.log2(self.masses())
        return float(costs[places].sum() + 2 * np.log2(1 + distances).sum())


def fit_histogram(indices: NDArray[np.int64], charge: float = BITS_A_BIN) -> Histogram:
    """The best of all ways to halve the range again and again.

    Bins come out narrow at spikes and wide in tails, and wider everywhere when samples are few.
    """
    indices = np.sort(indices)
    ordered, total = indices.data, len(indices)
    # Halving a bin with under 1/128 of the distinct values takes long, and gains almost nothing.
    fewest = max(3, int(np.count_nonzero(indices[1:] != indices[:-1])) // 128)

    def best(start: int, bits: int, first: int, end: int) -> tuple[float, list[tuple[int, int]]]:
        count = end - first
        if start > ordered[-1]:
            return 0, []
        cost = charge + (count * (bits + math.log2(total / count)) if count else 0)
        if bits == 64 or (bits and count > fewest):
            centre = start + (1 << bits - 1)
            middle = bisect_left(ordered, centre, first, end)
            low_cost, low = best(start, bits - 1, first, middle)
            high_cost, high = best(centre, bits - 1, middle, end)
            if bits == 64 or low_cost + high_cost < cost:
                return low_cost + high_cost, low + high
        return cost, [(bits, count)]

    cost, bins = best(ordered[0], (ordered[-1] - ordered[0]).bit_length(), 0, total)
    if len(bins) > _MAX_BINS:
        return fit_histogram(indices, 4 * charge)
    return Histogram(ordered[0], bins, cost / total)
