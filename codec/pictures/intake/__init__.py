"""Intake: any picture that people have, made into plain 8-bit samples that a viewer shows the same way.

The rule, spelled out in docs/pictures.md: the picture looks as it did, or a notice or an error says why not.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from isthmus.errors import OptionError
from isthmus.format.limits import MAX_PIXELS
from isthmus.format.metadata import Metadata
from isthmus.format.signatures import PREFIX_BYTES
from isthmus.pictures.intake import colour, files, samples, tags
from isthmus.pictures.intake.headers import Facts

Source = Image.Image | np.ndarray | str | os.PathLike | bytes | bytearray | memoryview | BinaryIO


@dataclass(frozen=True)
class Picture:
    colour: np.ndarray  # uint8 [height, width, 1 or 3], upright, with any strides
    alpha: np.ndarray | None  # uint8 [height, width]; None if the picture is opaque
    neutral: bool  # it is RGB with three equal channels, of which `colour` holds one
    metadata: Metadata


def read(source: Source, *, max_pixels: int = MAX_PIXELS, strip: bool = False) -> Picture:
    """The caller's image or array is not changed. Any Pillow image made here is gone on return."""
    if isinstance(source, np.ndarray):
        return _picture(samples.from_array(source, max_pixels), Metadata(), stored_as_grey=False)
    if isinstance(source, Image.Image):
        image, facts = source, files.load_given(source, max_pixels)
    else:
        image, facts = files.decode(_file_bytes(source), max_pixels)
    return _from_image(image, facts, strip)


def measure(data: bytes, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """The width and height as stored, from the header alone. Raises what `read` would for that header."""
    return files.measure(data, max_pixels)


def _file_bytes(source: object) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            return _file_bytes(file)
    if hasattr(source, "read") and isinstance(source.read(0), bytes):
        prefix = source.read(PREFIX_BYTES)
        files.identify_picture(prefix)  # A video in a folder of photographs is refused unread.
        return prefix + source.read()
    raise OptionError(
        f"image must be a PIL image, an array, a path, bytes or a binary file, not {type(source).__name__}"
    )


def _from_image(image: Image.Image, facts: Facts, strip: bool) -> Picture:
    metadata, turn = tags.read(image, strip)
    stored_as_grey = facts.grey or samples.has_grey_palette(image)
    image, metadata = colour.resolve(image, metadata, facts)
    image = samples.to_eight_bits(image, facts)
    if turn is not None:
        image = image.transpose(turn)
    return _picture(samples.to_array(image), metadata, stored_as_grey=stored_as_grey)


def _picture(pixels: np.ndarray, metadata: Metadata, *, stored_as_grey: bool) -> Picture:
    alpha = None
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() == 255:
            alpha = None
    neutral = pixels.shape[2] == 3 and samples.is_neutral(pixels)
    if neutral:
        pixels = pixels[..., :1]

    # Pillow opens some grey files as RGB. Such a picture goes back to grey unless its profile is for RGB.
    modes = ("RGB",) if pixels.shape[2] == 3 else ("L", "RGB") if neutral else ("L",)
    profile_mode = colour.check_profile(metadata.icc_profile, modes)
    if profile_mode is None:
        metadata = replace(metadata, icc_profile=b"")
    if profile_mode == "L" or (profile_mode is None and stored_as_grey):
        neutral = False
    return Picture(pixels, alpha, neutral, metadata)
