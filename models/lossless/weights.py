"""Between float weights and a lossless model file (docs/lossless-coding.md, section 8)."""

from collections.abc import Mapping

import numpy as np

from isthmus.format.models import Model
from isthmus.models.model_file import description, serialise, tensors_of

PLANES, INPUTS, COMPONENTS = 3, 48, 3
CONSTANT_INPUT = 22
WIDTHS = 48, 32
LAYERS = "first", "second", "last"
WEIGHT_UNIT = 1 << 13
WEIGHT_LIMIT = 32767 / WEIGHT_UNIT

# How the networks learn while they code: section 7.
LEARNING = {
    "first_rate": 600,
    "second_rate": 600,
    "last_rate": 400,
    "settling": 256,
    "lasting": 64,
    "period": 2,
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
    layers = {name: weights[name].clip(-WEIGHT_LIMIT, WEIGHT_LIMIT) * WEIGHT_UNIT for name in LAYERS}
    # A place is rounded down when it is looked up, so each entry stands for the middle of its step.
    places = (np.arange(-12 * 256, 12 * 256 + 1) + 0.5) / 256
    return {name: np.rint(layer).astype(np.int16) for name, layer in layers.items()} | {
        "sigmoid": np.rint(65535 / (1 + np.exp(-places))).astype(np.uint16),
        "powers": np.rint(4096 * np.exp2(np.arange(256) / 256)).astype(np.uint16),
        "decoder": description(coding="lossless", **LEARNING | learning),
    }


def to_model(weights: Mapping[str, np.ndarray], **learning: int) -> Model:
    return Model(serialise(to_tensors(weights, **learning), version=2), "lossless")
