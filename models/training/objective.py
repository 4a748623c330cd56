"""What training minimises: bits plus the tune's measure of distortion."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from ssimulacra2 import ssimulacra2 as metric

from isthmus.models.ops.precision import full_matmul
from isthmus.models.quantiser import bound
from isthmus.models.texture.features import Features, directions

SQUARED_ERROR_BITS = 27.0  # bits a pixel for one squared step of error in each of three colours
STEP_EMPHASIS = 0.7  # small files have few bits, and would otherwise count for little
FULLY_PERCEPTUAL_STEP = 7.0  # towards near-lossless, squared error takes over


class _Mixture(NamedTuple):
    """The perceptual tune's weights, each term scaled to about the size of the squared-error one."""

    squared: float
    ssimulacra: float
    contrast: float


_ALONE, _BESIDE_FEATURES = _Mixture(0.05, 70.0, 1.2e6), _Mixture(0.02, 10.0, 1.1e6)

FEATURE_WEIGHT = 45.0  # times the step: the less a file can keep, the more its look counts
_LAYER_SHARES = {
    "layer1.0.hidden": 1.5,
    "layer1.1.hidden": 1.5,
    "layer2.0.hidden": 0.4,
    "layer2.1": 0.4,
    "layer3.0": 0.4,
}
_FEATURE_SIDE = 176
PATTERN_WEIGHT, _PATTERN_PERIOD = 600.0, 8

# Of squared error's weight, for the colour that small things lose. It shows most against the dark.
COLOUR_SHARE, COLOUR_SHARE_OF_LIGHTS, _DARK = 0.3, 500.0, 30
_ORDINARY_GLINT = 0.3  # edges and foliage stand out this much, and their colour would cost several percent
_UNSEEN_COLOUR = 0.12  # in steps: less than this is a sensor's noise, and not worth bits

FLAT_BITS = 0.8  # bits a pixel for one step of error where the original is one flat colour
_FLAT_SIDE = 4

_WEIGHTS = metric.weights.reshape(3, 6, 3 * 2)  # colour, scale, then norm and kind of fault
_NEGLIGIBLE = 0.01
_CONES = metric.kOpsinAbsorbanceMatrix.reshape(3, 3).astype(np.float32)
_OPPONENTS = np.array([[7, -7, 0], [0.5, 0.5, 0], [-0.5, -0.5, 1]], np.float32)  # X, Y, B - Y
_CHROMA = (np.array([[1, 0, -1], [1, -2, 1]]) / np.sqrt([[2], [6]])).astype(np.float32)
_LUMA = 1
_KNEE = 0.04045  # of sRGB's curve


@functools.cache
def _blur_matrix(length: int) -> np.ndarray:
    offsets = np.subtract.outer(np.arange(length), np.arange(length))
    taps = np.where(np.abs(offsets) <= 5, np.exp(-0.5 * (offsets / 1.5) ** 2), 0)
    return (taps / taps.sum(axis=0)).astype(np.float32)


def _blur(planes: tf.Tensor) -> tf.Tensor:
    *_, height, width = planes.shape
    across = tf.reshape(full_matmul(tf.reshape(planes, (-1, width)), _blur_matrix(width)), planes.shape)
    return full_matmul(_blur_matrix(height), across, transpose_a=True)


def _cone_pyramid(pixels: tf.Tensor) -> list[tf.Tensor]:
    """Pixels in 0..255 to XYB, as [batch, 3, height, width] at each of the metric's six scales."""
    # With relu, since the gradients of tf.where and tf.maximum are several times slower.
    value = pixels / 255 - _KNEE
    above = tf.nn.relu(value)
    light = tf.exp(2.4 * tf.math.log((above + (_KNEE + 0.055)) / 1.055)) + (value - above) / 12.92
    pyramid = []
    for _ in range(6):
        batch, height, width, _ = light.shape
        cones = full_matmul(_CONES, tf.reshape(light, (batch, -1, 3)), transpose_b=True) + metric.kB0
        responses = tf.exp(tf.math.log(cones) / 3)
        pyramid.append(tf.reshape(full_matmul(_OPPONENTS, responses), (batch, 3, height, width)))
        light = tf.nn.avg_pool2d(light, 2, 2, "VALID")
    return pyramid


def _norm(fault: tf.Tensor, power: int) -> tf.Tensor:
    if power == 1:
        return tf.reduce_mean(fault, (2, 3))
    return tf.sqrt(tf.sqrt(tf.reduce_mean(tf.square(tf.square(fault)), (2, 3)) + 1e-20))


