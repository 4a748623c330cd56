"""Handing a picture file to the reader for its format."""

from contextlib import suppress
from importlib import import_module
from types import ModuleType

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.limits import MAX_PIXELS, check_dimensions
from isthmus.format.signatures import identify
from isthmus.pictures.intake import extras
from isthmus.pictures.intake.decoded import Decoded, Request
from isthmus.pictures.intake.pillow import our_errors

# Each module has a class `File`, made from the file's bytes and `max_pixels`. Making one walks the file's
# structure, under the limits, and sets `size`, but decodes nothing. Its `read(request)` gives a Decoded.
_READERS = {
    "PNG": "png",
    "JPEG": "jpeg",
    "WebP": "webp",
    "AVIF": "avif",
    "TIFF": "tiff",
    "BMP": "bmp",
    "GIF": "gif",
    "PNM": "pnm",
    "HEIC": "heic",
    "JPEG XL": "jpeg_xl",
}


def identify_picture(prefix: bytes) -> str:
    name = identify(prefix)
    if name in _READERS:
        return name
    if not prefix:
        raise UnsupportedFormatError("the file is empty")
    if name == "Isthmus":
        raise UnsupportedFormatError("the file is already an Isthmus file")
    cause = f"{name}, which is not read" if name else "not a picture in a known format"
    raise UnsupportedFormatError(f"the file is {cause}; use one of {', '.join(_READERS)}")


def is_read(format: str) -> bool:
    return format in _READERS


def measure(data: bytes, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """The width and height as stored, with nothing decoded. Raises what `read` would for that structure."""
    name = identify_picture(data)
    with our_errors(name):
        return _checked(name, _reader(name).File(data, max_pixels).size, max_pixels)


def decode(data: bytes, request: Request) -> Decoded:
    name = identify_picture(data)
    with our_errors(name):
        file = _reader(name).File(data, request.max_pixels)
        _checked(name, file.size, request.max_pixels)
        return file.read(request)


def load_readers(*, optional: bool = False) -> None:
    """Each is otherwise imported for the first file that needs it. `optional` adds the extra's libraries."""
    for name in _READERS:
        _reader(name)
    for library in extras.LIBRARIES if optional else ():
        with suppress(ImportError):
            import_module(library)


def _reader(name: str) -> ModuleType:
    return import_module(f"{__package__}.{_READERS[name]}")


def _checked(name: str, size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    if min(size) < 1:
        raise DamagedFileError(f"the {name} is damaged: its header gives a size of {size[0]}x{size[1]}")
    check_dimensions(*size, max_pixels)
    return size
