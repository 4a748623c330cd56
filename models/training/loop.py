"""What every tune's training shares: the clock, progress, checkpoints and the end."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import tensorflow as tf

from isthmus.errors import IsthmusError, ModelError, OptionError
from isthmus.format.models import Model
from isthmus.models.training import checkpoint
from isthmus.models.training.plan import Plan
from isthmus.system.atomic import write_atomically
from isthmus.system.folders import walk_files
from isthmus.system.terminal import describe, say

REPORT_SECONDS, CHECKPOINT_SECONDS, VALIDATION_SECONDS = 30, 60, 300
MOST_SKIPPED_IN_A_ROW = 50
VALIDATION_PICTURES = 6

T = TypeVar("T")


def survey(folders: Sequence[Path], read: Callable[[Path], T], say: Callable[[str], None] = say) -> list[T]:
    """What `read` makes of each file. All are read now, so that a bad one is not named hours later."""
    entries = []

    def skip(path: Path, error: Exception) -> None:
        say(f"{path}: skipped: {describe(error, str(path))}")

    for path in dict.fromkeys(path for folder in folders for path in walk_files(folder, skip)):
        try:
            entries.append(read(path))
        except (IsthmusError, OSError) as error:
            skip(path, error)
    if not entries:
        raise OptionError(f"no usable picture in {', '.join(map(str, folders))}")
    return entries


def hold_back(entries: list[T], validation: list[T] | None) -> tuple[list[T], list[T]]:
    """The entries to train on, and the few for the validation figures."""
    source = validation or entries
    chosen = range(0, len(source), max(1, len(source) // VALIDATION_PICTURES))[:VALIDATION_PICTURES]
    if not validation and len(entries) >= 5 * VALIDATION_PICTURES:
        entries = [entry for index, entry in enumerate(entries) if index not in chosen]
    elif not validation:
        say("too few pictures to hold any back: the validation figures are for training pictures")
    return entries, [source[index] for index in chosen]


def rate_at(peak: float, progress: float) -> np.ndarray:
    """The learning rate, which falls to nearly zero over the last 70% of a run."""
    return np.array(peak * min(1, max(1 - progress, 0) / 0.7 + 0.005), np.float32)


class _Every:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, time.monotonic()

    def is_due(self) -> bool:
        if is_due := time.monotonic() - self._last >= self._seconds:
            self._last = time.monotonic()
        return is_due


class Loop(ABC):
    """A tune supplies the three abstract methods, and calls `run`."""

    def __init__(self, plan: Plan, variables: Sequence[tf.Variable], is_chief: bool = True) -> None:
        """`variables` are all that a checkpoint must hold. If there is one, they are restored from it."""
        self.plan, self._variables, self.is_chief = plan, variables, is_chief
        self.position = checkpoint.Position(plan.tune)
        if plan.checkpoint_path.exists():
            self.position = checkpoint.restore(plan.checkpoint_path, variables, plan.tune)
            say(f"resuming at step {self.position.steps}")

    @abstractmethod
    def step(self, progress: float) -> tuple[float, float]:
        """Takes one step at `progress`, from 0 to 1.

        Returns the loss, NaN if the step was skipped; and `progress`, or what several workers agreed on.
        """

    @abstractmethod
    def model(self, is_final: bool) -> Model:
        """The weights as they are now."""

    @abstractmethod
    def figures(self, model: Model) -> str:
        """How it does on the pictures held back, in real bytes."""

    def run(self) -> None:
        self._validate()
        self._train()
        if not self.is_chief:
            return
        plan, position, model = self.plan, self.position, self.model(is_final=True)
        say(f"validation  {self.figures(model)}")
        write_atomically(plan.output, model.data, overwrite=plan.overwrite)
        plan.checkpoint_path.unlink(missing_ok=True)
        say(
            f"wrote {plan.output}: model {model.id}, {position.steps} steps"
            f" in {position.seconds / 60:.1f} minutes ({position.cpu_seconds / 60:.1f} of processor time)"
        )

    def _progress(self) -> float:
        if self.plan.steps is not None:
            return self.position.steps / self.plan.steps
        assert self.plan.minutes
        return self.position.seconds / (60 * self.plan.minutes)

    def _save_checkpoint(self) -> None:
        if self.is_chief:
            checkpoint.write(self.plan.checkpoint_path, self._variables, self.position)

    def _validate(self) -> None:
        if self.is_chief:
            say(f"validation  {self.figures(self.model(is_final=False))}")

    def _train(self) -> None:
        position = self.position
        report, save, validate = map(_Every, (REPORT_SECONDS, CHECKPOINT_SECONDS, VALIDATION_SECONDS))
        losses: list[float] = []
        skipped, clocks = 0, None
        while True:
            loss, progress = self.step(self._progress())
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
                say(f"step {position.steps + 1} gave NaN and was skipped")
                continue
            position.steps += 1
            losses.append(loss)
            if progress >= 1 or position.steps == self.plan.steps:
                break
            if report.is_due() or earlier is None:
                left = f", {position.seconds * (1 / progress - 1) / 60:.0f} min left" if progress else ""
                say(f"step {position.steps}  {progress:4.0%}  loss {np.mean(losses):.4f}{left}")
                losses.clear()
            if save.is_due() or earlier is None:
                self._save_checkpoint()
            if validate.is_due():
                self._validate()
        self._save_checkpoint()
