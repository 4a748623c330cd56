"""A training run's state on disk, from which --resume goes on."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from isthmus.errors import ModelError
from isthmus.system.atomic import write_atomically


@dataclass
class Position:
    tune: str
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0


def write(path: Path, variables: Sequence[tf.Variable], position: Position) -> None:
    tensors = {str(index): np.asarray(variable) for index, variable in enumerate(variables)}
    write_atomically(
        path, save(tensors, {"position": json.dumps(dataclasses.asdict(position))}), overwrite=True
    )


def restore(path: Path, variables: Sequence[tf.Variable], tune: str) -> Position:
    try:
        with safe_open(path, "numpy") as file:
            position = Position(**json.loads(file.metadata()["position"]))
            values = [file.get_tensor(str(index)) for index in range(len(file.keys()))]
    except (SafetensorError, ValueError, TypeError, KeyError):
        raise ModelError(f"the checkpoint {path} is damaged: delete it to start again") from None
    if position.tune != tune or [value.shape for value in values] != [tuple(v.shape) for v in variables]:
        raise ModelError(f"the checkpoint {path} is of another tune or network: resume with the same options")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    return position
