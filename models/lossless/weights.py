"""Between float weights and a lossless model file (docs/lossless-coding.md, section 8)."""

from collections.abc import Mapping

import numpy as np

from isthmus.format.models import Model
from isthmus.models.model_file import (
    WEIGHT_UNIT,
    description,
    logistic_tables,
    serialise,
    tensors_of,
    to_fixed_point,
)

PLANES, INPUTS, COMPONENTS = 3, 48, 3
CONSTANT_INPUT = 22
WIDTHS = 48, 32
LAYERS = "first", "second", "last"

# How the networks learn while they code: section 7.
LEARNING = {
    "first_rate": 600,
    "second_rate": 600,
    "last_rate": 400,
    "settling": 256,
    "lasting": 64,
    "period": 4,
}


def untrained(seed: int, widths: tuple[int, int] = WIDTHS) -> dict[str, np.ndarray]:
    """Each layer is [plane, inputs, outputs]. It predicts the base, with three different scales."""
    rng, (first, second) = np.random.default_rng(seed), widths
    last = rng.normal(0, 0.005, (PLANES, INPUTS + second, 3 * COMPONENTS))
    last[:, CONSTANT_INPUT, 2 * COMPONENTS :] = 0, 1, 2
    return {
        "first": rng.normal(0, 0.7 / np.sqrt(INPUTS), (PLANES, INPUTS, first)),
        "second": rng.normal(0, 1 / np.sqrt(first), (PLANES, first, second)),
        "last": last,
    }


def to_float(model: Model) -> dict[str, np.ndarray]:
    tensors = tensors_of(model)
    return {name: tensors[name] / WEIGHT_UNIT for name in LAYERS}


def to_tensors(weights: Mapping[str, np.ndarray], **learning: int) -> dict[str, np.ndarray]:
    layers = {name: to_fixed_point(weights[name]) for name in LAYERS}
    return layers | logistic_tables() | {"decoder": description(coding="lossless", **LEARNING | learning)}


def to_model(weights: Mapping[str, np.ndarray], **learning: int) -> Model:
    return Model(serialise(to_tensors(weights, **learning), version=2), "lossless")
