"""The TensorFlow side of Isthmus. Importing this package does not itself import TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isthmus.models.entropy_bottleneck import EntropyBottleneck
    from isthmus.models.tfc import from_tfc

__all__ = ["EntropyBottleneck", "from_tfc"]

_HOMES = {"EntropyBottleneck": "entropy_bottleneck", "from_tfc": "tfc"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        except ModuleNotFoundError as error:
            if error.name not in ("keras", "tensorflow"):
                raise
            message = f'{name} needs TensorFlow: in the project\'s folder, run pip install ".[train]"'
            raise ModuleNotFoundError(message, name=error.name) from None
