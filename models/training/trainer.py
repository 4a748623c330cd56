"""One training step, under any tf.distribute strategy."""

from __future__ import annotations

import dataclasses
import functools
import json
import os

import numpy as np
import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models import compact
from isthmus.models.export import WEIGHT_LIMIT, FloatModel
from isthmus.models.network import STEP_SIZES, Network
from isthmus.models.texture.features import Features
from isthmus.models.training import objective
from isthmus.models.training.loop import rate_at
from isthmus.models.training.soap import Layout, Soap

GRADIENT_LIMIT = 2.0


def choose_strategy() -> tf.distribute.Strategy:
    """Several workers if TF_CONFIG lists them; else every GPU; else every logical CPU device."""
    if config := os.environ.get("TF_CONFIG"):
        try:
            is_cluster = bool(json.loads(config).get("cluster"))
        except (ValueError, AttributeError):
            raise OptionError("TF_CONFIG is not a JSON object") from None
        if is_cluster:
            return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.OneDeviceStrategy(devices[0].name)
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def _rate_factor(name: str) -> float:
    if name == "prior":
        return 4.0
    if "/head/bias" in name:  # these carry each band's step, which has far to go
        return 2.0
    # A last layer's noise goes straight into the picture or the bits.
    return 0.15 if "/change/" in name else 0.5 if "/head/" in name else 1.0


class Trainer:
    """The weights are one vector. Every worker applies the same mean gradient, so each keeps a copy."""

    def __init__(
        self,
        start: FloatModel,
        strategy: tf.distribute.Strategy,
        *,
        compiled: bool = False,
        bfloat16: bool = False,
        features: Features | None = None,
    ) -> None:
        """`compiled` is for GPUs: XLA then takes a replica's whole step. On a CPU it is slower."""
        self._start, self._strategy, self._features = start, strategy, features
        self._network = functools.partial(Network, start.program, in_graph=compiled, bfloat16=bfloat16)
        self._replica_step = (
            tf.function(self._on_replica, autograph=False, jit_compile=True) if compiled else self._on_replica
        )
        self._layout = Layout(start.weights)
        self._vector = tf.Variable(self._layout.flatten(start.weights))
        self._optimiser = Soap(self._layout)
        weights = start.weights.items()
        self._factors = self._layout.flatten(
            {name: np.full(w.shape, _rate_factor(name)) for name, w in weights}
        )
        self._unsettled = {n for n, w in weights if start.is_compact and compact.is_compacted(n, w.ndim)}
        self._rounding = np.zeros_like(self._factors)  # what compacting adds to the settled kernels
        self._limits = self._layout.flatten(
            {name: np.full(w.shape, WEIGHT_LIMIT if w.ndim > 1 else 100) for name, w in weights}
        )
        self._gather = tf.function(self._mean_over_replicas, autograph=False)
        self._apply = tf.function(self._update, autograph=False)

    @property
    def variables(self) -> list[tf.Variable]:
        """All that a checkpoint must hold."""
        return [self._vector, *self._optimiser.variables]

    def model(self) -> FloatModel:
        weights = {name: weight.numpy() for name, weight in self._layout.split(self._vector).items()}
        return dataclasses.replace(self._start, weights=weights)

    def step(
        self, pixels: np.ndarray, steps: np.ndarray, peak_rate: float, progress: float
    ) -> tuple[float, float]:
        """Takes this worker's crops as [replica, batch, side, side, 3], with their step codes.

        Returns the loss, which is NaN if the step was skipped, and the workers' mean progress: their
        clocks differ, but they must agree on the learning rate and on when to stop.
        """
        vector = self._vector + self._rounding
        gradient, loss, agreed = self._gather(vector, pixels, steps, np.array(progress, "f"))
        progress = float(agreed)
        if not np.isfinite(loss):
            return float("nan"), progress
        if due := {name for name in self._unsettled if progress >= compact.settles_at(name)}:
            self._settle(due)
        self._apply(gradient, self._factors * rate_at(peak_rate, progress))
        return float(loss), progress

    def _settle(self, names: set[str]) -> None:
        weights = self._layout.split(self._vector).items()
        self._rounding += self._layout.flatten(
            {name: np.asarray((compact.rounded(name, w) if name in names else w) - w) for name, w in weights}
        )
        self._factors *= self._layout.flatten(
            {name: np.full(w.shape, name not in names) for name, w in weights}
        )
        self._unsettled -= names

    def _on_replica(
        self, vector: tf.Tensor, pixels: tf.Tensor, steps: tf.Tensor, progress: tf.Tensor
    ) -> tf.Tensor:
        start, pixels = self._start, tf.cast(pixels, tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(vector)
            weights = self._layout.split(vector)
            bits, decoded = self._network(weights, start.tune, steps)(pixels)
            loss = objective.loss(
                start.tune, pixels, decoded, bits, tf.gather(STEP_SIZES, steps), self._features
            )
        return tf.concat([tape.gradient(loss, vector), [loss, progress]], 0)

    def _mean_over_replicas(
        self, vector: tf.Tensor, pixels: tf.Tensor, steps: tf.Tensor, progress: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        def share_of(context: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, tf.Tensor]:
            index = context.replica_id_in_sync_group % pixels.shape[0]
            return pixels[index], steps[index]

        share = self._strategy.experimental_distribute_values_from_function(share_of)
        mean = self._strategy.reduce(
            "MEAN", self._strategy.run(self._replica_step, (vector, *share, progress)), None
        )
        gradient, norm = mean[:-2], tf.norm(mean[:-2])
        # 0 * norm makes the loss NaN whenever the gradient is not finite.
        return gradient * tf.minimum(GRADIENT_LIMIT / norm, 1), mean[-2] + 0 * norm, mean[-1]

    def _update(self, gradient: tf.Tensor, rates: tf.Tensor) -> None:
        moved = self._vector - rates * self._optimiser.direction(gradient)
        self._vector.assign(tf.clip_by_value(moved, -self._limits, self._limits))
