"""Training a lossy model: from folders of pictures to a model file that is ready to use."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from isthmus.format.models import Model, read_model
from isthmus.models import export
from isthmus.models.architecture import SIZES
from isthmus.models.network import STEP_SIZES
from isthmus.models.texture import features
from isthmus.models.texture.run import TextureRun
from isthmus.models.texture.stage import stage_of, with_stage
from isthmus.models.training import pictures, symbol_tables
from isthmus.models.training.loop import Loop
from isthmus.models.training.plan import Plan, codec_checkpoint
from isthmus.models.training.trainer import Trainer, choose_strategy
from isthmus.system.terminal import say

FRESH_RATE, FINE_TUNING_RATE = 3.5e-3, 1.5e-3
TABLE_PICTURES = 96

# Steps in pixel units against the share of crops below them: mostly where files are used, a little beyond.
_STEP_SHARES = ((1.5, 0), (6, 0.06), (14, 0.2), (110, 0.95), (220, 1))


def _start(plan: Plan) -> export.FloatModel:
    if plan.parent is None:
        return export.untrained(plan.tune, plan.seed, SIZES[plan.size] if plan.size else None)
    parent = export.to_float(plan.parent, plan.tune)
    return export.reshaped(parent, SIZES[plan.size], plan.seed) if plan.size else parent


def _step_codes(count: int, rng: np.random.Generator) -> np.ndarray:
    """One from each of `count` equal shares of the range, so that every batch spans it."""
    sizes, shares = zip(*_STEP_SHARES, strict=True)
    wanted = np.interp((rng.permutation(count) + rng.random(count)) / count, shares, np.log(sizes))
    return np.searchsorted(np.log(STEP_SIZES), wanted).astype(np.int32)


class Run(Loop):
    def __init__(self, plan: Plan, pretrained: dict[str, np.ndarray] | None = None) -> None:
        """With `pretrained`, a network's weights, the loss compares what that network sees too."""
        self.strategy = choose_strategy()
        self.has_gpu = bool(tf.config.list_logical_devices("GPU"))
        if not self.has_gpu:  # where it does nothing but make `full_matmul` take the slow way
            tf.config.experimental.enable_tensor_float_32_execution(False)
        dtype = tf.bfloat16 if plan.bfloat16 else tf.float32
        self.trainer = Trainer(
            _start(plan),
            self.strategy,
            compiled=self.has_gpu if plan.xla is None else plan.xla,
            bfloat16=plan.bfloat16,
            features=features.Features(pretrained, dtype) if pretrained else None,
        )
        resolver = self.strategy.cluster_resolver
        super().__init__(
            plan, self.trainer.variables, resolver is None or self.strategy.extended.should_checkpoint
        )

        self.crop = plan.crop or pictures.CROP
        self.rate = plan.learning_rate or (FINE_TUNING_RATE if plan.parent else FRESH_RATE)
        self.entries, self.held_out = pictures.split(plan, self.crop)

        worker = (resolver.task_id, resolver.task_type == "chief") if resolver else ()
        self.rng = np.random.default_rng([plan.seed, self.position.steps, *worker])
        tf.random.set_seed(plan.seed + self.position.steps)
        self.batches = self._batches()

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        shape = len(self.strategy.extended.worker_devices), self.plan.batch or (8 if self.has_gpu else 2)
        count, replicas = math.prod(shape), self.strategy.num_replicas_in_sync
        device = "GPU" if self.has_gpu else "CPU"
        say(
            f"training on {len(self.entries)} pictures, {replicas} x {shape[1]} crops a step, on the {device}"
        )
        crops = iter(pictures.Crops(self.entries, self.crop, self.rng, say))
        while True:
            batch = np.stack(list(itertools.islice(crops, count)))
            yield batch.reshape(*shape, *batch.shape[1:]), _step_codes(count, self.rng).reshape(shape)

    def step(self, progress: float) -> tuple[float, float]:
        return self.trainer.step(*next(self.batches), self.rate, progress)

    def model(self, is_final: bool) -> Model:
        trained = self.trainer.model()
        if not is_final:
            return export.to_integer(trained, symbol_tables.provisional_tables(trained))
        say("training the entropy bottleneck's tables")
        count = min(TABLE_PICTURES, 4 * len(self.entries))
        chosen = np.resize(self.rng.permutation(len(self.entries)), count)
        samples = (
            (pictures.centre(self.entries[index]), int(step))
            for index, step in zip(chosen, _step_codes(count, self.rng), strict=True)
        )
        model = export.to_integer(trained, symbol_tables.trained_tables(trained, samples))
        inherited = (
            stage_of(self.plan.parent) if self.plan.parent and self.plan.tune == "perceptual" else None
        )
        return with_stage(model, inherited) if inherited else model

    def figures(self, model: Model) -> str:
        return pictures.rates_and_errors(model, self.held_out)


def train(plan: Plan) -> None:
    """The codec, and then its texture stage."""
    if not plan.texture_minutes:
        Run(plan).run()
        return
    pretrained = features.fetch()  # now, and not after hours of training
    finished = codec_checkpoint(plan.checkpoint_path)
    if plan.minutes != 0 and not finished.exists():
        run = Run(dataclasses.replace(plan, output=finished), pretrained)
        run.run()
        if not run.is_chief:
            return
    codec = plan.parent if plan.minutes == 0 else read_model(finished)
    assert codec
    last = dataclasses.replace(plan, tune="texture", minutes=plan.texture_minutes, steps=None)
    TextureRun(last, codec, pretrained).run()
    finished.unlink(missing_ok=True)
