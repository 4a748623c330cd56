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
from isthmus.format.encoding import is_neutral
from isthmus.format.limits import MAX_PIXELS
from isthmus.format.metadata import Metadata
from isthmus.format.signatures import PREFIX_BYTES
from isthmus.pictures import eight_bits, icc
from isthmus.pictures.gain_map.stored import GainMap
from isthmus.pictures.intake import colour, files, given, png, samples, tags
from isthmus.pictures.intake.decoded import Decoded, Request
from isthmus.pictures.intake.files import identify_picture as identify_picture
from isthmus.pictures.intake.files import load_readers as load_readers
from isthmus.pictures.intake.files import measure as measure
from isthmus.pictures.intake.pillow import our_errors
from isthmus.pictures.origin import DROPPED, WHITE, Origin
from isthmus.system.notices import collect_notices, notify


class ArrayLike(Protocol):
    def __array__(self) -> np.ndarray: ...


Source = Image.Image | ArrayLike | str | os.PathLike | bytes | bytearray | memoryview | BinaryIO


@dataclass(frozen=True)
class Picture:
    samples: np.ndarray  # [height, width, 1 to 4], upright, any alpha last; uint16 if `maximum` is over 255
    metadata: Metadata
    maximum: int = 255  # the value of white, and of opaque
    palette: bytes = b""  # RGBA, four bytes an entry; `samples` then holds indices
    gain_map: GainMap | None = None  # upright too

    @property
    def is_linear(self) -> bool:
        """Whether it is deep, and its samples are in proportion to light, or nearly."""
        return self.maximum > 255 and eight_bits.is_linear(self.metadata)

    @property
    def colour(self) -> np.ndarray:
        return self.samples if self.alpha is None else self.samples[..., :-1]

    @property
    def alpha(self) -> np.ndarray | None:
        """None if it is opaque everywhere, unless it was read exactly."""
        return None if self.samples.shape[2] % 2 else self.samples[..., -1]


def read(
    source: Source,
    *,
    max_pixels: int = MAX_PIXELS,
    strip: bool = False,
    exact: bool = False,
    keep_depth: bool = False,
    keep_gain_map: bool = False,
) -> Picture:
    """8-bit samples or, if `exact`, the source's own. The caller's image or array is not changed.

    With `keep_depth`, samples of 9 to 16 bits stay as they are, and so does their colour space.
    With `keep_gain_map`, an Ultra HDR JPEG's is read too.

    What cannot be kept of the picture is a notice, or an UnsupportedFormatError if `exact`. The metadata
    of an exact picture records its origin, and whether anything beside it was stripped or lost.
    """
    request, source = Request(max_pixels, exact, strip, keep_depth, keep_gain_map), load(source)
    with collect_notices() as notices:
        if isinstance(source, bytes):
            name, decoded = identify_picture(source), files.decode(source, request)
        elif isinstance(source, Image.Image):
            name, decoded = given.format_of(source), given.from_image(source, request)
        else:
            name, decoded = "", given.from_array(source, max_pixels)
        del source
        picture = _picture(decoded, tags.settle(decoded, name, request), request)
    for notice in notices:
        notify(notice)
    origin = Origin(name, decoded.facts | ({DROPPED: ""} if notices else {}))
    return replace(picture, metadata=replace(picture.metadata, origin=str(origin) if exact and name else ""))


def show(data: bytes, max_pixels: int) -> Picture:
    """As `read`, for a file that is kept whole, so that only a change to its look is a notice."""
    request = Request(max_pixels)
    with collect_notices():
        decoded = files.decode(data, request)
        orientation = tags.settle(decoded, "", request)
    decoded.losses.clear()
    return _picture(decoded, orientation, request)


def describe_png(data: bytes) -> tuple[Metadata, int]:
    """The metadata that `read` would give, and the orientation to undo. No picture data is needed."""
    request = Request(MAX_PIXELS, exact=True)
    with our_errors("PNG"):
        decoded = png.File(data, request.max_pixels).describe(request)
    orientation = tags.settle(decoded, "PNG", request)
    return colour.with_fitting_profile(decoded), orientation


def load(source: Source) -> bytes | Image.Image | ArrayLike:
    """A file, in whatever way it was given, becomes its bytes."""
    if isinstance(source, Image.Image):
        return source  # first, since asking for its array interface would load it
    is_array = hasattr(source, "__array__") or hasattr(source, "__array_interface__")
    return cast(ArrayLike, source) if is_array else _file_bytes(source)


def _file_bytes(source: object) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            if not file.seekable():
                return _file_bytes(file)
            identify_picture(file.read(PREFIX_BYTES))
            file.raw.seek(0, os.SEEK_SET)  # Read in one piece, the file is not copied.
            return file.raw.read() or b""
    if hasattr(source, "read") and isinstance(source.read(0), bytes):
        prefix = source.read(PREFIX_BYTES)
        identify_picture(prefix)  # A video in a folder of photographs is refused unread.
        return prefix + source.read()
    raise OptionError(
        f"image must be a PIL image, an array, a path, bytes or a binary file, not {type(source).__name__}"
    )


def _report(decoded: Decoded, exact: bool) -> None:
    causes = [loss.cause for loss in decoded.losses]
    if decoded.model:  # Converting it gives the notice.
        causes.append(f"the picture is {'Lab' if decoded.model == 'LAB' else 'CMYK'}")
    if exact and causes:
        raise UnsupportedFormatError(f"{' and '.join(dict.fromkeys(causes))}, so it cannot be kept exactly")
    for notice in dict.fromkeys(loss.notice for loss in decoded.losses if loss.notice):
        notify(notice)


def _picture(decoded: Decoded, orientation: int, request: Request) -> Picture:
    exact, keep_depth = request.exact, request.keep_depth and not decoded.model  # CMYK and Lab get 8 bits
    samples.normalise(decoded, exact, keep_depth)
    _report(decoded, exact)
    if not exact:
        colour.to_rgb(decoded)
        if keep_depth and decoded.maximum > 255:
            decoded.metadata = eight_bits.with_code_points(decoded.metadata)
        else:
            decoded.samples, decoded.metadata = eight_bits.to_eight_bits(
                decoded.samples, decoded.maximum, decoded.metadata
            )
            decoded.maximum = 255
        if decoded.samples.shape[2] % 2 == 0 and decoded.samples[..., -1].min() == decoded.maximum:
            decoded.samples = decoded.samples[..., :-1]
    elif decoded.maximum < 255:  # Spread as viewers show them; no two values meet.
        decoded.facts[WHITE] = str(decoded.maximum)
        spread = np.rint(np.arange(decoded.maximum + 1) * 255 / decoded.maximum).astype(np.uint8)
        decoded.samples, decoded.maximum = spread[decoded.samples], 255
    # Some formats hold grey only as RGB, which a grey profile gives away.
    is_rgb = decoded.samples.shape[2] >= 3
    if is_rgb and icc.mode_of(decoded.metadata.icc_profile) == "L" and is_neutral(decoded.samples):
        decoded.samples = decoded.samples[..., 2:]
    metadata = colour.with_fitting_profile(decoded)
    entries = b"" if decoded.palette is None else decoded.palette.tobytes()
    if gain_map := decoded.gain_map:
        gain_map = replace(gain_map, samples=samples.upright(gain_map.samples, orientation))
    return Picture(
        samples.upright(decoded.samples, orientation), metadata, decoded.maximum, entries, gain_map
    )
