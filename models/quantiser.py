"""Trellis quantisation in training: the core's own search forwards, a smooth stand-in backwards."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from isthmus import _core
from isthmus.format.settings import kernel_set
from isthmus.models import heads, trellis
from isthmus.models.ops.precision import full_matmul
from isthmus.models.program import COST_BITS, COST_SYMBOLS, SCALE_CLASSES

MAGNITUDES = 320  # tabulated; four scales of the widest class
_KNOTS = np.arange(0, SCALE_CLASSES + 2, 3)
_KNOT_WEIGHTS = np.maximum(0, 1 - np.abs(np.arange(SCALE_CLASSES)[:, None] - _KNOTS) / 3).astype(np.float32)
_SCALES = heads.SMALLEST_SCALE * np.exp(np.arange(SCALE_CLASSES) / heads.CLASSES_PER_NAT)
_POINTS = np.maximum(0, 2 * np.arange(MAGNITUDES) - np.arange(2)[:, None])
_FREEDOM = 6.0
_BOX = 0.8  # width of the gradient's window around the zero/one threshold, in grid units


def starting_prior() -> np.ndarray:
    """Per knot: the log of the tails' freedom, then each quantiser's logit offsets for 0 and 1."""
    prior = np.zeros((len(_KNOTS), 5), np.float32)
    prior[:, 0] = math.log(_FREEDOM)
    prior[:, 3] = np.interp(_KNOTS, (14, 16, 19, 22), (1.5, 0, -1.5, -2.5))  # busy rows avoid the odd zero
    return prior.ravel()


def symbol_bits(prior: tf.Tensor) -> tf.Tensor:
    """[quantiser, class, magnitude]: a Student's t over the quantiser's points, sign included.

    It is smooth from class to class, which the scale's gradient needs. Export replaces it by an
    entropy bottleneck trained on the symbols that it led to.
    """
    shape = full_matmul(_KNOT_WEIGHTS, tf.reshape(prior, (-1, 5)))
    freedom = tf.exp(shape[:, :1])
    squares = np.square(_POINTS[:, None] / _SCALES[:, None]).astype(np.float32)
    logits = -(freedom + 1) / 2 * tf.math.log(1 + squares / freedom)
    logits += tf.pad(tf.stack([shape[:, 1:3], shape[:, 3:]]), [[0, 0], [0, 0], [0, MAGNITUDES - 2]])
    signs = np.log(np.minimum(np.arange(1, MAGNITUDES + 1), 2), dtype=np.float32)
    return (tf.reduce_logsumexp(logits + signs, -1, keepdims=True) - logits) / math.log(2)


def search_costs(bits: np.ndarray) -> np.ndarray:
    """The bits of `symbol_bits` as the squared error that they are worth to the trellis."""
    costs = bits[..., :COST_SYMBOLS] * (2**COST_BITS / heads.ERROR_WEIGHT)
    return np.rint(np.nan_to_num(costs)).clip(0, 65535).astype(np.uint16)


def _search(residuals: np.ndarray, classes: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = np.rint(np.nan_to_num(residuals).clip(-(2**20), 2**20) * 256).astype(np.int32)
    quantisers = np.empty(points.shape, np.uint8)
    row = points.shape[2] * points.shape[3]
    _core.quantise_rows(kernel_set(), points, classes, row, costs, heads.QUIET_CLASSES, quantisers)
    return points.astype(np.float32), quantisers


def _search_on_host(
    residuals: tf.Tensor, classes: tf.Tensor, costs: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    arguments = [residuals, tf.cast(classes, tf.uint8), costs]
    return tf.numpy_function(_search, arguments, [tf.float32, tf.uint8], stateful=False)


@tf.custom_gradient
def bound(x: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> tuple[tf.Tensor, object]:
    """Clips, but passes any gradient that leads back inside."""
    clipped = tf.minimum(tf.maximum(x, low), high)
    return clipped, lambda g: (g * tf.cast(g * (x - clipped) >= 0, g.dtype), None, None)


class _Coded(NamedTuple):
    points: tf.Tensor
    quantisers: tf.Tensor
    classes: tf.Tensor
    is_coded: tf.Tensor
    nudged_bits: tf.Tensor  # zero, but carries the rate's gradient to the residual


class Quantiser:
    """Quantises one batch's passes, then says what they cost.

    The core's search is the quicker on a CPU. With `in_graph`, nothing calls the host, so XLA can compile.
    """

    def __init__(self, prior: tf.Tensor, in_graph: bool = False) -> None:
        self._bits = symbol_bits(prior)
        fixed = tf.stop_gradient(self._bits)
        if in_graph:
            self._search, self._costs = trellis.search, fixed[..., :COST_SYMBOLS] / heads.ERROR_WEIGHT
        else:
            self._search = _search_on_host
            self._costs = tf.numpy_function(search_costs, [fixed], tf.uint16, stateful=False)
        self._first_bits = fixed[0, :, 1] - fixed[0, :, 0]
        self._coded: list[_Coded] = []

    def __call__(self, residuals: tf.Tensor, classes: tf.Tensor, busy: tf.Tensor | None = None) -> tf.Tensor:
        """Residuals in grid units, [batch, height, width, slots], to the points chosen for them.

        Cells where `busy` is 0 cost nothing, and leave the trellis as it was.
        """
        is_coded = tf.ones_like(classes) if busy is None else tf.broadcast_to(busy, classes.shape)
        residuals, classes = residuals * is_coded, bound(classes, 0.0, SCALE_CLASSES - 1.001) * is_coded
        fixed = tf.stop_gradient(residuals)
        nearest = tf.clip_by_value(tf.cast(classes + 0.5, tf.int32), 0, SCALE_CLASSES - 1)  # NaN too
        points, quantisers = self._search(fixed, nearest, self._costs)
        points = tf.stop_gradient(tf.ensure_shape(points, residuals.shape))
        point_slope, bits_slope = self._slopes(fixed, nearest)
        nudge = residuals - fixed
        coded = points, tf.cast(quantisers, tf.int32), classes, is_coded, bits_slope * nudge
        self._coded.append(_Coded(*(tf.reshape(x, (residuals.shape[0], -1)) for x in coded)))
        return points + point_slope * nudge

    def _slopes(self, residuals: tf.Tensor, classes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The slopes of the expected point and bits, averaged over the trellis's paths.

        A wide class follows its residual. A narrow one stays at zero up to a threshold and then jumps;
        spreading that jump over a box lets a band that has gone all zero come back.
        """
        size = tf.abs(residuals)
        follows = tf.gather(np.clip((_SCALES - 0.55) / 0.5, 0, 1).astype(np.float32), classes)
        first_bits = tf.gather(self._first_bits, classes)
        beyond = size - (1 + first_bits / (4 * heads.ERROR_WEIGHT))
        jump = (1 - follows) * tf.cast(tf.abs(beyond) < _BOX / 2, tf.float32) / _BOX
        smooth = tf.maximum(follows, tf.cast(beyond > _BOX / 2, tf.float32))
        spread = tf.gather((_FREEDOM * _SCALES**2).astype(np.float32), classes)
        tail = (_FREEDOM + 1) / math.log(2) * residuals / (spread + size * size)
        return smooth + 2 * jump, smooth * tail + jump * first_bits * tf.sign(residuals)

    def bits(self) -> tf.Tensor:
        """The bits of each picture, interpolated between classes."""
        coded = _Coded(*(tf.concat(parts, 1) for parts in zip(*self._coded, strict=True)))
        below = tf.clip_by_value(tf.cast(coded.classes, tf.int32), 0, SCALE_CLASSES - 2)
        magnitudes = tf.minimum(tf.cast(tf.abs(coded.points) * 0.5 + 0.5, tf.int32), MAGNITUDES - 1)
        index = (coded.quantisers * SCALE_CLASSES + below) * MAGNITUDES + magnitudes
        table = tf.reshape(self._bits, [-1])
        low, high = tf.gather(table, index), tf.gather(table, index + MAGNITUDES)
        bits = low + (high - low) * (coded.classes - tf.cast(below, tf.float32)) + coded.nudged_bits
        return tf.reduce_sum(bits * coded.is_coded, 1)
