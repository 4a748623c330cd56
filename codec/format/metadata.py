"""What is kept beside the pixels, and the chunks that hold it (docs/format.md, section 5)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from isthmus.errors import DamagedFileError
from isthmus.format import note_keys
from isthmus.format.container import SEGMENTS, Chunk, Cursor, Kind, varint
from isthmus.format.deflate import deflate, inflate
from isthmus.format.limits import check_metadata_size

_EXIF_PREFIX = b"Exif\0\0"
NAMES: dict[int, str] = {
    Kind.ICC: "ICC profile",
    Kind.EXIF: "EXIF",
    Kind.XMP: "XMP",
    Kind.GAMMA: "gamma",
    Kind.CHROMATICITY: "chromaticity",
    Kind.DENSITY: "pixel density",
}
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

    @classmethod
    def from_info(cls, info: Mapping[Any, Any]) -> "Metadata":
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
            "notes": None,
        }
        return {key: value for key, value in info.items() if value} | note_keys.to_info(self.notes)

    def to_chunks(self) -> list[Chunk]:
        """What affects the picture's look goes before it, and the rest after, out of a thumbnail's way."""
        chunks = [
            Chunk(Kind.ICC, 0, _pack_block(self.icc_profile)),
            Chunk(Kind.GAMMA, 0, _pack_numbers((self.gamma,) if self.gamma else None, PNG_UNIT)),
            Chunk(Kind.CHROMATICITY, 0, _pack_numbers(self.chromaticity, PNG_UNIT)),
            Chunk(Kind.DENSITY, 0, _pack_numbers(self.dpi, _DPI_UNIT)),
            Chunk(Kind.EXIF, SEGMENTS, _pack_block(self.exif)),
            Chunk(Kind.XMP, SEGMENTS, _pack_block(self.xmp)),
        ]
        return [chunk for chunk in chunks if chunk.payload]

    @classmethod
    def from_chunks(cls, chunks: Mapping[int, memoryview]) -> "Metadata":
        gamma = _unpack_numbers(chunks, Kind.GAMMA, 1, PNG_UNIT)
        return cls(
            icc_profile=_unpack_block(chunks, Kind.ICC),
            exif=_unpack_block(chunks, Kind.EXIF),
            xmp=_unpack_block(chunks, Kind.XMP),
            gamma=gamma[0] if gamma else None,
            chromaticity=_unpack_numbers(chunks, Kind.CHROMATICITY, 8, PNG_UNIT),
            dpi=_unpack_numbers(chunks, Kind.DENSITY, 2, _DPI_UNIT),
        )


def block_size(chunks: Mapping[int, memoryview], kind: Kind) -> int:
    """The stated size of the ICC profile, EXIF or XMP once unpacked; 0 if there is none."""
    return Cursor(chunks[kind], NAMES[kind]).varint() if kind in chunks else 0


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


def _pack_block(block: bytes) -> bytes:
    return block and varint(len(block)) + min(block, deflate(block, 9), key=len)


def _unpack_block(chunks: Mapping[int, memoryview], kind: Kind) -> bytes:
    if kind not in chunks:
        return b""
    cursor = Cursor(chunks[kind], NAMES[kind])
    size, stored = cursor.varint(), cursor.rest()
    check_metadata_size(NAMES[kind], max(size, len(stored)))
    return bytes(stored) if len(stored) == size else inflate(stored, size, NAMES[kind])


def _pack_numbers(numbers: tuple[float, ...] | None, unit: int) -> bytes:
    return b"".join(varint(round(number * unit)) for number in numbers or ())


def _unpack_numbers(
    chunks: Mapping[int, memoryview], kind: Kind, count: int, unit: int
) -> tuple[float, ...] | None:
    if kind not in chunks:
        return None
    cursor = Cursor(chunks[kind], NAMES[kind])
    numbers = [cursor.varint() for _ in range(count)]
    if cursor.rest() or max(numbers) > _MAX_NUMBER:
        raise DamagedFileError(f"the file is damaged: its {NAMES[kind]} is malformed")
    return tuple(number / unit for number in numbers)
