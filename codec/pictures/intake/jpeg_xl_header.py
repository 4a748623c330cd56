"""The header of a JPEG XL codestream (ISO/IEC 18181-1). imagecodecs does not pass it on."""

from dataclasses import dataclass, field
from typing import NamedTuple

from isthmus.pictures import cicp, icc
from isthmus.pictures.intake.bits import Bits
from isthmus.pictures.intake.limits import Tally

HEADER_BYTES = 1 << 15
ALPHA, BLACK = 0, 4  # kinds of extra channel

_MAX_EXTRA_CHANNELS = 16  # Each is decoded, wanted or not.
_SPOT_COLOUR, _COLOUR_FILTER = 2, 5
_GREY, _XYB, _CUSTOM = 1, 2, 2
_ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_WHITES = {1: icc.SRGB_CHROMATICITY[:2], 10: (1 / 3, 1 / 3), 11: (0.314, 0.351)}
_PRIMARIES_CODES = {(1, 1): 1, (1, 9): 9, (1, 11): 12, (11, 11): 11}  # CICP's, by white and primaries
# A number is coded as a 2-bit choice among four (offset, bits to add) pairs. These are for a side: in pixels,
# and in eighths.
_Choices = tuple[tuple[int, int], ...]
_SIDE = (((1, 9), (1, 13), (1, 18), (1, 30)), ((1, 5),))
_PREVIEW_SIDE = (((1, 6), (65, 8), (321, 10), (1345, 12)), ((16, 0), (32, 0), (1, 5), (33, 9)))
_ANIMATION = (
    ((100, 0), (1000, 0), (1, 10), (1, 30)),
    ((1, 0), (1001, 0), (1, 8), (1, 10)),
    ((0, 0), (0, 3), (0, 16), (0, 32)),
)
_INTEGER_DEPTH = ((8, 0), (10, 0), (12, 0), (1, 6))
_FLOAT_DEPTH = ((32, 0), (16, 0), (24, 0), (1, 6))
_CHANNEL_COUNT = ((0, 0), (1, 0), (2, 4), (1, 12))
_SHIFT = ((0, 0), (3, 0), (4, 0), (1, 3))
_NAME_LENGTH = ((0, 0), (0, 4), (16, 5), (48, 10))
_FILTER_CHANNEL = ((1, 0), (0, 2), (3, 4), (19, 8))
_ENUM = ((0, 0), (1, 0), (2, 4), (18, 6))
_COORDINATE = ((0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21))


class Channel(NamedTuple):
    kind: int = ALPHA
    bits: int = 8
    premultiplied: bool = False


@dataclass
class Header:
    size: tuple[int, int]
    orientation: int = 1
    animated: bool = False
    bits: int = 8
    floating: bool = False
    depth_position: int = 0  # of the bits that choose `bits`, if it is stated
    extra_channels: list[Channel] = field(default_factory=list)
    xyb: bool = True  # coded in JPEG XL's own colour space, and so with loss
    grey: bool = False
    has_profile: bool = False  # which follows the header, entropy-coded
    codes: cicp.CodePoints | None = None  # this or the next, for any other space but sRGB
    made_profile: bytes = b""


class _Fields(Bits):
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

    def depth(self) -> tuple[int, bool]:
        floating = self.take()
        bits = self.number(_FLOAT_DEPTH if floating else _INTEGER_DEPTH)
        self.take(4 * floating)
        return bits, bool(floating)

    def channel(self) -> Channel:
        if self.take():  # all defaults
            return Channel()
        kind, (bits, _) = self.number(_ENUM), self.depth()
        self.number(_SHIFT)
        self.take(8 * self.number(_NAME_LENGTH) + 64 * (kind == _SPOT_COLOUR))
        if kind == _COLOUR_FILTER:
            self.number(_FILTER_CHANNEL)
        return Channel(kind, bits, kind == ALPHA and bool(self.take()))

    def coordinates(self, count: int) -> tuple[float, ...]:
        packed = (self.number(_COORDINATE) for _ in range(count))
        return tuple((value >> 1 ^ -(value & 1)) / 1e6 for value in packed)


def read(stream: bytes) -> Header:
    fields = _Fields(stream, "little")
    fields.take(16)
    header = Header(fields.size(_SIDE))
    if fields.take():  # all defaults
        return header
    if fields.take():  # extra fields
        header.orientation = 1 + fields.take(3)
        for coding in (_SIDE, _PREVIEW_SIDE):  # an intrinsic size, a preview
            if fields.take():
                fields.size(coding)
        header.animated = bool(fields.take())
        for choices in _ANIMATION if header.animated else ():
            fields.number(choices)
        fields.take(header.animated)
    header.depth_position = fields.position + 1
    header.bits, header.floating = fields.depth()
    fields.take()
    count = fields.number(_CHANNEL_COUNT)
    Tally("JPEG XL", "extra channels", _MAX_EXTRA_CHANNELS).add(count)
    header.extra_channels = [fields.channel() for _ in range(count)]
    header.xyb = bool(fields.take())
    if not fields.take():  # not sRGB by default
        _read_colour(fields, header)
    return header


def ask_for_twelve_bits(stream: bytearray, header: Header) -> int:
    """Restates a depth of 8 or 10 in place, and returns the depth that the stream then has.

    With XYB, the depth only tells the decoder how finely to round, and linear light needs 12 bits.
    """
    position, start = header.depth_position, int.from_bytes(stream[:64], "little")
    choice = start >> position & 3
    if header.floating or not position or choice >= 2:
        return header.bits
    stream[:64] = (start + (2 - choice << position)).to_bytes(len(stream[:64]), "little")
    return 12


def _read_colour(fields: _Fields, header: Header) -> None:
    header.has_profile, space = bool(fields.take()), fields.number(_ENUM)
    header.grey = space == _GREY
    if header.has_profile or space == _XYB:
        return
    white = fields.number(_ENUM)
    chromaticity = fields.coordinates(2) if white == _CUSTOM else _WHITES[white]
    primaries = 1 if header.grey else fields.number(_ENUM)
    named = cicp.PRIMARIES.get(primaries) or icc.SRGB_CHROMATICITY
    chromaticity += fields.coordinates(6) if primaries == _CUSTOM else named[2:]
    gamma = fields.take(24) / 1e7 if fields.take() else None
    transfer = cicp.UNSPECIFIED if gamma else fields.number(_ENUM)
    if transfer in cicp.HDR_NAMES or (not gamma and (white, primaries) in _PRIMARIES_CODES):
        codes = _PRIMARIES_CODES.get((white, primaries), 0), transfer, 0, 1
        header.codes = None if cicp.is_plain_srgb(codes) else codes
    else:
        header.made_profile = icc.make_profile(
            gamma or cicp.GAMMAS.get(transfer), chromaticity, grey=header.grey
        )
