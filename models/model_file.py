"""Between a model file and its tensors. The library alone knows how they are hashed and checked."""

import json
from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load, save

from isthmus import _core
from isthmus.format.models import Model


def tensors_of(model: Model) -> dict[str, np.ndarray]:
    return {name: tensor.copy() for name, tensor in load(model.data).items()}


def serialise(tensors: Mapping[str, np.ndarray], version: int = 1) -> bytes:
    """Version 1 is the lossy photo coding's, which every release reads. The other codings take 2."""
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    model_id, checksum = _core.model_digests(save(tensors))
    label = {"version": version, "id": model_id, "checksum": checksum}
    return save(tensors, {"isthmus-model": json.dumps(label)})  # one key: several have no fixed order


def description(**fields: object) -> np.ndarray:
    """JSON as a tensor."""
    return np.frombuffer(json.dumps(fields, separators=(",", ":")).encode(), np.uint8)
