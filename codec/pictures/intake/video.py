"""What an AV1 or HEVC stream says of its own frames. Decoders go by this, and not by the container."""

from collections.abc import Iterator
from typing import NamedTuple

from isthmus.pictures.intake.bits import Bits
from isthmus.pictures.intake.limits import Tally

_AV1_SEQUENCE, _AV1_FRAMES = 1, (3, 6)
_HEVC_SEQUENCE, _HEVC_SLICES = 33, range(32)
_HEVC_HEADER_BYTES = 256  # The size stands well within these.


class Sequence(NamedTuple):
    size: tuple[int, int]
    grey: bool
    bits: int = 8
    colour: tuple[int, int] | None = None  # primaries and transfer function


def av1(stream: memoryview, units: Tally, frames: Tally) -> Iterator[Sequence]:
    """Each sequence header (AV1, sections 5.3 and 5.5). They and the frames count towards `frames`."""
    offset = 0
    while offset < len(stream):
        units.add()
        flags, size = stream[offset], len(stream)
        offset += 2 if flags & 4 else 1
        if flags & 2:
            size = 0
            for index, byte in enumerate(stream[offset : offset + 8]):
                size, offset = size | (byte & 127) << 7 * index, offset + 1
                if byte < 128:
                    break
        kind = flags >> 3 & 15
        frames.add(kind == _AV1_SEQUENCE or kind in _AV1_FRAMES)
        if kind == _AV1_SEQUENCE:
            yield _av1_sequence(Bits(stream[offset : offset + size]))
        offset += size


def _av1_sequence(bits: Bits) -> Sequence:
    profile, _, reduced = bits.take(3), bits.take(), bits.take()
    if reduced:
        bits.take(5)
    else:
        _skip_operating_points(bits)
    width_bits, height_bits = bits.take(4) + 1, bits.take(4) + 1
    size = bits.take(width_bits) + 1, bits.take(height_bits) + 1
    if not reduced and bits.take():  # frame ids
        bits.take(7)
    bits.take(3)
    if not reduced:  # the tools for predicted frames
        bits.take(4)
        order_hints = bits.take()
        bits.take(2 * order_hints)
        if (bits.take() or bits.take()) and not bits.take():  # screen content, and whole-pixel motion
            bits.take()
        bits.take(3 * order_hints)
    bits.take(3)
    depth = 8 if not bits.take() else 12 if profile == 2 and bits.take() else 10
    grey = profile != 1 and bool(bits.take())
    return Sequence(size, grey, depth, (bits.take(8), bits.take(8)) if bits.take() else None)


def _skip_operating_points(bits: Bits) -> None:
    delay_bits = 0
    if bits.take():  # timing
        bits.take(64)
        if bits.take():
            bits.golomb()
        if bits.take():  # a decoder model
            delay_bits = bits.take(5) + 1
            bits.take(42)
    has_display_delays = bits.take()
    for _ in range(bits.take(5) + 1):
        bits.take(12)
        if bits.take(5) > 7:  # the level, and then the tier
            bits.take()
        if delay_bits and bits.take():
            bits.take(2 * delay_bits + 1)
        if has_display_delays and bits.take():
            bits.take(4)


def hevc(configuration: memoryview, stream: memoryview, units: Tally, frames: Tally) -> Iterator[Sequence]:
    """Each sequence parameter set (ITU-T H.265, section 7.3.2.2), from an hvcC box and its stream."""
    for unit in _hevc_units(configuration, stream):
        units.add()
        kind = unit[0] >> 1 & 63 if len(unit) > 2 else None
        frames.add(kind == _HEVC_SEQUENCE or (kind in _HEVC_SLICES and unit[2] >= 128))  # a first slice
        if kind == _HEVC_SEQUENCE and int.from_bytes(unit[:2]) >> 3 & 63 == 0:  # of the base layer
            bits = Bits(bytes(unit[2:_HEVC_HEADER_BYTES]).replace(b"\0\0\3", b"\0\0"))
            layers = bits.take(8) >> 1 & 7
            bits.take(96)  # profile, tier and level
            present = [(bits.take(), bits.take()) for _ in range(8 if layers else 0)][:layers]
            bits.take(sum(88 * profile + 8 * level for profile, level in present))
            _, chroma = bits.golomb(), bits.golomb()
            bits.take(chroma == 3)
            yield Sequence((bits.golomb(), bits.golomb()), grey=chroma == 0)


def _hevc_units(configuration: memoryview, stream: memoryview) -> Iterator[memoryview]:
    offset = 23
    for _ in range(configuration[22]):
        count, offset = int.from_bytes(configuration[offset + 1 : offset + 3]), offset + 3
        for _ in range(count):
            start, offset = offset + 2, offset + 2 + int.from_bytes(configuration[offset : offset + 2])
            yield configuration[start:offset]
    offset, width = 0, 1 + (configuration[21] & 3)
    while offset < len(stream):
        start, offset = offset + width, offset + width + int.from_bytes(stream[offset : offset + width])
        yield stream[start:offset]
