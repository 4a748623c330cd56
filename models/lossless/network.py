"""The lossless coding's networks in floats (docs/lossless-coding.md, sections 5 and 6)."""

from collections.abc import Mapping

import tensorflow as tf

from isthmus.models.lossless.weights import COMPONENTS

LN_2 = 0.6931472
FLATTEST, SHARPEST = -4.0, 6.0


def bits(
    weights: Mapping[str, tf.Tensor], inputs: tf.Tensor, edges: tf.Tensor, spreads: tf.Tensor
) -> tf.Tensor:
    """What each sample costs, as [plane, sample]. The last three arguments are the fields of its example."""
    inputs = tf.cast(inputs, tf.float32) / 256
    hidden = tf.nn.relu(tf.nn.relu(inputs @ weights["first"]) @ weights["second"])
    outputs = tf.matmul(weights["last"], tf.concat([inputs, hidden], 2), transpose_a=True, transpose_b=True)
    shares, means, sharpness = tf.split(outputs, [COMPONENTS] * 3, 1)
    edges = tf.cast(edges, tf.float32) / tf.cast(16 * tf.maximum(spreads, 1), tf.float32)[..., None]
    slopes = tf.exp(LN_2 * tf.clip_by_value(sharpness, FLATTEST, SHARPEST))
    low, high = (tf.sigmoid((edges[:, None, :, side] - means) * slopes) for side in range(2))
    shares = tf.exp(LN_2 * (shares - tf.stop_gradient(tf.reduce_max(shares, 1, keepdims=True))))
    # The floor is about what an escape costs, and leaves a far outlier with no pull.
    return -tf.math.log(tf.reduce_sum(shares * (high - low), 1) / tf.reduce_sum(shares, 1) + 2e-7) / LN_2
