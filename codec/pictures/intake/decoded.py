"""What each format's reader is asked, and what it hands back."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from isthmus.format.metadata import Metadata
from isthmus.pictures.gain_map.stored import GainMap


class Request(NamedTuple):
    max_pixels: int
    exact: bool = False
    strip: bool = False
    keep_depth: bool = False
    keep_gain_map: bool = False

    @property
    def wants_every_bit(self) -> bool:
        return self.exact or self.keep_depth


class Loss(NamedTuple):
    """Part of the picture that is not kept: an error where the coding is to be exact, and else a notice."""

    cause: str  # for the error, such as "the GIF has several frames"
    notice: str = ""  # empty if the look does not change


@dataclass
class Decoded:
    """A picture as its file stores it."""

    samples: np.ndarray  # [height, width, channels], any alpha last; integers, or floats from 0 to 1
    metadata: Metadata = field(default_factory=Metadata)
    maximum: int = 255  # the integer for white
    bits: int | None = None  # a sample in the file, if that is not what `maximum` says
    model: Literal["CMYK", "LAB"] | None = None  # if not grey or RGB
    palette: np.ndarray | None = None
    key: tuple[int, ...] | None = None  # the colour that is transparent
    premultiplied: bool = False
    srgb: bool = False  # the file says so, whatever its EXIF may say
    orientation: int | None = None  # the format's own, which overrides EXIF's and XMP's
    turned: bool = False  # the decoder has already made it upright
    losses: list[Loss] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # the metadata that has no place in `metadata`
    facts: dict[str, str] = field(default_factory=dict)  # for the origin
    gain_map: GainMap | None = None


def loss(cause: str, outcome: str) -> Loss:
    return Loss(cause, f"{cause}; {outcome}")


def several(format: str, unit: str = "frame", index: int = 0) -> Loss:
    which = f"{unit} {index + 1}" if index else f"the first {unit}"
    return loss(f"the {format} has several {unit}s", f"only {which} was compressed")


def attachment(format: str, what: str) -> Loss:
    return loss(f"the {format} also holds {what}", "only the main picture was compressed")


def trailing(rest: bytes | memoryview) -> list[str]:
    """What is dropped with the bytes after a file's end, unless they only pad it."""
    if not bytes(rest).strip(b"\0\xff\t\r\n "):
        return []
    return [f"{len(rest):,} bytes after its end" if len(rest) > 1 else "a byte after its end"]


def label(name: bytes | memoryview) -> str:
    """A name from a file, made fit for a message."""
    return "".join(chr(byte) for byte in bytes(name[:24]).split(b"\0")[0] if 32 <= byte < 127).strip()
