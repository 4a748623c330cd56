"""Kernels of about five bits a weight, which make what a decoder downloads a third of the size."""

from __future__ import annotations

import re

import tensorflow as tf

from isthmus.models.program import WEIGHT_BITS

# Steps to each output channel's spread. A last layer's error goes straight into the picture or the bits.
_STEPS, _STEPS_IN_LAST_LAYERS = 6, 24
UNUSED_BIAS_BITS = 8  # the lowest, which are far below an activation's
_UNIT = 2.0**-WEIGHT_BITS


def is_compacted(name: str, rank: int) -> bool:
    return rank == 4 and not name.startswith("analysis/")


def _is_last(name: str) -> bool:
    return bool(re.search("/head/|/change/|^texture/", name))


def settles_at(name: str) -> float:
    """How far through a run a kernel is rounded. It then stays as it is, and the others adapt to it."""
    return 0.98 if _is_last(name) else 0.88


def factors(name: str, kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whole numbers that fit int8, and each output's scale in the integer weights' unit.

    Scales are even, so that every row of taps has the even sum that the core's quicker kernels need.
    """
    steps = _STEPS_IN_LAST_LAYERS if _is_last(name) else _STEPS
    spread = tf.sqrt(tf.reduce_mean(tf.square(kernel), (0, 1, 2)))
    step = tf.maximum(spread / steps, tf.reduce_max(tf.abs(kernel), (0, 1, 2)) / 127)
    scales = 2 * tf.maximum(tf.math.ceil(step / _UNIT / 2), 1)
    largest = tf.floor(32767 / scales)
    return tf.clip_by_value(tf.round(kernel / (scales * _UNIT)), -largest, largest), scales


def rounded(name: str, weight: tf.Tensor) -> tf.Tensor:
    numbers, scales = factors(name, weight)
    return numbers * scales * _UNIT
