"""The starting weights are the mean of what the coder has learned by the end of many small pictures.

Each round codes a few crops from the present weights, and takes the mean of where they end up. So the weights
move to a place from which any one picture has little left to learn.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from isthmus import _core

# These two follow codec/core/src/graphics/mixer.h.
UNIT = 1 << 10  # of a stored weight
PARTS = {"votes": 7 * 65 * 16, "biases": 4096, "taps": 4 * 2 * 21, "runs": 3 * 128}

CROPS_A_ROUND = 4
_SIDES = (64, 128, 256, 512)
_BOUNDS = (0, 0, 0, 3, 8, 19)  # exact, and those of qualities 90, 75 and 50


class Crop(NamedTuple):
    samples: np.ndarray
    bound: int


def released() -> np.ndarray:
    return np.frombuffer(_core.graphics_weights(), np.int16)


def draw_crops(pictures: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[Crop]:
    """Without end. Pictures are uint8, [height, width, channels]."""
    while True:
        picture, side = pictures[int(rng.integers(len(pictures)))], rng.choice(_SIDES)
        top, left = (rng.integers(max(length - side, 0) + 1) for length in picture.shape[:2])
        yield Crop(picture[top : top + side, left : left + side].copy(), int(rng.choice(_BOUNDS)))


def train(crops: Iterator[Crop], count: int) -> np.ndarray:
    """Stored weights from `count` crops, starting from zeros."""
    weights = np.zeros(sum(PARTS.values()))
    rounds = max(count // CROPS_A_ROUND, 1)
    late = []
    for number in range(rounds):
        weights = np.mean([_learn(weights, next(crops))[0] for _ in range(CROPS_A_ROUND)], axis=0)
        if number >= rounds * 3 // 4:  # Their mean forgets which crops happened to come last.
            late.append(weights)
    limits = np.iinfo(np.int16)
    return np.rint(np.mean(late, axis=0) / UNIT).clip(limits.min, limits.max).astype(np.int16)


def coded_size(stored: np.ndarray, crops: Sequence[Crop]) -> int:
    return sum(_learn(stored.astype(np.int32) * UNIT, crop)[1] for crop in crops)


def as_c(stored: np.ndarray) -> str:
    """The text of a weights.c."""
    lines = [
        "/* Where every band's weights start (docs/graphics-coding.md, section 8). "
        "They are part of the format. */",
        '#include "graphics/mixer.h"',
        "",
        "/* clang-format off */",
        "const int16_t isth_graphics_weights[WEIGHTS] = {",
    ]
    for name, part in zip(PARTS, np.split(stored, np.cumsum(list(PARTS.values()))[:-1]), strict=True):
        wrapped = textwrap.wrap(" ".join(f"{weight}," for weight in part), 150)
        lines += [f"/* {name} */", *(line.replace(" ", "") for line in wrapped)]
    return "\n".join([*lines, "};", ""])


def _learn(weights: np.ndarray, crop: Crop) -> tuple[np.ndarray, int]:
    learned = np.rint(weights).astype(np.int32)
    return learned, _core.learn_graphics(crop.samples, crop.bound, learned)
