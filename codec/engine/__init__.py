"""The learned transform and its entropy coding: arrays to segments and back, in integers throughout."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isthmus.engine.model_file import default_model, load_model, shipped_model, shipped_models, shipped_name
from isthmus.engine.program import MAX_STEP, MIN_STEP, SCALES, TUNES
from isthmus.system.machine import available_cores

if TYPE_CHECKING:
    from isthmus.engine.model import Model
    from isthmus.engine.pyramid import decode, encode, encode_at_quality

__all__ = [
    "MAX_STEP",
    "MIN_STEP",
    "SCALES",
    "TUNES",
    "Model",
    "available_cores",
    "decode",
    "default_model",
    "encode",
    "encode_at_quality",
    "load_model",
    "shipped_model",
    "shipped_models",
    "shipped_name",
]

# These import NumPy, which `info` and `--help` do without.
_LAZY = {"Model": "model", "decode": "pyramid", "encode": "pyramid", "encode_at_quality": "pyramid"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
