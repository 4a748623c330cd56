"""The training pictures: surveyed once, then streamed through a pool of bounded size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from isthmus.api import decompress_array
from isthmus.errors import IsthmusError, LimitError, OptionError
from isthmus.format.encoding import Encoder
from isthmus.format.models import Model
from isthmus.models.training import additions, loop
from isthmus.models.training.plan import Plan
from isthmus.pictures import intake
from isthmus.system import terminal
from isthmus.system.notices import collect_notices

CROP, SAMPLE_SIDE = 192, 512
VALIDATION_QUALITIES = 30, 75
POOL_BYTES = 1 << 30
_LARGE = 1024  # a picture with both sides above this is also used at half size, where it is sharper


@dataclass(frozen=True)
class Entry:
    path: Path
    height: int
    width: int


def read_rgb(path: Path) -> np.ndarray:
    with collect_notices():
        colour = intake.read(path, strip=True).colour
    return np.ascontiguousarray(np.broadcast_to(colour, (*colour.shape[:2], 3)))


def survey(folders: Sequence[Path], smallest: int, say: Callable[[str], None]) -> list[Entry]:
    def read(path: Path) -> Entry:
        height, width, _ = read_rgb(path).shape
        if min(height, width) < smallest:
            raise LimitError(f"it is {width}x{height}, and both sides must be at least {smallest}")
        return Entry(path, height, width)

    return loop.survey(folders, read, say)


def centre(entry: Entry, side: int = SAMPLE_SIDE) -> np.ndarray:
    top, left = max(entry.height - side, 0) // 2, max(entry.width - side, 0) // 2
    return read_rgb(entry.path)[top : top + side, left : left + side].copy()


def split(plan: Plan, smallest: int) -> tuple[list[Entry], list[np.ndarray]]:
    """The pictures to train on, and the middles of the few that give the validation figures."""
    entries, held_out = loop.hold_back(
        survey(plan.folders, smallest, terminal.say),
        survey([plan.validation], 1, terminal.say) if plan.validation else None,
    )
    return entries, [centre(entry) for entry in held_out]


def rates_and_errors(model: Model, samples: Sequence[np.ndarray]) -> str:
    parts = []
    for quality in VALIDATION_QUALITIES:
        step, scores = model.step_for(quality), []
        for pixels in samples:
            data = Encoder(pixels).encode_at_step(model, step)
            decoded = decompress_array(data, model=model, threads=1).reshape(pixels.shape)
            error = max(np.mean(np.square(decoded.astype(np.float32) - pixels)), 1e-3)
            scores.append((8 * len(data) / pixels[..., 0].size, 10 * math.log10(255**2 / error)))
        parts.append("quality {}: {:.3f} bpp, {:.2f} dB".format(quality, *np.mean(scores, axis=0)))
    return "; ".join(parts)


class Crops:
    """Random square crops. If the pictures do not all fit the pool, the oldest is replaced as it goes."""

    def __init__(
        self,
        entries: Sequence[Entry],
        side: int,
        rng: np.random.Generator,
        say: Callable[[str], None],
        pool_bytes: int = POOL_BYTES,
    ) -> None:
        self._entries, self._side, self._rng, self._say = list(entries), side, rng, say
        self._pool_bytes = pool_bytes
        self._pool: list[np.ndarray] = []
        self._waiting: list[Entry] = []
        self._crops_until_swap = math.inf
        self._load_next()
        while self._waiting and self._crops_until_swap == math.inf:
            self._load_next()

    def _load_next(self) -> None:
        while True:
            if not self._entries:
                raise OptionError("none of the training pictures can be read any more")
            if not self._waiting:
                self._waiting = [self._entries[index] for index in self._rng.permutation(len(self._entries))]
            entry = self._waiting.pop()
            try:
                picture = read_rgb(entry.path)
                if picture.shape[:2] == (entry.height, entry.width):
                    break
            except (IsthmusError, OSError):
                pass
            self._say(f"{entry.path}: skipped: it has changed or gone since training began")
            self._entries.remove(entry)
        self._pool.append(picture)
        if min(entry.height, entry.width) > max(_LARGE, 2 * self._side):
            half = entry.width // 2, entry.height // 2
            self._pool.append(np.asarray(Image.fromarray(picture).resize(half, Image.Resampling.LANCZOS)))
        while len(self._pool) > 1 and sum(held.nbytes for held in self._pool) > self._pool_bytes:
            del self._pool[0]
            self._crops_until_swap = 0
        if self._crops_until_swap != math.inf:  # enough crops to pay for the decoding
            self._crops_until_swap = 1 + entry.height * entry.width // (8 * self._side**2)
        weights = np.sqrt([held.size for held in self._pool])  # large pictures count more, but not by area
        self._chances = weights / weights.sum()

    def __iter__(self) -> Iterator[np.ndarray]:
        rng, side = self._rng, self._side
        while True:
            if self._crops_until_swap <= 0:
                self._load_next()
            self._crops_until_swap -= 1
            # A flat crop teaches little, so it is often passed over; never always, or flat areas go wrong.
            while True:
                picture = self._pool[rng.choice(len(self._pool), p=self._chances)]
                top, left = rng.integers(np.subtract(picture.shape[:2], side - 1))
                crop = picture[top : top + side, left : left + side]
                if rng.random() < 0.5 + np.abs(np.diff(crop[::8, :, 1].astype(np.int16))).mean() / 4:
                    break
            crop = additions.sometimes_added_to(np.rot90(crop, int(rng.integers(4))), rng)
            yield crop[::-1] if rng.random() < 0.5 else crop
