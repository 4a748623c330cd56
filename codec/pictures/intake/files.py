"""Having Pillow decode a picture file, under our limits and with our errors."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import BinaryIO

from PIL import Image, ImageFile

from isthmus.errors import DamagedFileError, IsthmusError, LimitError, OptionError, UnsupportedFormatError
from isthmus.format.limits import check_dimensions
from isthmus.format.signatures import identify
from isthmus.pictures.intake import headers, jpeg, png
from isthmus.pictures.intake.headers import Facts
from isthmus.system.notices import notify

# For each format: Pillow's name for it, and the module that registers it. No other reader is ever run.
_READERS = {
    "PNG": ("PNG", "PIL.PngImagePlugin"),
    "JPEG": ("JPEG", "PIL.JpegImagePlugin"),
    "WebP": ("WEBP", "PIL.WebPImagePlugin"),
    "AVIF": ("AVIF", "PIL.AvifImagePlugin"),
    "TIFF": ("TIFF", "PIL.TiffImagePlugin"),
    "BMP": ("BMP", "PIL.BmpImagePlugin"),
    "GIF": ("GIF", "PIL.GifImagePlugin"),
    "PNM": ("PPM", "PIL.PpmImagePlugin"),
    "HEIC": ("HEIF", "pillow_heif"),
    "JPEG XL": ("JXL", "pillow_jxl"),
}
_PLUGIN_PACKAGES = {"HEIC": "pillow-heif", "JPEG XL": "pillow-jxl-plugin"}
_TIFF_SIZE, _TIFF_TILE_SIZE = (256, 257), (322, 323)
_ORDINARY_TILE_PIXELS = 1 << 22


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


def measure(data: bytes, max_pixels: int) -> tuple[int, int]:
    name = identify_picture(data)
    return _canvas_size(name, data, max_pixels) or _open(name, data, max_pixels).size


def decode(data: bytes, max_pixels: int) -> tuple[Image.Image, Facts]:
    name = identify_picture(data)
    _canvas_size(name, data, max_pixels)
    image = _open(name, data, max_pixels)
    if name == "JPEG":
        image.fp = io.BytesIO(jpeg.without_false_end(data))
    return image, _load(image, name, data)


def load_given(image: Image.Image, max_pixels: int) -> Facts:
    """Load the caller's image. While its file is still open, it gets the checks that a file gets."""
    if 0 in image.size:
        raise OptionError(f"the picture is empty ({image.width}x{image.height})")
    name, data = image.format or "picture", b""
    with _our_errors(name):
        _check_size(image, max_pixels)
        if isinstance(image, ImageFile.ImageFile) and image.tile:
            if name == "EPS":
                raise UnsupportedFormatError(
                    "PostScript (EPS) is not read: Pillow would run Ghostscript on it"
                )
            if image.fp is None or getattr(image.fp, "closed", False):
                raise OptionError("the image's file was closed before its pixels were loaded")
            position = image.fp.tell()
            image.fp.seek(0)
            data = image.fp.read()
            image.fp.seek(position)
            name = identify(data) or name
    if name == "JPEG" and data:
        jpeg.without_false_end(data)
    return _load(image, name, data)


def _canvas_size(name: str, data: bytes, max_pixels: int) -> tuple[int, int] | None:
    """The checked size, if this format's reader would allocate before it could be asked for one."""
    size = headers.canvas_size(name, data)
    if size is None or 0 in size:
        return None
    check_dimensions(*size, max_pixels)
    return size


def _open(name: str, data: bytes, max_pixels: int) -> ImageFile.ImageFile:
    # Not `Image.open`, which would apply Pillow's pixel limit, try other readers, and hide the cause.
    reader = _reader(name, data[:16])
    with _our_errors(name):
        image = reader(io.BytesIO(data), "")
        _check_size(image, max_pixels)
    return image


