"""A JPEG XL file's header (ISO/IEC 18181). Pillow's plugin decodes the whole picture just to open it."""

from typing import NamedTuple

from isthmus.errors import DamagedFileError
from isthmus.pictures.intake.boxes import top_level_box

_SIGNATURE = b"\xff\x0a"
_HEADER_BYTES = 64
_ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
# A number is coded as a 2-bit choice among four (offset, bits to add) pairs. These are for a side: in pixels,
# and in eighths.
_Choices = tuple[tuple[int, int], ...]
_SIDE = (((1, 9), (1, 13), (1, 18), (1, 30)), ((1, 5),))
_PREVIEW_SIDE = (((1, 6), (65, 8), (321, 10), (1345, 12)), ((16, 0), (32, 0), (1, 5), (33, 9)))
_INTEGER_DEPTH = ((8, 0), (10, 0), (12, 0), (1, 6))
_FLOAT_DEPTH = ((32, 0), (16, 0), (24, 0), (1, 6))


class Header(NamedTuple):
    size: tuple[int, int]
    bits: int | None
    animated: bool


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def number(self, choices: _Choices) -> int:
        offset, count = choices[self.take(2) if len(choices) > 1 else 0]
        return offset + self.take(count)

    def size(self, coding: tuple[_Choices, _Choices]) -> tuple[int, int]:
        eighths = self.take()
        height = self.number(coding[eighths]) << 3 * eighths
        if ratio := self.take(3):
            across, down = _ASPECT_RATIOS[ratio - 1]
            return height * across // down, height
        return self.number(coding[eighths]) << 3 * eighths, height


def read_header(data: bytes) -> Header:
    stream = memoryview(data)
    if not data.startswith(_SIGNATURE):
        stream = top_level_box(data, b"jxlc") or top_level_box(data, b"jxlp")[4:]
    if stream[:2] != _SIGNATURE:
        raise DamagedFileError("the JPEG XL is cut short or damaged: it holds no picture")
    bits = _Bits(bytes(stream[2:_HEADER_BYTES]))
    size = bits.size(_SIDE)
    if bits.take():  # all defaults
        return Header(size, 8, animated=False)
    if bits.take():  # extra fields
        bits.take(3)  # orientation
        for coding in (_SIDE, _PREVIEW_SIDE):  # an intrinsic size, a preview
            if bits.take():
                bits.size(coding)
        if bits.take():
            return Header(size, None, animated=True)
    return Header(size, bits.number(_FLOAT_DEPTH if bits.take() else _INTEGER_DEPTH), animated=False)
