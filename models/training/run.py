"""A whole training run: from folders of pictures to a model file that is ready to use."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from isthmus.api import decompress_array
from isthmus.errors import ModelError
from isthmus.format.encoding import Encoder
from isthmus.format.models import Model
from isthmus.models import export
from isthmus.models.architecture import SIZES
from isthmus.models.network import STEP_SIZES
from isthmus.models.training import checkpoint, pictures, symbol_tables
from isthmus.models.training.trainer import Trainer, choose_strategy
from isthmus.system.atomic import write_atomically

REPORT_SECONDS, CHECKPOINT_SECONDS, VALIDATION_SECONDS = 30, 60, 300
MOST_SKIPPED_IN_A_ROW = 50
VALIDATION_PICTURES, VALIDATION_QUALITIES = 6, (30, 75)
TABLE_PICTURES, SAMPLE_SIDE = 96, 512

# Steps in pixel units against the share of crops below them: mostly where files are used, a little beyond.
_STEP_SHARES = ((1.5, 0), (6, 0.07), (110, 0.95), (220, 1))


@dataclass(frozen=True)
class Plan:
    folders: Sequence[Path]
    output: Path
    checkpoint_path: Path
    tune: str
    minutes: float | None
    steps: int | None
    parent: Model | None
    size: str | None
    validation: Path | None
    crop: int
    batch: int | None
    learning_rate: float
    seed: int
    overwrite: bool

    def start(self) -> export.FloatModel:
        if self.parent is None:
            return export.untrained(self.tune, self.seed, SIZES[self.size] if self.size else None)
        parent = export.to_float(self.parent, self.tune)
        return export.reshaped(parent, SIZES[self.size], self.seed) if self.size else parent

    def progress(self, position: checkpoint.Position) -> float:
        if self.steps is not None:
            return position.steps / self.steps
        assert self.minutes
        return position.seconds / (60 * self.minutes)


def _step_codes(count: int, rng: np.random.Generator) -> np.ndarray:
    """One from each of `count` equal shares of the range, so that every batch spans it."""
    sizes, shares = zip(*_STEP_SHARES, strict=True)
    wanted = np.interp((rng.permutation(count) + rng.random(count)) / count, shares, np.log(sizes))
    return np.searchsorted(np.log(STEP_SIZES), wanted).astype(np.int32)


def _validation_line(model: Model, held_out: Sequence[np.ndarray]) -> str:
    """Real bytes and real pixels, through the library."""
    parts = []
    for quality in VALIDATION_QUALITIES:
        step, scores = model.step_for(quality), []
        for pixels in held_out:
            data = Encoder(pixels).encode_at_step(model, step)
            decoded = decompress_array(data, model=model, threads=1).reshape(pixels.shape)
            error = max(np.mean(np.square(decoded.astype(np.float32) - pixels)), 1e-3)
            scores.append((8 * len(data) / pixels[..., 0].size, 10 * math.log10(255**2 / error)))
        parts.append("quality {}: {:.3f} bpp, {:.2f} dB".format(quality, *np.mean(scores, axis=0)))
    return "validation  " + "; ".join(parts)


class _Every:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, time.monotonic()

    def is_due(self) -> bool:
        if is_due := time.monotonic() - self._last >= self._seconds:
            self._last = time.monotonic()
        return is_due


class Run:
    def __init__(self, plan: Plan, say: Callable[[str], None]) -> None:
        self.plan, self.say = plan, say
        self.strategy = choose_strategy()
        self.is_chief = self.strategy.cluster_resolver is None or self.strategy.extended.should_checkpoint
        self.trainer = Trainer(plan.start(), self.strategy)
        self.position = checkpoint.Position(plan.tune)
        if plan.checkpoint_path.exists():
            self.position = checkpoint.restore(plan.checkpoint_path, self.trainer.variables, plan.tune)
            say(f"resuming at step {self.position.steps}")

        self.entries = pictures.survey(plan.folders, plan.crop, say)
        held_out = pictures.survey([plan.validation], 1, say) if plan.validation else self.entries
        held_out = held_out[:: max(1, len(held_out) // VALIDATION_PICTURES)][:VALIDATION_PICTURES]
        if not plan.validation and len(self.entries) >= 5 * VALIDATION_PICTURES:
            self.entries = [entry for entry in self.entries if entry not in held_out]
        elif not plan.validation:
            say("too few pictures to hold any back: the validation figures are for training pictures")
        self.held_out = [pictures.centre(entry, SAMPLE_SIDE) for entry in held_out]

        resolver = self.strategy.cluster_resolver
        worker = (resolver.task_id, resolver.task_type == "chief") if resolver else ()
        self.rng = np.random.default_rng([plan.seed, self.position.steps, *worker])

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        plan, has_gpu = self.plan, bool(tf.config.list_logical_devices("GPU"))
        shape = len(self.strategy.extended.worker_devices), plan.batch or (8 if has_gpu else 2)
        count, replicas = math.prod(shape), self.strategy.num_replicas_in_sync
        device = "GPU" if has_gpu else "CPU"
        self.say(
            f"training on {len(self.entries)} pictures, {replicas} x {shape[1]} crops a step, on the {device}"
        )
        crops = iter(pictures.Crops(self.entries, plan.crop, self.rng, self.say))
        while True:
            batch = np.stack(list(itertools.islice(crops, count)))
            yield batch.reshape(*shape, *batch.shape[1:]), _step_codes(count, self.rng).reshape(shape)

    def _save_checkpoint(self) -> None:
        if self.is_chief:
            checkpoint.write(self.plan.checkpoint_path, self.trainer.variables, self.position)

    def _validate(self) -> None:
        if self.is_chief:
            model = self.trainer.model()
            self.say(
                _validation_line(
                    export.to_integer(model, symbol_tables.provisional_tables(model)), self.held_out
                )
            )

    def train(self) -> None:
        plan, position = self.plan, self.position
        report, save, validate = map(_Every, (REPORT_SECONDS, CHECKPOINT_SECONDS, VALIDATION_SECONDS))
        losses: list[float] = []
        skipped, clocks = 0, None
        self._validate()
        for pixels, steps in self._batches():
            loss, progress = self.trainer.step(pixels, steps, plan.learning_rate, plan.progress(position))
            earlier, clocks = clocks, (time.monotonic(), time.process_time())
            if earlier:  # the first step builds the graph, which is not training time
                position.seconds += clocks[0] - earlier[0]
                position.cpu_seconds += clocks[1] - earlier[1]
            skipped = skipped + 1 if math.isnan(loss) else 0
            if skipped == MOST_SKIPPED_IN_A_ROW:
                raise ModelError(
                    f"training has diverged: {skipped} steps in a row gave NaN; lower --learning-rate"
                )
            if skipped:
                self.say(f"step {position.steps + 1} gave NaN and was skipped")
                continue
            position.steps += 1
            losses.append(loss)
            if progress >= 1 or position.steps == plan.steps:
                break
            if report.is_due() or earlier is None:
                left = f", {position.seconds * (1 / progress - 1) / 60:.0f} min left" if progress else ""
                self.say(f"step {position.steps}  {progress:4.0%}  loss {np.mean(losses):.4f}{left}")
                losses.clear()
            if save.is_due() or earlier is None:
                self._save_checkpoint()
            if validate.is_due():
                self._validate()
        self._save_checkpoint()

    def finish(self) -> None:
        if not self.is_chief:
            return
        self.say("training the entropy bottleneck's tables")
        plan, position, trained = self.plan, self.position, self.trainer.model()
        count = min(TABLE_PICTURES, 4 * len(self.entries))
        chosen = np.resize(self.rng.permutation(len(self.entries)), count)
        samples = (
            (pictures.centre(self.entries[index], SAMPLE_SIDE), int(step))
            for index, step in zip(chosen, _step_codes(count, self.rng), strict=True)
        )
        model = export.to_integer(trained, symbol_tables.trained_tables(trained, samples))
        self.say(_validation_line(model, self.held_out))
        write_atomically(plan.output, model.data, overwrite=plan.overwrite)
        plan.checkpoint_path.unlink(missing_ok=True)
        self.say(
            f"wrote {plan.output}: model {model.id}, {position.steps} steps"
            f" in {position.seconds / 60:.1f} minutes ({position.cpu_seconds / 60:.1f} of processor time)"
        )
