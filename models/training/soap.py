"""SOAP in the graph: Adam, run in the eigenbases of each kernel's gradient covariances.

All weights lie in one vector, sorted by shape, so that each shape takes one set of batched ops.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

MOMENTUM, SECOND_MOMENT, COVARIANCE = 0.9, 0.99, 0.97
LARGEST_BASIS = 330  # above it, taps and channels get a basis each: the eigenvectors would cost too much
REFRESH_STEPS = 32
WARM_UP_STEPS = 40


def _axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes that get a basis. A vector has none, and gets plain Adam."""
    if len(shape) == 1:
        return ()
    taps, inputs, outputs = shape[0] * shape[1], shape[2], shape[3]
    return (taps * inputs, outputs) if taps * inputs <= LARGEST_BASIS else (taps, inputs, outputs)


class Layout:
    """Where each named weight lies in the vector."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        order = sorted(weights, key=lambda name: (_axes(weights[name].shape), name))
        self.shapes = {name: weights[name].shape for name in order}

    def flatten(self, weights: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.concatenate([weights[name].ravel() for name in self.shapes]).astype(np.float32)

    def split(self, vector: tf.Tensor) -> dict[str, tf.Tensor]:
        parts = tf.split(vector, [math.prod(shape) for shape in self.shapes.values()])
        return {
            name: tf.reshape(part, self.shapes[name]) for name, part in zip(self.shapes, parts, strict=True)
        }


class _Group:
    """The bases of all the kernels of one shape."""

    def __init__(self, axes: tuple[int, ...], size: int) -> None:
        self.size, self.count = size, size // math.prod(axes)
        self.covariances = [tf.Variable(tf.zeros((self.count, n, n))) for n in axes]
        self.bases = [tf.Variable(tf.eye(n, batch_shape=[self.count])) for n in axes]

    def observe(self, x: tf.Tensor) -> None:
        for covariance in self.covariances:
            x = tf.reshape(x, (self.count, covariance.shape[1], -1))
            covariance.assign(COVARIANCE * covariance + tf.matmul(x, x, transpose_b=True))
            x = tf.transpose(x, (0, 2, 1))

    def refresh(self) -> None:
        for covariance, basis in zip(self.covariances, self.bases, strict=True):
            scaled = covariance / (tf.linalg.trace(covariance)[:, None, None] + 1e-30)
            vectors = tf.linalg.eigh(scaled + 1e-7 * tf.eye(basis.shape[1]))[1]
            basis.assign(tf.where(tf.reduce_all(tf.math.is_finite(vectors)), vectors, basis))

    def rotate(self, x: tf.Tensor, back: bool) -> tf.Tensor:
        # Each product moves the leading axis to the end, so a full round restores their order.
        for basis in self.bases:
            x = tf.reshape(x, (self.count, basis.shape[1], -1))
            x = tf.matmul(x, basis, transpose_a=True, transpose_b=back)
        return tf.reshape(x, [-1])


class Soap:
    def __init__(self, layout: Layout) -> None:
        self._groups = [
            _Group(axes, sum(map(math.prod, shapes)))
            for axes, shapes in itertools.groupby(layout.shapes.values(), _axes)
        ]
        self._sizes = [group.size for group in self._groups]
        self._count = tf.Variable(0)
        self._mean, self._square = (tf.Variable(tf.zeros(sum(self._sizes))) for _ in range(2))

    @property
    def variables(self) -> list[tf.Variable]:
        per_group = [v for group in self._groups for v in (*group.covariances, *group.bases)]
        return [self._count, self._mean, self._square, *per_group]

    def _rotate(self, vector: tf.Tensor, back: bool = False) -> tf.Tensor:
        parts = zip(self._groups, tf.split(vector, self._sizes), strict=True)
        return tf.concat([group.rotate(part, back) for group, part in parts], 0)

    def _refresh(self) -> None:
        for group in self._groups:
            group.refresh()

    def direction(self, gradient: tf.Tensor) -> tf.Tensor:
        """Updates the state; the result, times the learning rate, is to be subtracted."""
        count = self._count.assign_add(1)
        for group, part in zip(self._groups, tf.split(gradient, self._sizes), strict=True):
            group.observe(part)
        is_due = (count % REFRESH_STEPS == 0) | (count & (count - 1) == 0)  # powers of two, early on
        tf.cond(is_due, self._refresh, lambda: None)

        mean = self._mean.assign_add((1 - MOMENTUM) * (gradient - self._mean))
        square = self._square.assign_add((1 - SECOND_MOMENT) * (self._rotate(gradient) ** 2 - self._square))
        age = tf.cast(count, tf.float32)
        spread = (tf.sqrt(square / (1 - SECOND_MOMENT**age)) + 1e-10) * (1 - MOMENTUM**age)
        direction = self._rotate(tf.clip_by_value(self._rotate(mean) / spread, -1.5, 1.5), back=True)
        return direction * tf.minimum(age / WARM_UP_STEPS, 1)
