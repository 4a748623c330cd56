"""Handing a picture file to the reader for its format."""

from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.cost import Shape
from isthmus.format.limits import MAX_PIXELS, check_dimensions
from isthmus.format.signatures import identify
from isthmus.pictures.intake import extras
from isthmus.pictures.intake.decoded import Decoded, Request
from isthmus.pictures.intake.pillow import our_errors

# Each format has a module of its name, whose class `File` is made from the file's bytes and `max_pixels`.
# Making one walks the file's structure, under the limits, and sets `shape`, but decodes nothing.
# Its `read(request)` gives a Decoded.
READERS = ("PNG", "JPEG", "WebP", "AVIF", "TIFF", "BMP", "GIF", "PNM", "HEIC", "JPEG XL")


def identify_picture(prefix: bytes) -> str:
    name = identify(prefix)
    if name and name in READERS:
        return name
    if not prefix:
        raise UnsupportedFormatError("the file is empty")
    if name == "Isthmus":
        raise UnsupportedFormatError("the file is already an Isthmus file")
    cause = f"{name}, which is not read" if name else "not a picture in a known format"
    raise UnsupportedFormatError(f"the file is {cause}; use one of {', '.join(READERS)}")


def measure(data: bytes, max_pixels: int = MAX_PIXELS) -> Shape:
    """As stored, with nothing decoded, and the most channels and depth that reading it may give."""
    return _open(data, max_pixels).shape


def decode(data: bytes, request: Request) -> Decoded:
    with our_errors(identify_picture(data)):
        return _open(data, request.max_pixels).read(request)


def load_readers(*, optional: bool = False) -> None:
    """Each is otherwise imported for the first file that needs it. `optional` adds the extra's libraries."""
    for name in READERS:
        _reader(name)
    for library in extras.LIBRARIES if optional else ():
        with suppress(ImportError):
            import_module(library)


def _reader(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name.lower().replace(' ', '_')}")


def _open(data: bytes, max_pixels: int) -> Any:
    name = identify_picture(data)
    with our_errors(name):
        file = _reader(name).File(data, max_pixels)
    width, height, *_ = file.shape
    if min(width, height) < 1:
        raise DamagedFileError(f"the {name} is damaged: its header gives a size of {width}x{height}")
    check_dimensions(width, height, max_pixels)
    return file
