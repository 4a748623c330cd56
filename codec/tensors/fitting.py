"""Tables from sample values: which samples each channel's histogram is made from."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isthmus.tensors.grid import nearest, to_indices
from isthmus.tensors.histograms import BITS_A_BIN, Histogram, fit_histogram
from isthmus.tensors.tables import Binning, TableSet, quantize_masses

_PRECISION = 16
_FEWEST_ROWS = 8  # for a channel to have a table of its own
_MAX_TABLES = 1 << 16
_SHAPE_POINTS = 2048  # A channel with more rows than this knows its own shape better.
_SHAPE_CHANNELS = 512
_FOLDS = 8
_OWN_RANGE_BITS = 10  # A histogram flatters its own values by about this, since they also set its range.
_BOUND = 1e150  # The product or quotient of two such numbers is finite.
# The sample that is drawn from a large array.
_SAMPLE_ROWS = 1 << 14
_SAMPLE_VALUES = 1 << 22


def fit_tables(values: NDArray[Any], step: float) -> TableSet:
    """A table for each channel of the last axis, or one for them all if that does as well."""
    channel_shape = values.shape[-1:] if values.ndim > 1 else ()
    channels = math.prod(channel_shape)
    rows = _sample(values.reshape(-1, channels), max(_SAMPLE_ROWS, _SAMPLE_VALUES // channels))
    histograms = [fit_histogram(to_indices(_sample(rows.ravel(), _SAMPLE_VALUES), step))]
    if len(rows) >= _FEWEST_ROWS and 1 < channels <= _MAX_TABLES:
        separate = list(_channel_histograms(rows, step))
        if sum(histogram.bits_a_value for histogram in separate) < channels * histograms[0].bits_a_value:
            histograms = separate
    return TableSet(
        cdfs=np.concatenate([quantize_masses(histogram.masses(), _PRECISION) for histogram in histograms]),
        fields=np.array([[len(histogram.bins) + 1, 0, _PRECISION, 1] for histogram in histograms], np.int32),
        shifts=np.zeros(len(histograms), np.float32),
        channel_shape=channel_shape,
        has_checksum=True,
        binning=Binning(
            step=step,
            origins=np.array([histogram.origin for histogram in histograms], np.int64),
            bits=np.array([bits for histogram in histograms for bits, _ in histogram.bins], np.uint8),
        ),
    )


def _sample(rows: NDArray[Any], most: int) -> NDArray[Any]:
    if len(rows) <= most:
        return rows
    # One at random from each stretch, since every nth row could fall in with a period of the data.
    edges = np.arange(most + 1) * len(rows) // most
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def _channel_histograms(rows: NDArray[Any], step: float) -> Iterator[Histogram]:
    """Each from the channel's own values, or from the shape of all channels at its centre and spread."""
    count, channels = rows.shape
    shape = _common_shape(_sample(rows.T, _SHAPE_CHANNELS).T) if count < _SHAPE_POINTS else np.empty(0)
    for column in rows.T:
        indices = to_indices(np.ascontiguousarray(column), step)
        best = fit_histogram(indices)
        if len(shape):
            centre, spread = _centres_and_spreads(_bounded(column))
            borrowed = fit_histogram(to_indices(nearest(centre + spread * shape, rows.dtype), step))
            # It pays for its centre, its spread and its share of the shape.
            bits = borrowed.cost(indices) + (2 + len(borrowed.bins) / channels) * BITS_A_BIN
            if bits < best.bits_a_value * count + _OWN_RANGE_BITS:
                best = borrowed._replace(bits_a_value=bits / count)
        yield best


def _common_shape(rows: NDArray[Any]) -> NDArray[np.float64]:
    """Evenly spaced quantiles of all the values, in spreads from their own channel's centre."""
    values, scores = _bounded(rows), []
    for fold in range(_FOLDS):
        # Against the other rows, so that the shape allows for errors in the centres and spreads.
        centres, spreads = _centres_and_spreads(np.delete(values, np.s_[fold::_FOLDS], axis=0))
        varies = spreads > 1 / _BOUND
        scores.append(((values[fold::_FOLDS] - centres)[:, varies] / spreads[varies]).ravel())
    pooled = np.sort(_bounded(np.concatenate(scores)))
    points = min(len(pooled), _SHAPE_POINTS)
    return pooled[(2 * np.arange(points) + 1) * len(pooled) // (2 * points)]


def _centres_and_spreads(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and the mean deviation, with the outer twentieths drawn in, or heavy tails would set them."""
    tamed = np.clip(values, *np.quantile(values, [0.05, 0.95], axis=0))
    centres = tamed.mean(axis=0)
    return centres, np.abs(tamed - centres).mean(axis=0)


def _bounded(values: NDArray[Any]) -> NDArray[np.float64]:
    return np.clip(values.astype(np.float64), -_BOUND, _BOUND)
