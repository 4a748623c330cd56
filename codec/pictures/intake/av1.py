"""What an AV1 stream says of its own frames. Its decoder goes by this, and not by the container."""

from collections.abc import Iterator
from typing import NamedTuple

from isthmus.pictures.intake.bits import Bits
from isthmus.pictures.intake.limits import Tally

_SEQUENCE, _FRAMES = 1, (3, 6)


class Sequence(NamedTuple):
    size: tuple[int, int]
    grey: bool
    bits: int = 8
    colour: tuple[int, int] | None = None  # primaries and transfer function


def sequences(stream: memoryview, units: Tally, frames: Tally) -> Iterator[Sequence]:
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
        frames.add(kind == _SEQUENCE or kind in _FRAMES)
        if kind == _SEQUENCE:
            yield _sequence(Bits(stream[offset : offset + size]))
        offset += size


def _sequence(bits: Bits) -> Sequence:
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
            zeros = next((count for count in range(32) if bits.take()), 0)  # a number of variable length
            bits.take(zeros)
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
