"""Between a model file and its tensors. The library alone knows how they are hashed and checked."""

import json
from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load, save

from isthmus import _core
from isthmus.format.models import Model

WEIGHT_UNIT = 1 << 13  # in the exact codings' networks
WEIGHT_LIMIT = 32767 / WEIGHT_UNIT


def tensors_of(model: Model) -> dict[str, np.ndarray]:
    return {name: tensor.copy() for name, tensor in load(model.data).items()}


def serialise(tensors: Mapping[str, np.ndarray], version: int = 1) -> bytes:
    """The version is the lowest that can hold the model, so that older releases read what they can."""
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    model_id, checksum = _core.model_digests(save(tensors))
    label = {"version": version, "id": model_id, "checksum": checksum}
    return save(tensors, {"isthmus-model": json.dumps(label)})  # one key: several have no fixed order


def description(**fields: object) -> np.ndarray:
    """JSON as a tensor."""
    return np.frombuffer(json.dumps(fields, separators=(",", ":")).encode(), np.uint8)


def to_fixed_point(weights: np.ndarray) -> np.ndarray:
    return np.rint(weights.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT) * WEIGHT_UNIT).astype(np.int16)


def logistic_tables() -> dict[str, np.ndarray]:
    """Those from which the exact codings make their distributions (docs/model-file.md, section 4)."""
    # A place is rounded down when it is looked up, so each entry stands for the middle of its step.
    places = (np.arange(-12 * 256, 12 * 256 + 1) + 0.5) / 256
    return {
        "sigmoid": np.rint(65535 / (1 + np.exp(-places))).astype(np.uint16),
        "powers": np.rint(4096 * np.exp2(np.arange(256) / 256)).astype(np.uint16),
    }
