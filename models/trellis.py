"""The core's trellis search as scans in the graph, for devices on which a call to the host is dear."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from isthmus.models import heads
from isthmus.models.program import COST_SYMBOLS, SCALE_CLASSES

# A state's top bit is the quantiser that led to it, and each parity leads there from one state.
_STATES = np.arange(64)
_QUANTISERS = _STATES >> 5
_SOURCES = np.stack([(_STATES ^ 33 * _QUANTISERS ^ 10 * parity) << 1 | _QUANTISERS for parity in (0, 1)], -1)
_BRANCHES = 2 * _QUANTISERS[:, None] + np.arange(2)


def _candidates(sizes: tf.Tensor, classes: tf.Tensor, costs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The best point of each quantiser and parity, and its cost, along a new last axis."""
    quantisers, parities = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.float32)
    sizes, tables = sizes[..., None], classes[..., None] + SCALE_CLASSES * quantisers.astype(np.int32)

    def priced(magnitudes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        points = tf.nn.relu(2 * magnitudes - quantisers)
        index = tables * COST_SYMBOLS + tf.cast(tf.minimum(magnitudes, COST_SYMBOLS - 1), tf.int32)
        return points, tf.square(sizes - points) + tf.gather(tf.reshape(costs, [-1]), index)

    below = tf.floor((sizes + quantisers) / 2)
    (points, prices), (_, of_zero) = priced(below + (below + parities) % 2), priced(0 * below)
    is_zero = (below == 1) & (parities == 0) & (of_zero < prices)
    return tf.where(is_zero, 0.0, points), tf.where(is_zero, of_zero, prices)


def _cheapest_branches(prices: tf.Tensor, is_loud: tf.Tensor) -> tf.Tensor:
    """[position, row, 4] and [position, row] to the index, on that last axis, that the best path takes."""

    def advance(
        earlier: tuple[tf.Tensor, tf.Tensor], now: tuple[tf.Tensor, tf.Tensor]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        ways = tf.gather(earlier[0], _SOURCES, axis=1) + tf.gather(now[0], _BRANCHES, axis=1)
        totals = tf.where(now[1][:, None], tf.reduce_min(ways, -1), earlier[0])
        return totals, tf.cast(ways[..., 1] < ways[..., 0], tf.int32)

    def retreat(
        later: tuple[tf.Tensor, tf.Tensor], now: tuple[tf.Tensor, tf.Tensor]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        way = 2 * later[0] + tf.gather(now[0], later[0], batch_dims=1)
        source, branch = (tf.gather(table.ravel().astype(np.int32), way) for table in (_SOURCES, _BRANCHES))
        return tf.where(now[1], source, later[0]), branch

    start = np.tile(np.where(_STATES, 1e9, 0).astype(np.float32), (prices.shape[1], 1))
    excess = prices - tf.reduce_min(prices, -1, keepdims=True)
    totals, parities = tf.scan(advance, (excess, is_loud), (start, np.zeros(start.shape, np.int32)))
    last = tf.argmin(totals[-1], -1, tf.int32)
    return tf.scan(retreat, (parities, is_loud), (last, last), reverse=True)[1]


def search(residuals: tf.Tensor, classes: tf.Tensor, costs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Residuals in grid units, [batch, height, width, slots], to their points and quantisers.

    `costs` is [quantiser, class, magnitude], in squared grid units.
    """
    shape = residuals.shape
    residuals, classes = (
        tf.transpose(tf.reshape(x, (shape[0] * shape[1], -1))) for x in (residuals, classes)
    )
    sizes = tf.where(tf.math.is_finite(residuals), tf.abs(residuals), 0.0)
    points, prices = _candidates(sizes, classes, costs)
    is_loud = classes >= heads.QUIET_CLASSES
    when_quiet = tf.cast((prices[..., 1] < prices[..., 0]) & (sizes > 1), tf.int32)
    branches = tf.where(is_loud, _cheapest_branches(prices, is_loud), when_quiet)
    chosen = tf.sign(residuals) * tf.reduce_sum(points * tf.one_hot(branches, 4), -1)
    return tf.reshape(tf.transpose(chosen), shape), tf.reshape(tf.transpose(branches // 2), shape)