def perceptual_errors(original: tf.Tensor, decoded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For each picture: the sum that SSIMULACRA 2's score falls with, and an error in local contrast.

    SSIMULACRA 2 nearly ignores the finest scale, and forgives any error in a busy area, which leaves
    fine detail soft. The second term is luma error at full size under much weaker masking, pooled so that
    the worst areas count most.
    """
    total = 0.0
    for scale, (a, b) in enumerate(zip(_cone_pyramid(original), _cone_pyramid(decoded), strict=True)):
        weights = _WEIGHTS[:, scale].astype(np.float32)
        if scale == 0:  # full-size chroma has next to no weight
            a, b, weights = tf.split(a, 3, 1)[_LUMA], tf.split(b, 3, 1)[_LUMA], weights[_LUMA, None]
        mean_a, mean_b, error = _blur(a), _blur(b), _blur(tf.square(a - b))
        variance_a = _blur(a * a) - mean_a * mean_a
        variance_b = _blur(b * b) - mean_b * mean_b
        drift = tf.square(mean_a - mean_b)
        similarity = (1 - drift) * (1 - (error - drift) / (variance_a + variance_b + metric.kC2))
        edge_gain = (1 + tf.abs(b - mean_b)) / (1 + tf.abs(a - mean_a)) - 1
        faults = [tf.nn.relu(fault) for fault in (1 - similarity, edge_gain, -edge_gain)]
        for index, weight in enumerate(weights.T):
            if weight.max() > _NEGLIGIBLE:
                total += tf.reduce_sum(_norm(faults[index % 3], (1, 4)[index // 3]) * weight, 1)
        if scale == 0:
            visible = error / (1 + tf.sqrt(tf.nn.relu(variance_a)) / 0.03) + 1e-12
            contrast = tf.reduce_mean(visible * tf.sqrt(visible), (1, 2, 3)) ** (2 / 3)
    return total, contrast


def colour_error(original: tf.Tensor, decoded: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
    """For each picture: the weighted square of large errors in chroma, which small things lose first."""
    errors = full_matmul(tf.reshape(decoded - original, (-1, 3)), _CHROMA.T)
    sizes = tf.reshape(tf.sqrt(tf.reduce_sum(tf.square(errors), 1) / 3 + 1e-6), original.shape[:3])
    brightness = tf.reduce_max(original, -1)
    glint = tf.nn.relu((brightness - _blur(brightness)) / (brightness + _DARK) - _ORDINARY_GLINT)
    shares = COLOUR_SHARE + COLOUR_SHARE_OF_LIGHTS * tf.square(glint)
    return tf.reduce_mean(
        shares * tf.square(tf.nn.relu(sizes - _UNSEEN_COLOUR * step[:, None, None])), (1, 2)
    )


def flat_error(original: tf.Tensor, decoded: tf.Tensor) -> tf.Tensor:
    """For each picture: the mean error, in pixel values, counting only blocks of one colour.

    No metric minds a level or two there, but white must stay white, and a drift adds up over generations.
    The error is not squared, so that its pull lasts until it is small enough to round away.
    """
    highest, lowest = (
        sign * tf.nn.max_pool2d(sign * original, _FLAT_SIDE, _FLAT_SIDE, "VALID") for sign in (1, -1)
    )
    is_flat = tf.cast(tf.reduce_all(highest == lowest, -1, keepdims=True), tf.float32)
    error = tf.sqrt(tf.square(decoded - original) + 0.04) - 0.2
    return tf.reduce_mean(is_flat * tf.nn.avg_pool2d(error, _FLAT_SIDE, _FLAT_SIDE, "VALID"), (1, 2, 3))


def pattern_error(original: tf.Tensor, decoded: tf.Tensor) -> tf.Tensor:
    """For each picture: the square of the part of the error that repeats with the codec's cells.

    To a network a faint grid passes for texture, and it costs no bits, so the codec would learn to draw one.
    """
    repeating = tf.reduce_mean(tf.nn.space_to_depth(decoded - original, _PATTERN_PERIOD), (1, 2))
    return tf.reduce_mean(tf.square(repeating), 1)


def _any_window(side: int) -> tf.Tensor:
    """The indexes of a run of rows or columns that starts anywhere, goes either way, and wraps around."""
    start, direction = tf.unstack(tf.random.uniform([2], 0, 2 * side, tf.int32))
    return (start + (1 - direction % 2 * 2) * tf.range(min(side, _FEATURE_SIDE))) % side


def feature_error(features: Features, original: tf.Tensor, decoded: tf.Tensor) -> tf.Tensor:
    """For each picture: how differently a network that knows pictures sees the two, place by place."""
    # Shifted and mirrored at random, or the codec would learn to please this network's own grid.
    rows, columns = map(_any_window, original.shape[1:3])
    ours, theirs = (
        features(tf.gather(tf.gather(x, rows, axis=1), columns, axis=2)) for x in (decoded, original)
    )
    total = 0.0
    for name, share in _LAYER_SHARES.items():
        apart = tf.reduce_sum(tf.square(directions(ours[name]) - directions(theirs[name])), -1)
        total += share * tf.reduce_mean(tf.sqrt(apart + 1e-3), (1, 2))
    return total


def loss(
    tune: str,
    pixels: tf.Tensor,
    decoded: tf.Tensor,
    bits: tf.Tensor,
    step: tf.Tensor,
    features: Features | None = None,
) -> tf.Tensor:
    """The batch's mean. `bits` and `step` (in pixel units) have a value for each picture."""
    decoded = bound(decoded, 0.0, 255.0)  # as the decoder does, so overshooting white is free
    distortion = SQUARED_ERROR_BITS * tf.reduce_mean(tf.square(decoded - pixels), (1, 2, 3))
    if tune == "perceptual":
        weights = _BESIDE_FEATURES if features else _ALONE
        ssimulacra, contrast = perceptual_errors(pixels, decoded)
        mixture = weights.squared * distortion + weights.ssimulacra * ssimulacra + weights.contrast * contrast
        mixture += SQUARED_ERROR_BITS * colour_error(pixels, decoded, step)
        if features:
            mixture += FEATURE_WEIGHT * step * feature_error(features, pixels, decoded)
            mixture += PATTERN_WEIGHT * pattern_error(pixels, decoded)
        distortion += tf.minimum(step / FULLY_PERCEPTUAL_STEP, 1) ** 2 * (mixture - distortion)
        distortion += FLAT_BITS * step * flat_error(pixels, decoded)
    rate = bits / (pixels.shape[1] * pixels.shape[2])
    return tf.reduce_mean((rate + distortion / step**2) * (step / 20) ** STEP_EMPHASIS)
