"""Intake: any picture that people have, made into plain upright samples that a viewer shows the same way.

The rule, spelled out in docs/pictures.md: the picture looks as it did, or a notice or an error says why not.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import numpy as np
from PIL import Image

from isthmus.errors import OptionError, UnsupportedFormatError
from isthmus.format.limits import MAX_PIXELS
from isthmus.format.metadata import Metadata
from isthmus.format.signatures import PREFIX_BYTES
from isthmus.pictures import eight_bits, palette
from isthmus.pictures.intake import colour, files, given, samples, tags
from isthmus.pictures.intake.decoded import Decoded, Loss, Request
from isthmus.system.notices import notify


class ArrayLike(Protocol):
    def __array__(self) -> np.ndarray: ...


Source = Image.Image | ArrayLike | str | os.PathLike | bytes | bytearray | memoryview | BinaryIO


@dataclass(frozen=True)
class Picture:
    colour: np.ndarray  # [height, width, 1 or 3], upright, with any strides; uint16 if `maximum` > 255
    alpha: np.ndarray | None  # [height, width], of the same type; None if opaque, unless read exactly
    neutral: bool  # it is RGB with three equal channels, of which `colour` holds one
    metadata: Metadata
    maximum: int = 255  # the value of white, and of opaque
    palette: bytes = b""  # RGBA, four bytes an entry; `colour` then holds indices, and `alpha` is None
    source_format: str = ""  # as format.signatures names it


def read(
    source: Source, *, max_pixels: int = MAX_PIXELS, strip: bool = False, exact: bool = False
) -> Picture:
    """8-bit samples or, if `exact`, the source's own. The caller's image or array is not changed.

    What cannot be kept of the picture is a notice, or an UnsupportedFormatError if `exact`.
    """
    request, source = Request(max_pixels, exact, strip), load(source)
    if isinstance(source, bytes):
        name, decoded = files.identify_picture(source), files.decode(source, request)
    elif isinstance(source, Image.Image):
        name, decoded = given.format_of(source), given.from_image(source, request)
    else:
        name, decoded = "", given.from_array(source, max_pixels)
    del source

    colour.declare(decoded)
    orientation = tags.settle(decoded, name, strip)
    stored_as_grey = decoded.palette is not None and palette.is_grey(decoded.palette)
    samples.normalise(decoded, exact)
    _report(decoded.losses + colour.losses(decoded), exact)
    if not exact:
        colour.to_rgb(decoded)
        decoded.samples, decoded.metadata = eight_bits.to_eight_bits(
            decoded.samples, decoded.maximum, decoded.metadata
        )
        decoded.maximum = 255
    elif decoded.maximum < 255:  # Spread as viewers show them; no two values meet.
        spread = np.rint(np.arange(decoded.maximum + 1) * 255 / decoded.maximum).astype(np.uint8)
        decoded.samples, decoded.maximum = spread[decoded.samples], 255
    decoded.samples = samples.upright(decoded.samples, orientation)
    return replace(_picture(decoded, exact, stored_as_grey), source_format=name)


def load(source: Source) -> bytes | Image.Image | ArrayLike:
    """A file, in whatever way it was given, becomes its bytes."""
    if isinstance(source, Image.Image):
        return source  # first, since asking for its array interface would load it
    is_array = hasattr(source, "__array__") or hasattr(source, "__array_interface__")
    return cast(ArrayLike, source) if is_array else _file_bytes(source)


def measure(data: bytes, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """The width and height as stored, with nothing decoded. Raises what `read` would for that structure."""
    return files.measure(data, max_pixels)


def _file_bytes(source: object) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            if not file.seekable():
                return _file_bytes(file)
            files.identify_picture(file.read(PREFIX_BYTES))
            file.raw.seek(0, os.SEEK_SET)  # Read in one piece, the file is not copied.
            return file.raw.read() or b""
    if hasattr(source, "read") and isinstance(source.read(0), bytes):
        prefix = source.read(PREFIX_BYTES)
        files.identify_picture(prefix)  # A video in a folder of photographs is refused unread.
        return prefix + source.read()
    raise OptionError(
        f"image must be a PIL image, an array, a path, bytes or a binary file, not {type(source).__name__}"
    )


def _report(losses: list[Loss], exact: bool) -> None:
    if exact and losses:
        causes = " and ".join(dict.fromkeys(loss.cause for loss in losses))
        raise UnsupportedFormatError(f"{causes}, so it cannot be kept exactly")
    for notice in dict.fromkeys(loss.notice for loss in losses if loss.notice):
        notify(notice)


def _picture(decoded: Decoded, exact: bool, stored_as_grey: bool) -> Picture:
    pixels, alpha = decoded.samples, None
    if decoded.palette is not None:
        metadata, _ = colour.check_profile(decoded.metadata, ("RGB",))
        return Picture(pixels, None, False, metadata, palette=decoded.palette.tobytes())
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if not exact and alpha.min() == 255:
            alpha = None
    neutral = pixels.shape[2] == 3 and samples.is_neutral(pixels)
    if neutral:
        pixels = pixels[..., :1]

    # Some grey pictures are stored or decoded as RGB. They go back to grey unless their profile is for RGB.
    modes = ("RGB",) if pixels.shape[2] == 3 else ("L", "RGB") if neutral else ("L",)
    metadata, profile_mode = colour.check_profile(decoded.metadata, modes)
    if profile_mode == "L" or (profile_mode is None and stored_as_grey):
        neutral = False
    return Picture(pixels, alpha, neutral, metadata, decoded.maximum)
