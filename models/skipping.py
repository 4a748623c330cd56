"""Which blocks the encoder skips at the finest level: the twin of the core's photo/blocks.c."""

from __future__ import annotations

import tensorflow as tf

from isthmus.models.program import BLOCK_CELLS, COARSEST_SKIPPING_STEP, SKIP_BELOW, UNNOTICED_DETAIL


def busy_cells(details: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
    """[batch, height, width, 1]: 1 in the blocks that are coded. `step` is in pixel values."""
    sizes = tf.abs(tf.stop_gradient(details)) * tf.maximum(step / COARSEST_SKIPPING_STEP, 1)
    excess = tf.nn.relu(sizes - UNNOTICED_DETAIL)
    energy = tf.reduce_sum(tf.square(excess), -1, keepdims=True)
    blocks = tf.nn.avg_pool2d(energy, BLOCK_CELLS, BLOCK_CELLS, "VALID") * BLOCK_CELLS**2
    return enlarged(tf.cast(blocks >= SKIP_BELOW, tf.float32), BLOCK_CELLS)


def enlarged(mask: tf.Tensor, factor: int) -> tf.Tensor:
    return tf.nn.depth_to_space(tf.tile(mask, (1, 1, 1, factor * factor)), factor)
