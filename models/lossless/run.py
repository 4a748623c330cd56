"""Training a lossless model: from folders of pictures to a model file that is ready to use."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from isthmus.format.encoding import Encoder
from isthmus.format.models import Model
from isthmus.models.lossless import network, weights
from isthmus.models.lossless.examples import Examples, read_samples
from isthmus.models.training.loop import Loop, hold_back, survey
from isthmus.models.training.plan import Plan
from isthmus.models.training.soap import Layout, Soap
from isthmus.system.terminal import say

CROP, SAMPLE_SIDE = 128, 512
PIXELS_A_CROP = 1024  # that a step takes, for each of --batch
FRESH_RATE, FINE_TUNING_RATE = 4e-3, 1.5e-3
GRADIENT_LIMIT = 4.0
EXPORT_STEPS = 256  # between exports of the model that makes the examples


def _readable(folders: Sequence[Path]) -> list[Path]:
    return [path for path, _ in survey(folders, lambda path: (path, read_samples(path).shape))]


def _centre(samples: np.ndarray) -> np.ndarray:
    top, left = np.subtract(samples.shape[:2], SAMPLE_SIDE).clip(0) // 16 * 8
    return samples[top : top + SAMPLE_SIDE, left : left + SAMPLE_SIDE].copy()


class Run(Loop):
    def __init__(self, plan: Plan) -> None:
        start = weights.to_float(plan.parent) if plan.parent else weights.untrained(plan.seed)
        # To the optimiser, each plane's layer is a 1x1 convolution.
        kernels = {
            f"{name}/{plane}": layer[None, None] for name in start for plane, layer in enumerate(start[name])
        }
        self._layout = Layout(kernels)
        self._vector = tf.Variable(self._layout.flatten(kernels))
        self._factors = self._layout.flatten(
            {name: np.full(w.shape, 0.3 if name.startswith("last") else 1) for name, w in kernels.items()}
        )
        self._optimiser = Soap(self._layout)
        super().__init__(plan, [self._vector, *self._optimiser.variables])

        paths, held_out = hold_back(
            _readable(plan.folders), _readable([plan.validation]) if plan.validation else None
        )
        self._held_out = [_centre(read_samples(path)) for path in held_out]
        rng = np.random.default_rng([plan.seed, self.position.steps])
        # Fine-tuning is for pictures of one kind, whose quirks have a direction.
        self._examples = Examples(paths, plan.crop or CROP, vary=plan.parent is None, rng=rng)
        self._count = PIXELS_A_CROP * (plan.batch or 2)
        self._rate = plan.learning_rate or (FINE_TUNING_RATE if plan.parent else FRESH_RATE)
        self._exported = self.model(is_final=False)
        self._gradient = tf.function(self._loss_and_gradient, autograph=False, jit_compile=True)
        self._apply = tf.function(self._update, autograph=False)
        say(f"training on {len(paths)} pictures, {self._count} pixels a step")

    def _layers(self, vector: tf.Tensor) -> dict[str, tf.Tensor]:
        kernels = self._layout.split(vector)
        return {
            name: tf.stack([kernels[f"{name}/{plane}"][0, 0] for plane in range(weights.PLANES)])
            for name in weights.LAYERS
        }

    def _loss_and_gradient(self, is_present: tf.Tensor, *fields: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            bits = tf.reduce_mean(network.bits(self._layers(self._vector), *fields), 1)
            loss = tf.reduce_sum(bits * tf.cast(is_present, tf.float32))
        gradient = tape.gradient(loss, self._vector)
        norm = tf.norm(gradient)
        # 0 * norm makes the loss NaN whenever the gradient is not finite.
        return loss + 0 * norm, gradient * tf.minimum(GRADIENT_LIMIT / norm, 1)

    def _update(self, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        moved = self._vector - rate * self._factors * self._optimiser.direction(gradient)
        self._vector.assign(tf.clip_by_value(moved, -weights.WEIGHT_LIMIT, weights.WEIGHT_LIMIT))

    def step(self, progress: float) -> tuple[float, float]:
        if self.position.steps % EXPORT_STEPS == 0:
            self._exported = self.model(is_final=False)
        examples, is_present = self._examples.draw(self._count, self._exported)
        loss, gradient = self._gradient(is_present, examples["inputs"], examples["edges"], examples["spread"])
        if not np.isfinite(loss):
            return float("nan"), progress
        self._apply(gradient, np.array(self._rate * min(1, max(1 - progress, 0) / 0.7 + 0.005), "f"))
        return float(loss), progress

    def model(self, is_final: bool) -> Model:
        return weights.to_model({name: layer.numpy() for name, layer in self._layers(self._vector).items()})

    def figures(self, model: Model) -> str:
        rates = []
        for samples in self._held_out:
            encoder = Encoder(samples, maximum=np.iinfo(samples.dtype).max)
            rates.append(8 * len(encoder.encode(model, coding="photo", max_error=0)) / samples[..., 0].size)
        return f"{np.mean(rates):.3f} bpp"


def train(plan: Plan) -> None:
    Run(plan).run()
