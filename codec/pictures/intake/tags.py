"""EXIF, XMP and pixel density: finding them, and taking the orientation out of them."""

import re
from contextlib import suppress
from dataclasses import replace

from PIL import Image

from isthmus.format.limits import check_metadata_size
from isthmus.format.metadata import Metadata
from isthmus.pictures import exif
from isthmus.system.notices import notify

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))([2-8])""")
# What programs write when they know nothing of the picture's physical size.
_DEFAULT_DENSITIES = ((1, 1), (72, 72), (96, 96))


def read(image: Image.Image, strip: bool) -> tuple[Metadata, Image.Transpose | None]:
    """The turn that makes a loaded image upright, and its metadata as it should be after that turn."""
    metadata = Metadata.from_info(_png_text_metadata(image) | image.info)
    orientation = exif.orientation(metadata.exif)
    if orientation is None and (match := _XMP_ORIENTATION.search(metadata.xmp)):
        orientation = int(match[2])
    turn = None if _turned_by_reader(image) else _TURNS.get(orientation or 1)
    sideways = turn is not None and (orientation or 1) >= 5

    dpi = metadata.dpi
    if dpi and tuple(map(round, dpi)) in _DEFAULT_DENSITIES:
        dpi = None
    metadata = replace(metadata, dpi=dpi[::-1] if dpi and sideways else dpi)
    if strip:
        return replace(metadata, exif=b"", xmp=b""), turn

    block = metadata.exif or _tiff_exif(image)
    for name, size in (("EXIF", len(block)), ("XMP", len(metadata.xmp))):
        check_metadata_size(name, size, "; strip it to compress the picture")
    if block and orientation in _TURNS:
        block = exif.mark_upright(block, *(image.size[::-1] if sideways else image.size))
    return replace(metadata, exif=block, xmp=_XMP_ORIENTATION.sub(rb"\g<1>1", metadata.xmp)), turn


def _turned_by_reader(image: Image.Image) -> bool:
    """JPEG XL has an orientation of its own, which overrides EXIF's, unless it only wraps a JPEG."""
    return image.format == "TIFF" or (image.format == "JXL" and not getattr(image, "jpeg", False))


def _png_text_metadata(image: Image.Image) -> dict[str | tuple[int, int], object]:
    """EXIF and XMP as ImageMagick and GIMP store them: three lines of heading, then hexadecimal."""
    found: dict[str | tuple[int, int], object] = {}
    if isinstance(text := image.info.get("XML:com.adobe.xmp"), str):
        found["xmp"] = text
    for key in ("exif", "xmp"):
        if isinstance(text := image.info.get(f"Raw profile type {key}"), str):
            with suppress(ValueError):
                found[key] = bytes.fromhex(text.split("\n", 3)[-1])
    return found


def _tiff_exif(image: Image.Image) -> bytes:
    if image.format != "TIFF":
        return b""
    try:
        return exif.from_tags(exif.descriptive_tags(image.getexif()))
    except exif.PARSE_ERRORS:
        notify("the TIFF's EXIF tags are malformed, and were dropped")
        return b""
