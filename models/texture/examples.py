"""Crops to learn from: originals beside what the integer codec makes of them, at every quality."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from isthmus import _core
from isthmus.api import decompress_array
from isthmus.format.encoding import Encoder
from isthmus.format.models import Model
from isthmus.models.program import BLOCK_CELLS
from isthmus.models.texture.network import Sources, sources

SIDE = 16  # of an example, in cells
MARGIN = 2  # the cells around it that the stage sees
_POOL, _EXAMPLES_A_PAIR = 192, 16
_QUALITIES = 25, 90
_GRAINY_SHARE = 0.15  # published photographs are mostly scaled down, which removes a camera's noise


class Pair(NamedTuple):
    original: np.ndarray
    decoded: np.ndarray
    sources: Sources


def pair_of(pixels: np.ndarray, model: Model, step: int) -> Pair:
    """`pixels` is RGB, in whole blocks, and `model` has a stage, so that its files have a map."""
    data = Encoder(pixels).encode_at_step(model, step)
    blocks = np.array(pixels.shape[:2]) // (4 * BLOCK_CELLS)
    marks = np.frombuffer(_core.texture_map(data) or bytes(int(blocks.prod())), np.uint8).reshape(blocks)
    decoded = decompress_array(data, model=model, threads=1, texture=False)
    return Pair(pixels, decoded, sources(decoded, marks, step))


def _grainy(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = Image.fromarray(rng.normal(128, 30, crop.shape[:2]).clip(0, 255).astype(np.uint8))
    grain = np.asarray(noise.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.7))), np.float32)
    grain = (grain - grain.mean()) / grain.std() * rng.uniform(1, 4)
    return np.rint(crop + grain[..., None]).clip(0, 255).astype(np.uint8)


def batches(
    crops: Iterator[np.ndarray], model: Model, count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, ...]]:
    """The fields of `count` pairs, each stacked. Only the sources have the margin."""
    pool: list[Pair] = []
    examples: list[tuple[np.ndarray, ...]] = []
    while True:
        crop = next(crops)
        crop = _grainy(crop, rng) if rng.random() < _GRAINY_SHARE else crop
        pool = [*pool[1 - _POOL :], pair_of(crop, model, model.step_for(rng.uniform(*_QUALITIES)))]
        for index in rng.integers(len(pool), size=min(len(pool), _EXAMPLES_A_PAIR)):
            original, decoded, given = pool[index]
            y, x = rng.integers(MARGIN, np.subtract(given.luma.shape[:2], SIDE + MARGIN - 1))
            # Where the map is empty there is nothing to learn, but a folder may hold nothing else.
            if not given.busy[y : y + SIDE, x : x + SIDE].any() and rng.random() < 0.95:
                continue
            pixels = np.s_[4 * y : 4 * (y + SIDE), 4 * x : 4 * (x + SIDE)]
            cells = np.s_[y - MARGIN : y + SIDE + MARGIN, x - MARGIN : x + SIDE + MARGIN]
            examples.append((original[pixels], decoded[pixels], *(part[cells] for part in given)))
            if len(examples) == count:
                yield tuple(map(np.stack, zip(*examples, strict=True)))
                examples = []
