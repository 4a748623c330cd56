"""The JPEG coding's networks in floats (docs/jpeg-coding.md, sections 5 and 6)."""

from collections.abc import Mapping

import tensorflow as tf

from isthmus.models.jpeg.weights import GUESSES, POSITIONS, REACHES

LN_2 = 0.6931472


def _clip(x: tf.Tensor, low: float, high: float) -> tf.Tensor:
    """With a slight slope outside, by which an output can come back."""
    clipped = tf.clip_by_value(x, low, high)
    return clipped + 0.01 * (x - clipped - tf.stop_gradient(x - clipped))


def _coefficient_bits(outputs: tf.Tensor, guesses: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
    mean = tf.reduce_sum(outputs[:, :GUESSES] * tf.cast(guesses, tf.float32), 1) / 64
    sharpness = tf.exp(-LN_2 * _clip(2 * outputs[:, GUESSES], -6, 10))
    tail = _clip(outputs[:, GUESSES + 1] + 0.5, 4 / 256, 252 / 256)
    zero = _clip(outputs[:, GUESSES + 2] / 2 + 0.5, 0.02, 1.25)

    def below(value: tf.Tensor) -> tf.Tensor:
        edge = tf.where(value == 0, -zero, tf.where(value == 1, zero, tf.cast(value, tf.float32) - 0.5))
        place = (edge - mean) * sharpness
        return (1 - tail) * tf.sigmoid(place) + tail * tf.sigmoid(place * (85 / 256))

    # The floor leaves a far outlier with no pull.
    return -tf.math.log(below(answers + 1) - below(answers) + 1e-6) / LN_2


def bits(
    weights: Mapping[str, tf.Tensor], inputs: tf.Tensor, guesses: tf.Tensor, answers: tf.Tensor
) -> tf.Tensor:
    """What each example costs, as [network, example]. The last three arguments are its fields."""
    hidden = tf.nn.relu((tf.cast(inputs, tf.float32) / 256) @ weights["first"])
    outputs = tf.matmul(weights["last"], hidden, transpose_a=True, transpose_b=True)
    guesses, answers = tf.transpose(guesses, (0, 2, 1)), tf.cast(answers, tf.int32)
    logits = tf.nn.log_softmax(2 * LN_2 * tf.transpose(outputs[POSITIONS, :REACHES]))
    reaches = -tf.reduce_sum(logits * tf.one_hot(answers[POSITIONS], REACHES), 1) / LN_2
    coefficients = _coefficient_bits(outputs[:POSITIONS], guesses[:POSITIONS], answers[:POSITIONS])
    return tf.concat([coefficients, reaches[None]], 0)
