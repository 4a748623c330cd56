"""What the networks train on. The library codes crops and says what it showed them, so inputs have one
definition."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from isthmus import _core
from isthmus.format.models import Model
from isthmus.models.lossless.weights import INPUTS, PLANES
from isthmus.models.training.pools import Pools, Shelf
from isthmus.pictures import intake
from isthmus.system.notices import collect_notices

EXAMPLE = np.dtype([("inputs", np.int16, INPUTS), ("edges", np.int32, 2), ("spread", np.int32)])

POOL = 1 << 20  # examples a plane
KEPT = 4  # one sample of a crop in this many, so that the pool spans more crops


def read_samples(path: Path) -> np.ndarray:
    """[height, width, 1 or 3], with the file's own depth."""
    with collect_notices():
        picture = intake.read(path, strip=True, exact=True)
        return (intake.read(path, strip=True) if picture.palette else picture).colour


def _deepened(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a raw converter leaves it: 10 to 16 bits, under another tone curve, with noise in the low ones."""
    top = 2 ** int(rng.integers(10, 17)) - 1
    shades = (crop + 0.5 + rng.normal(0, rng.uniform(0.1, 0.5), crop.shape)).clip(0, 256) / 256
    mixed = shades @ (np.eye(3) + rng.normal(0, 0.05, (3, 3)))[: crop.shape[2], : crop.shape[2]]
    return np.rint(top * mixed.clip(0, 1) ** rng.uniform(0.8, 2.2))


def _through_jpeg(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    file, image = io.BytesIO(), Image.fromarray(crop if crop.shape[2] == 3 else crop[..., 0])
    image.save(file, "JPEG", quality=int(rng.integers(80, 100)), subsampling=int(rng.integers(3)))
    return np.asarray(Image.open(file)).reshape(crop.shape)


def varied(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned, and now and then made into a kind of picture that a folder of photographs lacks."""
    crop = np.rot90(crop[:: rng.choice((1, -1))], int(rng.integers(4)))
    kind = rng.random()
    if crop.dtype == np.uint8 and kind < 0.12:
        crop = (_deepened if kind < 0.06 else _through_jpeg)(crop, rng)
    return np.rint(crop.mean(2, keepdims=True)) if rng.random() < 0.06 else crop


class Examples:
    def __init__(self, paths: Sequence[Path], side: int, vary: bool, rng: np.random.Generator) -> None:
        self._side, self._vary, self._rng = side, vary, rng
        self._shelf, self._pools = Shelf(paths, read_samples, rng), Pools(PLANES, POOL, EXAMPLE, rng)
        self._drawn = 0

    def _add_crop(self, picture: np.ndarray, model: Model) -> None:
        rng, side = self._rng, self._side
        # On a multiple of 8, as tiles are: the networks are told a pixel's phase.
        top, left = 8 * rng.integers(np.subtract(picture.shape[:2], side).clip(0) // 8 + 1)
        crop = picture[top : top + side, left : left + side]
        crop = np.ascontiguousarray(varied(crop, rng) if self._vary else crop, np.uint16)
        bound = int(rng.geometric(0.4)) if rng.random() < 0.08 else 0
        found = np.frombuffer(_core.lossless_examples(model.handle, crop, bound), EXAMPLE)
        for plane, examples in enumerate(found.reshape(crop.shape[2], -1)):
            self._pools.add(plane, examples[rng.integers(len(examples), size=len(examples) // KEPT + 1)])

    def draw(self, count: int, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """[PLANES, count] examples, and which planes have any. `model` makes the errors that they show."""
        self._drawn += count
        while KEPT * self._pools.added[0] < self._drawn + POOL // 4:
            picture = self._shelf.take()
            for _ in range(1 + round(np.sqrt(picture[..., 0].size) / 1024)):  # large pictures count more
                self._add_crop(picture, model)
        return self._pools.draw(count)
