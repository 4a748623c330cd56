"""The libraries of the `formats` extra, each imported only for a file that needs it."""

from importlib import import_module
from types import ModuleType

from isthmus.errors import UnsupportedFormatError

LIBRARIES = ("imagecodecs", "pi_heif")


def need(module: str, kind: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise UnsupportedFormatError(
            f"reading {kind} needs an extra: pip install 'isthmus[formats]'"
        ) from None
