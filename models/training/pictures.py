"""The training pictures: surveyed once, then streamed through a pool of bounded size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from isthmus.errors import IsthmusError, LimitError, OptionError
from isthmus.models.training import loop
from isthmus.pictures import intake
from isthmus.system.notices import collect_notices

POOL_BYTES = 1 << 30
_LARGE = 1024  # a picture with both sides above this is also used at half size, where it is sharper
_CUT_OUT_SHARE = 0.08  # of crops; photographs alone have almost no flat colour to learn from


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


def centre(entry: Entry, side: int) -> np.ndarray:
    top, left = max(entry.height - side, 0) // 2, max(entry.width - side, 0) // 2
    return read_rgb(entry.path)[top : top + side, left : left + side].copy()


def cut_out(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An ellipse of the crop on a flat background, which is most often white, as in a shop's pictures."""
    side = len(crop)
    y, x = np.ogrid[:side, :side]
    (top, left), (tall, wide) = rng.uniform(0, side, 2), rng.uniform(0.2 * side, 0.7 * side, 2)
    inside = (1 - np.hypot((y - top) / tall, (x - left) / wide)) * min(tall, wide) / rng.uniform(1, 3)
    backgrounds = np.full(3, 255), rng.integers(0, 256, 3), rng.integers(-100, 356, 3).clip(0, 255)
    background = backgrounds[rng.integers(len(backgrounds))]
    return np.rint(background + inside.clip(0, 1)[..., None] * (crop - background)).astype(np.uint8)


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
            # A flat crop teaches little, so it is mostly passed over; never always, or flat areas go wrong.
            while True:
                picture = self._pool[rng.choice(len(self._pool), p=self._chances)]
                top, left = rng.integers(np.subtract(picture.shape[:2], side - 1))
                crop = picture[top : top + side, left : left + side]
                if rng.random() < 0.15 + np.abs(np.diff(crop[::8, :, 1].astype(np.int16))).mean() / 4:
                    break
            crop = np.rot90(crop, int(rng.integers(4)))
            if rng.random() < _CUT_OUT_SHARE:
                crop = cut_out(crop, rng)
            yield crop[::-1] if rng.random() < 0.5 else crop
