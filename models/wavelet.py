"""The core's CDF 9/7 wavelet in floating point, as matrix products."""

from __future__ import annotations

import functools

import numpy as np
import tensorflow as tf

from isthmus.models.ops.precision import full_matmul

# The core's integer constants, so that both compute the same transform.
LIFTS = np.array([-25987, -868, 14466, 7266]) / 16384
BAND_GAIN = np.sqrt(21653 / 16384)

# Two space_to_depth steps give 12 * phase + 3 * band + colour; cells are ordered by band first.
_TO_CELL = np.eye(48, dtype=np.float32)[np.arange(48).reshape(4, 4, 3).transpose(1, 0, 2).ravel()]


def project(x: tf.Tensor, matrix: tf.Tensor | np.ndarray, *, is_learned: bool = False) -> tf.Tensor:
    """Multiplies the last axis by a matrix. A layer's activations are small, and can bear TF32."""
    flat = (tf.matmul if is_learned else full_matmul)(tf.reshape(x, (-1, x.shape[-1])), matrix)
    return tf.reshape(flat, (*x.shape[:-1], matrix.shape[-1]))


@functools.cache
def _matrix(length: int, inverse: bool) -> np.ndarray:
    rows = np.eye(length)
    for index, lift in enumerate(LIFTS):
        changed = np.arange(1 - index % 2, length, 2)
        after = np.where(changed + 1 < length, changed + 1, length - 2)
        rows[changed] += lift * (rows[np.abs(changed - 1)] + rows[after])
    rows[0::2] *= BAND_GAIN
    rows[1::2] /= BAND_GAIN
    matrix = np.linalg.inv(rows) if inverse else rows
    return np.where(np.abs(matrix) < 1e-9, 0, matrix).astype(np.float32)  # denormals are slow


def _transform(picture: tf.Tensor, inverse: bool) -> tf.Tensor:
    batch, height, width, _ = picture.shape
    columns = full_matmul(_matrix(height, inverse), tf.reshape(picture, (batch, height, -1)))
    planes = tf.transpose(tf.reshape(columns, picture.shape), (0, 1, 3, 2))
    return tf.transpose(project(planes, _matrix(width, inverse).T), (0, 1, 3, 2))


def to_cells(picture: tf.Tensor) -> tf.Tensor:
    """[batch, 4h, 4w, 3] to [batch, h, w, 48]."""
    bands = tf.nn.space_to_depth(_transform(picture, inverse=False), 2)
    return project(tf.nn.space_to_depth(bands, 2), _TO_CELL)


def from_cells(cells: tf.Tensor) -> tf.Tensor:
    bands = tf.nn.depth_to_space(project(cells, _TO_CELL), 2)
    return _transform(tf.nn.depth_to_space(bands, 2), inverse=True)
