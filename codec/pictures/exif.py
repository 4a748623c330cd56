"""The little that is read or changed inside EXIF. Blocks here start at their TIFF header."""

import struct
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from isthmus.pictures.directory import Directory

# What Pillow raises for tags whose types or offsets are wrong.
PARSE_ERRORS = (
    SyntaxError,
    struct.error,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    AttributeError,
    OSError,
)

_INCHES = {2: 1, 3: 1 / 2.54}  # in each ResolutionUnit
_SRGB, _ADOBE_RGB = 1, 2  # of ColorSpace. The second is in no standard, but cameras write it.
_INTEROPERABILITY_INDEX = 1
_ADOBE_GAMMA, _ADOBE_CHROMATICITY = 256 / 563, (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
_DENSITY_TAGS = (
    (Base.XResolution, Base.YResolution),
    (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution),
)
_SIZE_TAGS = ((Base.ImageWidth, Base.ImageLength), (Base.ExifImageWidth, Base.ExifImageHeight))
# In a TIFF file these stand among the tags that lay out the pixels, which must not be copied.
DESCRIPTIVE_TAGS = (
    Base.DocumentName,
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.PageName,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.HostComputer,
    Base.Rating,
    Base.Copyright,
    *range(Base.XPTitle, Base.XPSubject + 1),
)


def orientation(block: bytes) -> int | None:
    return Directory(block).get(Base.Orientation)


def density(tags: Directory) -> tuple[float, ...] | None:
    """Pixels an inch, across and down."""
    inches = _INCHES.get(tags.get(Base.ResolutionUnit) or 2)
    across = tags.numbers(Base.XResolution, 1)
    down = tags.numbers(Base.YResolution, 1) or across
    return (across[0] / inches, down[0] / inches) if inches and across else None


def colour_space(block: bytes) -> tuple[float, tuple[float, ...]] | None:
    """The gamma and chromaticity by which a camera declares Adobe RGB or the like, with no profile."""
    main = Directory(block)
    camera = main.child(IFD.Exif)
    space = camera.get(Base.ColorSpace)
    if space == _SRGB:
        return None
    if space == _ADOBE_RGB or camera.child(IFD.Interop).raw(_INTEROPERABILITY_INDEX).startswith(b"R03"):
        return _ADOBE_GAMMA, _ADOBE_CHROMATICITY
    chromaticity = main.numbers(Base.WhitePoint, 2) + main.numbers(Base.PrimaryChromaticities, 6)
    exponent = next(iter(camera.numbers(Base.Gamma, 1)), 0)
    if len(chromaticity) < 8 or not all(0 <= value <= 1 for value in chromaticity):
        return None
    return 1 / exponent if exponent > 0 else _ADOBE_GAMMA, chromaticity


def mark_upright(block: bytes, width: int, height: int, *, sideways: bool = False) -> bytes:
    """The block for a picture that has been turned upright, and now has this size.

    It is patched in place, since writing it afresh would break the offsets inside a maker's notes.
    """
    patched = memoryview(bytearray(block))
    main = Directory(patched)
    directories = (main, main.child(IFD.Exif))
    main.change(Base.Orientation, 1)
    for directory, sizes, densities in zip(directories, _SIZE_TAGS, _DENSITY_TAGS, strict=True):
        directory.change(sizes[0], width)
        directory.change(sizes[1], height)
        if sideways:
            directory.swap(*densities)
    # The next directory is a thumbnail, which was not turned. Its bytes can go too if nothing follows them.
    thumbnail = main.following()
    main.link[:] = bytes(len(main.link))
    start, length = thumbnail.get(Base.JpegIFOffset) or 0, thumbnail.get(Base.JpegIFByteCount) or 0
    is_last = patched[start : start + 2] == b"\xff\xd8" and not any(patched[start + length :])
    return bytes(patched[:start] if is_last else patched)


def descriptive_tags(source: bytes | Image.Exif) -> dict[int, Any]:
    """The tags that say nothing of how the pixels are stored, with their sub-directories."""
    tags = source if isinstance(source, Image.Exif) else _parse(source)
    kept = {int(tag): tags[tag] for tag in DESCRIPTIVE_TAGS if tag in tags}
    for pointer in (IFD.Exif, IFD.GPSInfo):
        if pointer in tags:
            kept[pointer] = {tag: value for tag, value in tags.get_ifd(pointer).items() if tag != IFD.Interop}
    return kept


def from_tags(tags: dict[int, Any]) -> bytes:
    block = Image.Exif()
    block.update(tags)
    return block.tobytes()[6:] if tags else b""


def is_well_formed(block: bytes) -> bool:
    """Whether Pillow can take it apart and put it together again."""
    try:
        _parse(block).tobytes()
    except PARSE_ERRORS:
        return False
    return True


def _parse(block: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(block)
    return tags
