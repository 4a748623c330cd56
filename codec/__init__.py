"""Isthmus, a learned image codec. Importing it also teaches Pillow to open and save `.isth` files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isthmus import pillow_plugin
from isthmus.api import (
    Info,
    compress,
    compress_to,
    decompress,
    decompress_array,
    info,
    load_model,
    memory_to_compress,
    memory_to_decompress,
    memory_to_restore,
    restore,
    restore_pieces,
)
from isthmus.errors import (
    DamagedFileError,
    IsthmusError,
    IsthmusWarning,
    LimitError,
    ModelError,
    OptionError,
    UnsupportedFormatError,
)
from isthmus.format.models import Model

if TYPE_CHECKING:
    from isthmus.arrays import pack_array, unpack_array
    from isthmus.tensors.coder import TensorCoder

    __version__: str

__all__ = [
    "DamagedFileError",
    "Info",
    "IsthmusError",
    "IsthmusWarning",
    "LimitError",
    "Model",
    "ModelError",
    "OptionError",
    "TensorCoder",
    "UnsupportedFormatError",
    "__version__",
    "compress",
    "compress_to",
    "decompress",
    "decompress_array",
    "info",
    "load_model",
    "memory_to_compress",
    "memory_to_decompress",
    "memory_to_restore",
    "pack_array",
    "restore",
    "restore_pieces",
    "unpack_array",
]

# These bring in NumPy, which `--help` and most Pillow programs never need.
_LAZY = {
    "TensorCoder": "isthmus.tensors.coder",
    "pack_array": "isthmus.arrays",
    "unpack_array": "isthmus.arrays",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("isthmus")
        if name in _LAZY:
            return getattr(import_module(_LAZY[name]), name)
        raise AttributeError(f"module 'isthmus' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


pillow_plugin.register()
