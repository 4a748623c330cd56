"""Training a lossless model: from folders of pictures to a model file that is ready to use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from isthmus.format.encoding import Encoder
from isthmus.format.models import Model
from isthmus.models.lossless import network, weights
from isthmus.models.lossless.examples import Examples, read_samples
from isthmus.models.training.dense import DenseLoop
from isthmus.models.training.loop import hold_back, survey
from isthmus.models.training.plan import Plan
from isthmus.system.terminal import say

CROP, SAMPLE_SIDE = 128, 512
PIXELS_A_CROP = 1024  # that a step takes, for each of --batch
EXPORT_STEPS = 256  # between exports of the model that makes the examples


def _readable(folders: Sequence[Path]) -> list[Path]:
    return [path for path, _ in survey(folders, lambda path: (path, read_samples(path).shape))]


def _centre(samples: np.ndarray) -> np.ndarray:
    top, left = np.subtract(samples.shape[:2], SAMPLE_SIDE).clip(0) // 16 * 8
    return samples[top : top + SAMPLE_SIDE, left : left + SAMPLE_SIDE].copy()


class Run(DenseLoop):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, weights.to_float(plan.parent) if plan.parent else weights.untrained(plan.seed))
        paths, held_out = hold_back(
            _readable(plan.folders), _readable([plan.validation]) if plan.validation else None
        )
        self._held_out = [_centre(read_samples(path)) for path in held_out]
        rng = np.random.default_rng([plan.seed, self.position.steps])
        # Fine-tuning is for pictures of one kind, whose quirks have a direction.
        self._examples = Examples(paths, plan.crop or CROP, vary=plan.parent is None, rng=rng)
        self._count = PIXELS_A_CROP * (plan.batch or 2)
        self._exported = self.model(is_final=False)
        say(f"training on {len(paths)} pictures, {self._count} pixels a step")

    def bits(self, layers: Mapping[str, tf.Tensor], *fields: tf.Tensor) -> tf.Tensor:
        return network.bits(layers, *fields)

    def batch(self) -> tuple[np.ndarray, ...]:
        if self.position.steps % EXPORT_STEPS == 0:
            self._exported = self.model(is_final=False)
        examples, is_present = self._examples.draw(self._count, self._exported)
        return is_present, examples["inputs"], examples["edges"], examples["spread"]

    def model(self, is_final: bool) -> Model:
        return weights.to_model(self.weights())

    def figures(self, model: Model) -> str:
        rates = []
        for samples in self._held_out:
            encoder = Encoder(samples, maximum=np.iinfo(samples.dtype).max)
            rates.append(8 * len(encoder.encode(model, coding="photo", max_error=0)) / samples[..., 0].size)
        return f"{np.mean(rates):.3f} bpp"


def train(plan: Plan) -> None:
    Run(plan).run()
