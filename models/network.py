"""Runs a program in floating point, with gradients: the twin of the library's integer one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from isthmus.models import heads, skipping
from isthmus.models import program as spec
from isthmus.models.architecture import COLOUR_AXES, LOW_STEPS
from isthmus.models.program import CELL, LOW_SLOTS, Layer, Layers, Program
from isthmus.models.quantiser import Quantiser, bound
from isthmus.models.wavelet import from_cells, project, to_cells

_ONE = 2.0**spec.ACTIVATION_BITS
_CELL_MEAN = np.tile(np.eye(3, dtype=np.float32), (4, 1)) / 4
_LESS_HALF_THE_MEAN = np.eye(LOW_SLOTS, dtype=np.float32) - 2 * _CELL_MEAN @ _CELL_MEAN.T
_MOMENT_FACTORS = [
    np.kron(np.eye(4), np.eye(3)[:, colours]).astype(np.float32)
    for colours in ([0, 0, 0, 1, 1], [0, 1, 2, 1, 2])
]
_SLOPE_UNIT = _ONE / 2**spec.SLOPE_BITS
_SLOPE_FLOOR, _LARGEST_SLOPE = 1 / 16, 4.0
_STEPS = range(spec.MAX_STEP + 1)
STEP_SIZES = np.array([spec.step_size(step) / 2**spec.STEP_BITS for step in _STEPS], np.float32)
_STEP_FEATURES = np.array([spec.step_feature(step) / _ONE for step in _STEPS], np.float32)
_CHANGE_LIMITS = np.array([spec.change_limit(step) / _ONE for step in _STEPS], np.float32)


def _pack(picture: tf.Tensor) -> tf.Tensor:
    return tf.nn.space_to_depth(picture, 2)


def _unpack(cells: tf.Tensor) -> tf.Tensor:
    return tf.nn.depth_to_space(cells, 2)


def _contrast(low: tf.Tensor) -> tf.Tensor:
    """Each sample less its colour's mean over the 3x3 cells around it, the edges repeated."""
    means = tf.pad(project(low, _CELL_MEAN), [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    batch, height, width, _ = low.shape
    # tf.slice, since the gradient of Python's slicing is several times slower.
    means = tf.add_n([tf.slice(means, (0, y, 0, 0), (batch, height, width + 2, 3)) for y in range(3)])
    means = tf.add_n([tf.slice(means, (0, 0, x, 0), (batch, height, width, 3)) for x in range(3)])
    return low - project(means, _CELL_MEAN.T * (4 / 9))


def _slopes(contrast: tf.Tensor) -> tf.Tensor:
    """Least-squares slopes of one colour on another, over the 3x3 cells around each cell."""
    samples = project(tf.stop_gradient(contrast), _LESS_HALF_THE_MEAN)
    first, second = (project(samples, factor) for factor in _MOMENT_FACTORS)
    sums = project(first * second, np.tile(np.eye(5, dtype=np.float32), (4, 1)))
    sums = tf.pad(sums, [[0, 0], [1, 1], [1, 1], [0, 0]])
    sums = sums[:, :-2] + 2 * sums[:, 1:-1] + sums[:, 2:]
    yy, yu, yv, uu, uv = tf.unstack(sums[:, :, :-2] + 2 * sums[:, :, 1:-1] + sums[:, :, 2:], axis=-1)

    def ratio(above: tf.Tensor, below: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(above / (tf.nn.relu(below) + _SLOPE_FLOOR), -_LARGEST_SLOPE, _LARGEST_SLOPE)

    u_on_y, v_on_y = ratio(yu, yy), ratio(yv, yy)
    v_on_u = ratio(uv - u_on_y * yv, uu - u_on_y * yu)
    return tf.stack([u_on_y, v_on_y, v_on_y - v_on_u * u_on_y, v_on_u], -1) / _SLOPE_UNIT


def _guidance(
    slots: Sequence[int], guides: Sequence[int], slopes: tf.Tensor, known: Sequence[int], values: tf.Tensor
) -> tf.Tensor:
    """What the `values` of the `known` slots predict for a pass's slots."""
    terms = [(index, colour) for index, count in enumerate(guides) for colour in range(count)]

    def pick(size: int, places: list[int]) -> np.ndarray:
        return np.eye(size, dtype=np.float32)[:, places]

    which_slope = pick(spec.HEAD_SLOPES, [slots[index] % 3 - 1 + colour for index, colour in terms])
    which_value = pick(len(known), [known.index(slots[index] // 3 * 3 + colour) for index, colour in terms])
    products = project(slopes, which_slope * _SLOPE_UNIT) * project(values, which_value)
    return project(products, pick(len(slots), [index for index, _ in terms]).T)


def _low_band_bits(values: tf.Tensor) -> tf.Tensor:
    """About what the core's predictive coding of the last low band takes, per picture."""
    padded = tf.pad(values, [[0, 0], [1, 0], [1, 0], [0, 0]], "REFLECT")
    left, above, corner = padded[:, 1:, :-1], padded[:, :-1, 1:], padded[:, :-1, :-1]
    guess = tf.clip_by_value(left + above - corner, tf.minimum(left, above), tf.maximum(left, above))
    return tf.reduce_sum(2.05 + 1.2 / math.log(2) * tf.math.log1p(tf.abs(values - guess)), (1, 2, 3))


class Network:
    """One batch's trip through the codec. `steps` holds a step code for each picture.

    `in_graph` is that of Quantiser. `bfloat16` is for the 3x3 convolutions alone: the heads are 1x1.
    """

    def __init__(
        self,
        program: Program,
        weights: Mapping[str, tf.Tensor],
        tune: str,
        steps: tf.Tensor,
        *,
        in_graph: bool = False,
        bfloat16: bool = False,
    ):
        self.conv_type = tf.bfloat16 if bfloat16 else tf.float32
        self.program, self.weights = program, weights
        self.low_gain, self.axes = 2**spec.SAMPLE_BITS / LOW_STEPS[tune], COLOUR_AXES[tune].astype(np.float32)
        self.step, self.step_feature, self.limit = (
            tf.gather(table, steps)[:, None, None, None]
            for table in (STEP_SIZES, _STEP_FEATURES, _CHANGE_LIMITS)
        )
        self.quantiser = Quantiser(weights["prior"], in_graph)

    def __call__(self, pixels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Pixels in 0..255, sides a multiple of 64, to each picture's bits and the decoded pixels."""
        picture, details = project(pixels - 128, np.linalg.inv(self.axes)) / self.step, []
        busy: list[tf.Tensor | None] = [None] * spec.LEVELS
        for level, layers in enumerate(self.program.analysis):
            cells = to_cells(picture)
            low, detail = tf.split(cells, [LOW_SLOTS, -1], -1)
            if self.program.skips and not level:
                busy[0] = skipping.busy_cells(detail, self.step)
            change, _, _ = self._run(layers, low, detail, None, busy[level])
            low, detail = tf.split(cells + change, [LOW_SLOTS, -1], -1)
            picture = _unpack(low)
            details.append(detail)

        scaled = picture * self.low_gain
        rounded = scaled + tf.stop_gradient(tf.round(scaled) - scaled)
        picture, state = rounded / self.low_gain, None
        for level in reversed(range(spec.LEVELS)):
            low = _pack(picture)
            change, detail, state = self._run(
                self.program.levels[level], low, details[level], state, busy[level]
            )
            picture = from_cells(tf.concat([low, detail], -1) + change)

        filtered = None if busy[0] is None else skipping.enlarged(busy[0], 2)
        change, _, _ = self._run(self.program.post_filter, _pack(picture), None, state, filtered)
        decoded = project((picture + _unpack(change)) * self.step, self.axes) + 128
        return self.quantiser.bits() + _low_band_bits(rounded), decoded

    def _run(
        self,
        layers: Layers,
        low: tf.Tensor,
        details: tf.Tensor | None,
        parent: tf.Tensor | None,
        busy: tf.Tensor | None,
    ) -> tuple[tf.Tensor, tf.Tensor | None, tf.Tensor | None]:
        """Returns the bounded change, the decoded details and the state.

        Every tensor is zero in the cells that are not `busy`. That shows only where a layer reads the cells
        around, and in the results, so only those are masked.
        """

        def masked(x: tf.Tensor) -> tf.Tensor:
            return x if busy is None else x * busy

        @functools.cache
        def read(name: str, size: int) -> tf.Tensor:
            return masked(tensors[name]) if size > 1 else tensors[name]

        passes = [layer.slots for layer in layers if layer.op == "code"]
        if passes:
            order = np.eye(CELL, dtype=np.float32)[LOW_SLOTS:, [slot for slots in passes for slot in slots]]
            targets = iter(tf.split(project(details, order), [len(slots) for slots in passes], -1))
        tensors, guides = {"parent": parent}, spec.guides(layers)
        decoded: list[tf.Tensor] = []
        known: list[int] = []
        for layer in layers[:-1]:
            inputs = [tensors[name] for name in layer.inputs]
            if layer.op == "conv":
                result = self._convolve(layer, read)
            elif layer.op == "upsample":
                result = _unpack(project(inputs[0], self.weights[layer.kernels[0]][0, 0], is_learned=True))
            elif layer.op == "code":
                mean, scale, grid, slopes = tf.split(inputs[0], [len(layer.slots)] * 3 + [-1], -1)
                mean *= 2.0**layer.shift
                if any(guides[layer.output]):
                    mean += _guidance(
                        layer.slots, guides[layer.output], slopes, known, tf.concat(decoded, -1)
                    )
                values, result = self._code(next(targets), mean, scale, grid, 2.0**layer.shift, busy)
                decoded.append(values)
                known += layer.slots
            elif layer.op == "slopes":
                result = _slopes(read(layer.inputs[0], 3))
            else:
                result = self._source(layer, low, details)
            tensors[layer.output] = result
        change = masked(bound(tensors[layers[-1].inputs[0]], -self.limit, self.limit))
        coded = masked(project(tf.concat(decoded, -1), order.T)) if passes else None
        return change, coded, tensors.get("state")

    def _source(self, layer: Layer, low: tf.Tensor, details: tf.Tensor) -> tf.Tensor:
        if layer.op == "tone":
            colour = project(tf.stop_gradient(low), _CELL_MEAN) * (self.step / 2 ** (7 + layer.shift))
            return tf.concat([colour, tf.broadcast_to(self.step_feature, (*low.shape[:3], 1))], -1)
        return (_contrast(low) if layer.op == "contrast" else details) * 2.0**-layer.shift

    def _convolve(self, layer: Layer, read: Callable[[str, int], tf.Tensor]) -> tf.Tensor:
        terms = []
        for name, kernel_name in zip(layer.inputs, layer.kernels, strict=True):
            kernel = self.weights[kernel_name]
            x = read(name, kernel.shape[0])
            if kernel.shape[0] == 1:
                terms.append(project(x, tf.squeeze(kernel, (0, 1)), is_learned=True))
            else:
                term = tf.nn.conv2d(tf.cast(x, self.conv_type), tf.cast(kernel, self.conv_type), 1, "SAME")
                terms.append(tf.cast(term, tf.float32))
        terms[0] = tf.nn.bias_add(terms[0], self.weights[layer.bias])
        result = tf.add_n([*terms, read(layer.add, 1)] if layer.add else terms)
        return tf.nn.relu(result) if layer.relu else result

    def _code(
        self,
        targets: tf.Tensor,
        mean: tf.Tensor,
        scale: tf.Tensor,
        grid: tf.Tensor,
        unit: float,
        busy: tf.Tensor | None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the decoded values, and the news of them for later passes."""
        log_grid = heads.LOG_GRID_CENTRE + heads.LOG_GRID_REACH * tf.tanh(grid)
        log_scale = tf.math.log(tf.nn.softplus(heads.SCALE_SHARPNESS * scale) + 1e-9) - log_grid
        classes = heads.CLASSES_PER_NAT * (log_scale + math.log(unit / heads.SMALLEST_SCALE))
        grid = tf.exp(log_grid)
        points = self.quantiser((targets - mean) / grid, classes, busy)
        values = mean + points * grid
        return values, tf.concat([values * (0.5 / unit), 0.25 * tf.minimum(tf.abs(points), 16.0)], -1)
