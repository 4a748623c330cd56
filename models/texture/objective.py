"""What the stage's training minimises: a difference in look, plus the error that drawing adds."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from isthmus.models.texture.features import Features, directions

# Beside the difference in local statistics, whose weight is 1.
PLACEMENT_WEIGHT = 5.0  # of the features compared place by place, which keeps noise off lines and edges
ERROR_WEIGHT = 1.2
FINE_ERROR_SHARE = 0.4  # with less, the noise hides in frequencies that nobody sees
EVENNESS_WEIGHT = 0.5

_SMOOTH, _SLOPE, _CURVE = np.array([[1, 2, 1], [-2, 0, 2], [-1, 2, -1]], np.float32) / 4
# With one band for all fine detail a chequerboard would do, so each direction has its own.
_UPRIGHT = [np.outer(a, b) for a in (_SMOOTH, _SLOPE, _CURVE) for b in (_SMOOTH, _SLOPE, _CURVE)][1:]
_BANDS = np.stack([*_UPRIGHT, np.diag(_CURVE), np.fliplr(np.diag(_CURVE))], -1)[:, :, None]
_DESCRIBED, _PLACED = ("conv1", "layer1.1", "layer2.1"), ("layer1.0.hidden", "layer1.1.hidden")
_WINDOW = 8  # pixels; statistics are taken over two of these each way


def _luma(pixels: tf.Tensor) -> tf.Tensor:
    return tf.tensordot(pixels, np.array([[0.3], [0.59], [0.11]], np.float32), 1)


def _statistics(feature: tf.Tensor, side: int) -> tf.Tensor:
    """The local mean and spread of each channel."""
    window = _WINDOW * feature.shape[1] // side

    def pooled(x: tf.Tensor) -> tf.Tensor:
        means = tf.cast(tf.nn.avg_pool2d(x, window, window, "VALID"), tf.float32)
        return tf.nn.avg_pool2d(means, 2, 1, "VALID")

    mean = pooled(feature)
    return tf.concat([mean, tf.sqrt(tf.nn.relu(pooled(feature * feature) - mean * mean) + 1e-3)], -1)


def _describe(features: Features, pixels: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
    """The statistics of fixed filters and of the network's layers; and its early layers' directions."""
    edged = tf.pad(_luma(pixels), [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    bands = tf.sqrt(tf.abs(tf.nn.conv2d(edged, _BANDS, 1, "VALID")) + 0.3)
    layers = features(pixels)
    learned = [layers[name] for name in _DESCRIBED]
    statistics = [_statistics(feature, pixels.shape[1]) for feature in (bands, *learned)]
    # Enlarged, so that grain in the wrong place is not pooled away.
    close = features(tf.image.resize(pixels, [2 * side for side in pixels.shape[1:3]]))
    return statistics, [directions(close[name]) for name in _PLACED]


def _distance(ours: list[tf.Tensor], theirs: list[tf.Tensor]) -> tf.Tensor:
    """A logarithm, so that every layer and quality counts alike. A crop that is already close counts less."""
    apart = tf.stack([tf.reduce_mean(tf.square(a - b), (1, 2, 3)) for a, b in zip(ours, theirs, strict=True)])
    floor = 0.3 * tf.stop_gradient(tf.reduce_mean(apart, 1, keepdims=True)) + 1e-9
    return tf.reduce_mean(tf.math.log(apart + floor))


def _error(pixels: tf.Tensor, original: tf.Tensor) -> tf.Tensor:
    error = _luma(pixels - original)
    blurred = tf.nn.conv2d(error, np.outer(_SMOOTH, _SMOOTH)[..., None, None], 1, "VALID")
    coarse, fine = (tf.reduce_mean(tf.square(x), (1, 2, 3)) for x in (blurred, error))
    return coarse + FINE_ERROR_SHARE * fine


def _unevenness(added: tf.Tensor) -> tf.Tensor:
    """How much a cell's 16 pixels differ in what they are given. No other term would mind a grid."""
    energy = tf.square(tf.nn.space_to_depth(added, 4))
    shares = tf.reduce_mean(energy / (tf.reduce_mean(energy, (1, 2, 3), keepdims=True) + 0.05), (0, 1, 2))
    return tf.math.reduce_variance(shares)


def loss(features: Features, original: tf.Tensor, decoded: tf.Tensor, added: tf.Tensor) -> tf.Tensor:
    result = tf.clip_by_value(decoded + added, 0, 255)
    look, placement = map(_distance, _describe(features, result), _describe(features, original))
    error = tf.reduce_mean(_error(result, original) / (_error(decoded, original) + 1))
    return look + PLACEMENT_WEIGHT * placement + ERROR_WEIGHT * error + EVENNESS_WEIGHT * _unevenness(added)