def _reader(name: str, prefix: bytes) -> Callable[[BinaryIO, str], ImageFile.ImageFile]:
    pillow_name, module = _READERS[name]
    if name == "JPEG":  # The registered reader also parses a phone's extra pictures, and warns about them.
        return import_module(module).JpegImageFile
    if pillow_name not in Image.OPEN:
        try:
            plugin = import_module(module)
        except ImportError:
            package = _PLUGIN_PACKAGES.get(name, "pillow")
            raise UnsupportedFormatError(f"reading {name} needs a plugin: pip install {package}") from None
        if name == "HEIC":
            plugin.register_heif_opener()
    reader, accepts = Image.OPEN[pillow_name]
    if accepts and isinstance(accepts(prefix), str):  # Pillow's way of saying that a library is missing.
        raise UnsupportedFormatError(f"this build of Pillow cannot read {name}")
    return reader


def _check_size(image: Image.Image, max_pixels: int) -> None:
    check_dimensions(*image.size, max_pixels)
    if tags := getattr(image, "tag_v2", None):
        width, height = (int(tags.get(tag, 0)) for tag in _TIFF_TILE_SIZE)
        if width * height > max(max_pixels, _ORDINARY_TILE_PIXELS):
            raise LimitError(
                f"the TIFF's tiles are {width}x{height}, over the limit of {max_pixels:,} pixels"
            )


def _load(image: Image.Image, name: str, data: bytes) -> Facts:
    """`data` is the image's file, or empty if that is no longer known."""
    with _our_errors(name):
        facts = headers.read_facts(image, name, data)
        several = _has_more_frames(image)
        if name == "PNG" and data:
            png.load(image, data, facts)
        elif isinstance(image, ImageFile.ImageFile) and image.tile:
            _load_whole(image)
        else:
            image.load()
    if facts.preview:
        notify("only the TIFF's first picture, a small preview, was compressed; is this a camera's raw file?")
    elif facts.animated:
        notify(f"the {name} is an animation; only the one frame that its plugin reads was compressed")
    elif several:
        unit = "page" if name == "TIFF" else "frame"
        which = f"{unit} {image.tell() + 1}" if image.tell() else f"the first {unit}"
        notify(f"the {name} has several {unit}s; only {which} was compressed")
    return facts


def _has_more_frames(image: Image.Image) -> bool:
    if image.format == "MPO":  # The rest of a phone's JPEG is previews, depth maps and gain maps.
        return False
    with suppress(Exception):  # To answer, Pillow reads on in a file that may be damaged or closed by now.
        return bool(getattr(image, "is_animated", False))
    return False


def _load_whole(image: ImageFile.ImageFile) -> None:
    """Load it, whatever the program has set Pillow's LOAD_TRUNCATED_IMAGES and MAX_IMAGE_PIXELS to."""

    def read(count: int) -> bytes:
        if image.fp and (block := image.fp.read(count)):
            return block
        raise OSError("image file is truncated")

    tags = getattr(image, "tag_v2", None)
    if tags and image.width * image.height > (Image.MAX_IMAGE_PIXELS or float("inf")):
        # The TIFF reader applies Pillow's limit only if it has to allocate the picture itself.
        image.im = Image.new(image.mode, (tags[_TIFF_SIZE[0]], tags[_TIFF_SIZE[1]])).im
    vars(image)["load_read"] = read
    try:
        image.load()
    finally:
        del vars(image)["load_read"]


@contextmanager
def _our_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (IsthmusError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise LimitError(f"the {name} is over Pillow's own limit, Image.MAX_IMAGE_PIXELS") from error
    except Exception as error:  # Pillow's readers raise a dozen types for a bad file.
        cause = re.sub(r"[^ -~]+", " ", str(error)).strip()[:200] or type(error).__name__
        if "MAX_TEXT" in cause or "Decompressed" in cause:
            raise LimitError(
                f"the {name}'s compressed metadata is over the limit of 1 MiB a chunk"
            ) from error
        if "truncated" in cause.lower() or "not enough image data" in cause:
            raise DamagedFileError(f"the {name} is cut short") from error
        if "unknown pixel mode" in cause:
            raise UnsupportedFormatError(f"Pillow cannot read this {name}'s kind of samples") from error
        if "not identified by this driver" in cause:
            raise DamagedFileError(f"the {name} is damaged: its header is invalid") from error
        if "closed image" in cause:
            raise OptionError("the image has been closed") from error
        raise DamagedFileError(f"the {name} is damaged, or of a kind that cannot be read: {cause}") from error
