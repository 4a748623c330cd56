"""Training the exact codings' models. Each is a stack of small dense networks of one shape."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from isthmus.models.model_file import WEIGHT_LIMIT
from isthmus.models.training.loop import Loop, rate_at
from isthmus.models.training.plan import Plan
from isthmus.models.training.soap import Layout, Soap

FRESH_RATE, FINE_TUNING_RATE = 4e-3, 1.5e-3
LAST_LAYER_FACTOR = 0.3


class DenseLoop(Loop):
    def __init__(self, plan: Plan, start: Mapping[str, np.ndarray]) -> None:
        """Each layer of `start` is [network, inputs, outputs], and the last is named "last"."""
        self._shapes = {name: layer.shape for name, layer in start.items()}
        # To the optimiser, each network's layer is a 1x1 convolution. Their names sort as they are stacked.
        kernels = {
            f"{name}/{index:03}": layer[None, None]
            for name in start
            for index, layer in enumerate(start[name])
        }
        layout = Layout(kernels)
        self._names = list(dict.fromkeys(name.partition("/")[0] for name in layout.shapes))
        self._vector = tf.Variable(layout.flatten(kernels))
        self._factors = layout.flatten(
            {
                name: np.full(w.shape, LAST_LAYER_FACTOR if "last" in name else 1)
                for name, w in kernels.items()
            }
        )
        self._optimiser = Soap(layout)
        super().__init__(plan, [self._vector, *self._optimiser.variables])
        self._rate = plan.learning_rate or (FINE_TUNING_RATE if plan.parent else FRESH_RATE)
        self._gradient = tf.function(self._loss_and_gradient, autograph=False, jit_compile=True)
        self._apply = tf.function(self._update, autograph=False)

    @abstractmethod
    def bits(self, layers: Mapping[str, tf.Tensor], *fields: tf.Tensor) -> tf.Tensor:
        """What each example costs, as [network, example]."""

    @abstractmethod
    def batch(self) -> tuple[np.ndarray, ...]:
        """Which networks have examples; then the fields for `bits`."""

    def weights(self) -> dict[str, np.ndarray]:
        return {name: layer.numpy() for name, layer in self._layers().items()}

    def _layers(self) -> dict[str, tf.Tensor]:
        parts = tf.split(self._vector, [int(np.prod(self._shapes[name])) for name in self._names])
        return {name: tf.reshape(x, self._shapes[name]) for name, x in zip(self._names, parts, strict=True)}

    def _loss_and_gradient(self, is_present: tf.Tensor, *fields: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            bits = tf.reduce_mean(self.bits(self._layers(), *fields), 1)
            loss = tf.reduce_sum(bits * tf.cast(is_present, tf.float32))
        gradient = tape.gradient(loss, self._vector)
        norm, limit = tf.norm(gradient), 2.5 * np.sqrt(is_present.shape[0])
        # 0 * norm makes the loss NaN whenever the gradient is not finite.
        return loss + 0 * norm, gradient * tf.minimum(limit / norm, 1)

    def _update(self, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        moved = self._vector - rate * self._factors * self._optimiser.direction(gradient)
        self._vector.assign(tf.clip_by_value(moved, -WEIGHT_LIMIT, WEIGHT_LIMIT))

    def step(self, progress: float) -> tuple[float, float]:
        loss, gradient = self._gradient(*self.batch())
        if not np.isfinite(loss):
            return float("nan"), progress
        self._apply(gradient, rate_at(self._rate, progress))
        return float(loss), progress
