"""What is kept beside the pixels: between Pillow's `info` and the library's IsthmusMetadata."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from isthmus import _core
from isthmus.format import note_keys

_EXIF_PREFIX = b"Exif\0\0"
PNG_UNIT = 100_000  # gamma and chromaticity are whole multiples of its inverse, as in PNG
_DPI_UNIT = 100
_MAX_NUMBER = 2**31 - 1
_MAX_DPI = 65535  # JPEG's limit


@dataclass(frozen=True)
class Metadata:
    icc_profile: bytes = b""
    exif: bytes = b""  # from the TIFF header on, without _EXIF_PREFIX
    xmp: bytes = b""
    gamma: float | None = None
    chromaticity: tuple[float, ...] | None = None  # x and y of white, red, green and blue
    dpi: tuple[float, ...] | None = None
    # Primaries, transfer function, matrix and full range, as in ITU-T H.273. It overrides the profile.
    cicp: tuple[int, int, int, int] | None = None
    notes: tuple[tuple[str, bytes], ...] = ()  # IPTC, comments and text: see note_keys
    # These two describe the file that this one was made from, and not the picture, so `info` has neither.
    digest: bytes = b""
    origin: str = ""  # its format, if the samples are exactly its own
    gain_map: bytes = b""  # a `.isth` file. `info` lacks it too, since it would not follow a crop.

    @classmethod
    def from_info(cls, info: Mapping[Any, Any]) -> Metadata:
        """From an image's `info`, where a PNG text chunk can put a string under any key."""
        xmp = info.get("xmp")
        gamma = _numbers((info.get("gamma"),), 1, 1 / PNG_UNIT, _MAX_NUMBER / PNG_UNIT)
        cicp = tuple(map(int, _numbers(info.get("cicp"), 4, 0, 255) or ()))
        return cls(
            icc_profile=_block(info.get("icc_profile")),
            exif=_without_prefix(_block(info.get("exif"))),
            xmp=xmp.encode(errors="replace") if isinstance(xmp, str) else _block(xmp),
            gamma=gamma[0] if gamma else None,
            chromaticity=_numbers(info.get("chromaticity"), 8, 0, _MAX_NUMBER / PNG_UNIT),
            dpi=_numbers(info.get("dpi"), 2, 1, _MAX_DPI),
            cicp=(cicp[0], cicp[1], cicp[2], cicp[3]) if cicp else None,
            notes=note_keys.from_info(info),
        )

    def to_info(self, scale: int = 1) -> dict[Any, Any]:
        """Under the keys, and in the forms, of Pillow's own plugins."""
        info = vars(self) | {
            "exif": self.exif and _EXIF_PREFIX + self.exif,
            "dpi": self.dpi and tuple(density / scale for density in self.dpi),
        }
        info |= dict.fromkeys(("notes", "digest", "origin", "gain_map"))
        return {key: value for key, value in info.items() if value} | note_keys.to_info(self.notes)

    def stripped(self) -> Metadata:
        """Without what `strip` removes from a file."""
        return Metadata.from_fields(_core.strip_metadata(self.to_fields()))

    def to_fields(self) -> _core.Metadata:
        return (
            self.icc_profile,
            self.exif,
            self.xmp,
            tuple((name.encode(errors="replace"), value) for name, value in self.notes),
            self.digest,
            self.origin.encode(),
            _in_units((self.gamma or 0,), PNG_UNIT),
            _in_units(self.chromaticity or (0,) * 8, PNG_UNIT),
            self.cicp or (0,) * 4,
            _in_units(self.dpi or (0,) * 2, _DPI_UNIT),
            self.gain_map,
        )

    @classmethod
    def from_fields(cls, fields: _core.Metadata) -> Metadata:
        icc_profile, exif, xmp, notes, digest, origin = fields[:6]
        (gamma,), chromaticity, cicp, density, gain_map = fields[6:]
        return cls(
            icc_profile,
            exif,
            xmp,
            gamma / PNG_UNIT or None,
            _from_units(chromaticity, PNG_UNIT),
            _from_units(density, _DPI_UNIT),
            (cicp[0], cicp[1], cicp[2], cicp[3]) if any(cicp) and max(cicp) <= 255 else None,
            tuple((name.decode(errors="replace"), value) for name, value in notes),
            digest,
            origin.decode(errors="replace"),
            gain_map,
        )


def digest_of(file: bytes) -> bytes:
    """Enough to tell one source from another by accident; it proves nothing against a forger."""
    return Digest(file).value()


class Digest:
    """`digest_of`, for a file that comes in parts."""

    def __init__(self, start: bytes = b"") -> None:
        self._hash = hashlib.sha256(start)

    def add(self, part: bytes) -> None:
        self._hash.update(part)

    def value(self) -> bytes:
        return self._hash.digest()[:8]


def _block(value: object) -> bytes:
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else b""


def _without_prefix(exif: bytes) -> bytes:
    # Some programs put the prefix where their format has none, and Pillow then adds a second.
    return exif.removeprefix(_EXIF_PREFIX).removeprefix(_EXIF_PREFIX)


def _numbers(value: object, count: int, low: float, high: float) -> tuple[float, ...] | None:
    if not isinstance(value, tuple | list) or len(value) != count:
        return None
    numbers = tuple(float(number) if isinstance(number, Real) else math.nan for number in value)
    return numbers if all(low <= number <= high for number in numbers) else None


def _in_units(numbers: tuple[float, ...], unit: int) -> tuple[int, ...]:
    return tuple(round(number * unit) for number in numbers)


def _from_units(counts: tuple[int, ...], unit: int) -> tuple[float, ...] | None:
    return tuple(count / unit for count in counts) if any(counts) else None
