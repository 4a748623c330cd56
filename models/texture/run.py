"""Training the texture stage of a finished lossy model."""

from __future__ import annotations

import dataclasses

import numpy as np
import tensorflow as tf

from isthmus.format.models import Model
from isthmus.models.model_file import WEIGHT_LIMIT
from isthmus.models.texture import examples, network, objective
from isthmus.models.texture.features import Features
from isthmus.models.texture.stage import stage_of, untrained, with_sharpening, with_stage
from isthmus.models.training import pictures
from isthmus.models.training.loop import Loop, rate_at
from isthmus.models.training.plan import Plan
from isthmus.models.training.soap import Layout, Soap
from isthmus.system.terminal import say

BATCH = 4
FRESH_RATE, FINE_TUNING_RATE = 4e-3, 2e-3
# The loss asks for all of the lost contrast back. Half of it looks as good, and adds much less error.
SHARPENING_KEPT = 0.5


class TextureRun(Loop):
    def __init__(self, plan: Plan, codec: Model, pretrained: dict[str, np.ndarray]) -> None:
        """`pretrained` is what `features.fetch` gives."""
        inherited = stage_of(codec)
        self._codec = codec
        self._start = with_sharpening(inherited, 1 / SHARPENING_KEPT) if inherited else untrained(plan.seed)
        self._rate = FINE_TUNING_RATE if inherited else FRESH_RATE
        self._layout = Layout(self._start.weights)
        self._vector = tf.Variable(self._layout.flatten(self._start.weights))
        self._optimiser = Soap(self._layout)
        super().__init__(plan, [self._vector, *self._optimiser.variables])

        self._features = Features(pretrained, tf.bfloat16 if plan.bfloat16 else tf.float32)
        side = max(plan.crop or pictures.CROP, 128)
        entries, self._held_out = pictures.split(plan, side)
        rng = np.random.default_rng([plan.seed, self.position.steps])
        tf.random.set_seed(int(rng.integers(2**31)))
        crops = iter(pictures.Crops(entries, side, rng, say))
        self._batches = examples.batches(crops, self.model(is_final=False), BATCH, rng)
        self._improve = tf.function(self._take_step, autograph=False)
        say(f"training the texture stage on {len(entries)} pictures")

    def _take_step(
        self, rate: tf.Tensor, original: tf.Tensor, decoded: tf.Tensor, *given: tf.Tensor
    ) -> tf.Tensor:
        original, decoded = tf.cast(original, tf.float32), tf.cast(decoded, tf.float32)
        inner = slice(4 * examples.MARGIN, -4 * examples.MARGIN)
        with tf.GradientTape() as tape:
            weights = self._layout.split(self._vector)
            added = network.drawn(self._start.layers, weights, network.Sources(*given))
            loss = objective.loss(self._features, original, decoded, added[:, inner, inner])
        gradient = tape.gradient(loss, self._vector)
        norm = tf.norm(gradient)

        def update() -> tf.Tensor:
            moved = self._vector - rate * self._optimiser.direction(gradient / tf.maximum(norm, 1))
            self._vector.assign(tf.clip_by_value(moved, -WEIGHT_LIMIT, WEIGHT_LIMIT))
            return loss

        return tf.cond(tf.math.is_finite(norm), update, lambda: tf.constant(np.nan))

    def step(self, progress: float) -> tuple[float, float]:
        return float(self._improve(rate_at(self._rate, progress), *next(self._batches))), progress

    def model(self, is_final: bool) -> Model:
        weights = {name: weight.numpy() for name, weight in self._layout.split(self._vector).items()}
        trained = dataclasses.replace(self._start, weights=weights)
        return with_stage(self._codec, with_sharpening(trained, SHARPENING_KEPT))

    def figures(self, model: Model) -> str:
        return pictures.rates_and_errors(model, self._held_out)
