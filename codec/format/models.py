"""Model files, and the ones that ship in the package."""

from __future__ import annotations

import functools
import os
import re
from importlib.util import find_spec
from pathlib import Path

from isthmus import _core
from isthmus.errors import ModelError, OptionError

TUNES = ("perceptual", "psnr")  # of the lossy photo coding
EXACT_TUNES = ("lossless", "jpeg")


class Model:
    """A trained model, from `isthmus.load_model`. Its `id`, `name` and `tune` are public."""

    def __init__(self, data: bytes, name: str) -> None:
        """From the bytes of a model file. Raises ModelError, naming the flaw."""
        self.data, self.name = data, name
        self.handle, self.id, self.tune = _core.open_model(data)

    def __repr__(self) -> str:
        return f"Model(name={self.name!r}, id={self.id!r}, tune={self.tune!r})"

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return Model, (self.data, self.name)

    def step_for(self, quality: float) -> int:
        """A lossy model's step code for a quality from 0 to 100."""
        return _core.model_step(self.handle, quality)


def read_model(source: str | os.PathLike[str]) -> Model:
    """Read and check a model file. Raises ModelError."""
    path = Path(source)
    try:
        with path.open("rb") as file:
            return Model(file.read(_core.MAX_MODEL_BYTES + 1), path.stem)
    except OSError as error:
        raise ModelError(f"cannot read the model file {str(path)!r}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(str(error).replace("model file", f"model file {str(path)!r}", 1)) from None


def resolve_model(model: Model | str | os.PathLike[str]) -> Model:
    """What `model=` means. A shipped model's name wins over a file of that name."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise OptionError(f"model must be a Model, a path or a name, not {type(model).__name__}")
    if isinstance(model, str) and model in _shipped_paths():
        return _load_shipped(model)
    if isinstance(model, str) and re.fullmatch(r"[\w-]+", model) and not os.path.lexists(model):
        raise _UnknownName(f"model {model!r} is neither a file nor one of {', '.join(_shipped_paths())}")
    return read_model(model)


class _UnknownName(OptionError, ModelError):
    """It may have been meant as a name, which is an option, or as a file, whose absence is a ModelError."""


@functools.cache
def _shipped_paths() -> dict[str, Path]:
    """By name, which is TUNE-N or TUNE-N-VARIANT; oldest first. The package is located, not imported."""
    package = find_spec("isthmus.models")
    assert package and package.origin
    paths = Path(package.origin).with_name("pretrained").glob("*.safetensors")
    return {path.stem: path for path in sorted(paths, key=lambda p: (int(p.stem.split("-")[1]), p.stem))}


@functools.cache
def _shipped_names() -> dict[str, str]:
    """By id."""
    return {_core.read_model_id(path.read_bytes()): name for name, path in _shipped_paths().items()}


@functools.cache
def _load_shipped(name: str) -> Model:
    return read_model(_shipped_paths()[name])


def shipped_models() -> tuple[Model, ...]:
    return tuple(map(_load_shipped, _shipped_paths()))


@functools.cache
def exact_model_files() -> _core.ModelFiles:
    """The names and bytes of the shipped models that a reversible file's pieces may need."""
    paths = _shipped_paths().items()
    return tuple(
        (name.encode(), path.read_bytes()) for name, path in paths if name.split("-")[0] in EXACT_TUNES
    )


def default_model(tune: str) -> Model:
    """The newest shipped model of this tune that is not a variant."""
    names = list(_shipped_paths())
    index = _core.default_model(tune, tuple((name.encode(), b"") for name in names))
    if index < 0:
        raise ModelError(f"this installation has no model for the tune {tune!r}: reinstall Isthmus")
    return _load_shipped(names[index])


def shipped_name(model_id: str) -> str | None:
    """Without loading any model."""
    return _shipped_names().get(model_id)


def model_for(model_id: str, given: Model | None) -> Model | None:
    """The model that a file with this id is to be decoded with; None if it needs none, or none is known."""
    if not model_id:
        return None
    if given and given.id == model_id:
        return given
    name = shipped_name(model_id)
    needed = _load_shipped(name) if name else None
    if given:
        known = tuple((os.fsencode(model.name), model.data) for model in (needed, given) if model)
        _core.check_model(given.handle, model_id, known)
    return needed
