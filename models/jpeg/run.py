"""Training a JPEG model: from folders of pictures to a model file that is ready to use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from isthmus.format.encoding import store_jpeg
from isthmus.format.models import Model
from isthmus.models.jpeg import network, weights
from isthmus.models.jpeg.examples import Examples, as_jpeg, read_source
from isthmus.models.training.dense import DenseLoop
from isthmus.models.training.loop import hold_back, survey
from isthmus.models.training.plan import Plan
from isthmus.system.terminal import say

EXAMPLES_A_CROP = 192  # that a step gives each network, for each of --batch


class Run(DenseLoop):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, weights.to_float(plan.parent) if plan.parent else weights.untrained(plan.seed))
        start = self.model(is_final=False)

        def readable(folders: Sequence[Path]) -> list[Path]:
            return [path for path, _ in survey(folders, lambda path: (path, read_source(path, start).shape))]

        paths, held_out = hold_back(
            readable(plan.folders), readable([plan.validation]) if plan.validation else None
        )
        rng = np.random.default_rng(0)
        self._held_out = [as_jpeg(read_source(path, start), rng) for path in held_out]
        self._examples = Examples(paths, start, np.random.default_rng([plan.seed, self.position.steps]))
        self._count = EXAMPLES_A_CROP * (plan.batch or 2)
        say(f"training on {len(paths)} pictures, {self._count} blocks a step")

    def bits(self, layers: Mapping[str, tf.Tensor], *fields: tf.Tensor) -> tf.Tensor:
        return network.bits(layers, *fields)

    def batch(self) -> tuple[np.ndarray, ...]:
        examples, is_present = self._examples.draw(self._count)
        return is_present, examples["inputs"], examples["guesses"], examples["answer"]

    def model(self, is_final: bool) -> Model:
        return weights.to_model(self.weights())

    def figures(self, model: Model) -> str:
        return (
            f"{np.mean([1 - len(store_jpeg(file, model)) / len(file) for file in self._held_out]):.2%} saved"
        )


def train(plan: Plan) -> None:
    Run(plan).run()
