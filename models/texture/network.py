"""Runs the stage in floating point: the twin of the core's photo/texture.c."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from isthmus.models import program as spec
from isthmus.models.program import BLOCK_CELLS, NOISE_CHANNELS, Layers

_ONE = 2**spec.ACTIVATION_BITS
_LARGEST_FACTOR, _LARGEST_DRAWN, _LARGEST_NOISE = 383 / _ONE, 1023 / _ONE, 2.0
_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16


class Sources(NamedTuple):
    """Each is [rows, cells, channels]. They have no weights, so NumPy makes them."""

    luma: np.ndarray
    hints: np.ndarray
    amplitude: np.ndarray  # in pixel values
    busy: np.ndarray


def _between_blocks(values: np.ndarray) -> np.ndarray:
    """[rows, columns, channels] of blocks to those of cells, linearly between the blocks' centres."""
    for _ in range(2):
        places = (np.arange(len(values) * BLOCK_CELLS) + 0.5) / BLOCK_CELLS - 0.5
        shares = np.maximum(1 - abs(places.clip(0, len(values) - 1)[:, None] - np.arange(len(values))), 0)
        values = np.tensordot(shares, values, 1).swapaxes(0, 1)
    return values


def sources(decoded: np.ndarray, marks: np.ndarray, step: int) -> Sources:
    """From an RGB picture of whole blocks, and its map."""
    losses = np.dstack([marks & 15, marks >> 4]).astype(np.float32)
    total = losses.sum(-1, keepdims=True).astype(int)
    amplitude = (total > 0) * (np.take([8, 10, 13], total % 3) << total // 3) / 16
    own = np.dstack([losses / 4 - 1, amplitude, 1 / (3 + 2 * amplitude)])
    smooth, own = _between_blocks(own), own.repeat(BLOCK_CELLS, 0).repeat(BLOCK_CELLS, 1)

    luma = decoded @ np.array([0.25, 0.5, 0.25], np.float32)
    around = np.pad(luma, 2, "edge")
    for _ in range(2):
        around = (np.lib.stride_tricks.sliding_window_view(around, len(_BINOMIAL), 0) @ _BINOMIAL).T
    rows, cells, _ = own.shape
    fine = (luma - around).reshape(rows, 4, cells, 4).swapaxes(1, 2).reshape(rows, cells, -1)
    feature = np.full((rows, cells), spec.step_feature(step) / _ONE)
    hints = np.dstack([smooth[..., :2], own[..., :2], np.floor(luma[1::4, 1::4]) / _ONE - 1, feature])
    parts = fine * smooth[..., 3:], hints, smooth[..., 2:3], own[..., 2:3] > 0
    return Sources(*(part.astype(np.float32) for part in parts))


def drawn(
    layers: Layers, weights: Mapping[str, tf.Tensor], given: Sources, noise: tf.Tensor | None = None
) -> tf.Tensor:
    """What the stage adds to a batch, as [batch, height, width, 1]. `noise` stands in for fresh noise."""
    if noise is None:
        noise = tf.random.uniform((*given.luma.shape[:3], NOISE_CHANNELS), -_LARGEST_NOISE, _LARGEST_NOISE)
    made = {"luma": given.luma, "hints": given.hints, "noise": noise}
    tensors: dict[str, tf.Tensor] = {}
    for layer in layers[:-1]:
        inputs = [tensors[name] for name in layer.inputs]
        if layer.op == "conv":
            pairs = zip(inputs, layer.kernels, strict=True)
            result = tf.add_n([tf.nn.conv2d(x, weights[name], 1, "SAME") for x, name in pairs])
            result += weights.get(layer.bias, 0.0) + tensors.get(layer.add, 0.0)
            result = tf.nn.relu(result) if layer.relu else result
        elif layer.op == "product":
            result = tf.multiply(*(tf.clip_by_value(x, -_LARGEST_FACTOR, _LARGEST_FACTOR) for x in inputs))
        else:
            result = made[layer.op]
        tensors[layer.output] = result * given.busy
    change = tf.clip_by_value(tensors[layers[-1].inputs[0]], -_LARGEST_DRAWN, _LARGEST_DRAWN)
    return tf.nn.depth_to_space(change * given.amplitude, 4)
