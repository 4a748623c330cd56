"""Between float weights and a JPEG model file (docs/jpeg-coding.md, section 7)."""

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

POSITIONS, NETWORKS = 64, 65  # the last network is for a block's reach
INPUTS, HIDDEN, OUTPUTS = 40, 16, 16
GUESSES, REACHES = 7, 15
OWN_TAPS, NEAR_TAPS = 8, 4
LAYERS = "first", "last"

_ZIGZAG = np.array(
    sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
)  # row and column


def _taps() -> np.ndarray:
    """The nearest frequencies: of the block itself, those coded earlier; of its neighbours, any."""
    rows = []
    for position, place in enumerate(_ZIGZAG):
        nearest = np.argsort(np.square(_ZIGZAG - place).sum(1), kind="stable")[1:]
        # Its own position reads as zero until it is coded, and so pads the list.
        earlier = [*nearest[nearest > position], *[position] * OWN_TAPS]
        rows.append([*earlier[:OWN_TAPS], *nearest[:NEAR_TAPS]])
    return np.array(rows, np.int16)


def untrained(seed: int) -> dict[str, np.ndarray]:
    """Each layer is [network, inputs, outputs]. The last input is a constant."""
    rng = np.random.default_rng(seed)
    return {
        "first": rng.normal(0, 1 / np.sqrt(INPUTS), (NETWORKS, INPUTS, HIDDEN)),
        "last": rng.normal(0, 0.01, (NETWORKS, HIDDEN, OUTPUTS)),
    }


def to_float(model: Model) -> dict[str, np.ndarray]:
    tensors = tensors_of(model)
    return {name: tensors[name] / WEIGHT_UNIT for name in LAYERS}


def to_model(weights: Mapping[str, np.ndarray]) -> Model:
    tensors = {name: to_fixed_point(weights[name]) for name in LAYERS} | logistic_tables()
    tensors |= {"taps": _taps(), "decoder": description(coding="jpeg")}
    return Model(serialise(tensors, version=2), "jpeg")
