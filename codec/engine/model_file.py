"""Model files (safetensors), and the ones that ship in the package."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isthmus.errors import ModelError

if TYPE_CHECKING:
    import numpy as np

    from isthmus.engine.model import Model

VERSION = 1
MAX_BYTES = 64 << 20
_LABEL = "isthmus-model"  # one key: safetensors writes several in no fixed order


def serialise(tensors: Mapping[str, np.ndarray]) -> bytes:
    from safetensors.numpy import save

    from isthmus.engine.model import Model, digest

    label = {"version": VERSION, "id": Model(tensors, "").id, "checksum": digest(tensors, tensors)}
    return save(dict(tensors), {_LABEL: json.dumps(label)})


def _read_label(data: bytes, name: str) -> dict[str, Any]:
    """From the header alone, with no NumPy, so that `info` can name a model without loading it."""
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        label = json.loads(header["__metadata__"][_LABEL])
        version = label["version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ModelError(f"{name!r} is not an Isthmus model file") from None
    if version != VERSION:
        raise ModelError(f"{name!r} is a model file of version {version!r:.20}: it needs a newer Isthmus")
    return label


def parse_model(data: bytes, path: Path) -> Model:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    from isthmus.engine.model import Model, digest

    label = _read_label(data, str(path))
    try:
        tensors = load(data)
        if label.get("checksum") != digest(tensors, tensors):
            raise ValueError("its checksum does not match")
        model = Model(tensors, path.stem)
        if label.get("id") != model.id:
            raise ValueError("its id does not match its contents")
    # KeyError and TypeError are safetensors' answers to a type that NumPy lacks.
    except (ValueError, SafetensorError, KeyError, TypeError, RecursionError) as error:
        raise ModelError(f"the model file {str(path)!r} is damaged: {error!s:.200}") from None
    return model


def load_model(source: str | os.PathLike[str]) -> Model:
    """Read and check a model file. Raises ModelError."""
    path = Path(source)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(f"cannot read the model file {str(path)!r}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ModelError(f"{str(path)!r} is over the limit of {MAX_BYTES >> 20} MiB for a model file")
    return parse_model(data, path)


@functools.cache
def _shipped_paths() -> tuple[Path, ...]:
    """Named TUNE-N.safetensors; oldest first. The package is located, not imported."""
    package = find_spec("isthmus.models")
    assert package and package.origin
    paths = Path(package.origin).with_name("pretrained").glob("*.safetensors")
    return tuple(sorted(paths, key=lambda path: (int(path.stem.rpartition("-")[2]), path.stem)))


@functools.cache
def _shipped_ids() -> dict[str, Path]:
    ids = {}
    for path in _shipped_paths():
        with path.open("rb") as file:
            start = file.read(8)
            ids[_read_label(start + file.read(int.from_bytes(start, "little")), path.name)["id"]] = path
    return ids


_load_shipped = functools.cache(load_model)


def shipped_models() -> tuple[Model, ...]:
    return tuple(map(_load_shipped, _shipped_paths()))


def default_model(tune: str) -> Model:
    """The newest shipped model of this tune."""
    for path in reversed(_shipped_paths()):
        if path.stem.startswith(f"{tune}-"):
            return _load_shipped(path)
    raise ModelError(f"this installation has no model for the tune {tune!r}: reinstall Isthmus")


def shipped_model(model_id: str) -> Model | None:
    """The shipped model with this id; loads no other."""
    return _load_shipped(path) if (path := _shipped_ids().get(model_id)) else None


def shipped_name(model_id: str) -> str | None:
    """Its name, without loading any model."""
    return path.stem if (path := _shipped_ids().get(model_id)) else None
