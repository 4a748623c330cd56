"""A plain reader and writer of docs/format.md that shares no code with the product, and checks nothing.

Tests use it to take files apart, and to make ones that no encoder would.
"""

import zlib
from binascii import crc_hqx
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

Kind = IntEnum(
    "Kind",
    {"ICC": 0, "EXIF": 1, "XMP": 2, "GAMMA": 3, "CHROMATICITY": 4, "DENSITY": 5, "ALPHA_PREVIEW": 6}
    | {"CICP": 7, "NOTES": 8, "DIGEST": 9, "ORIGIN": 10, "HIDDEN_COLOUR": 11, "FLAT_AREAS": 12, "TEXTURE": 13}
    | {"GAIN_MAP": 14}
    | {"ALPHA": 16, "GRAPHICS_ALPHA": 17, "PALETTE": 18, "MAXIMUM": 19, "PIECES": 20, "OVERLAY": 21},
)
CONTINUATION = 31


class Chunk(NamedTuple):
    kind: int
    position: int
    payload: bytes


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    channels: int
    neutral: bool
    model_id: str
    parameter: int
    coding: int = 0
    depth: int = 0


class Contents(NamedTuple):
    header: Header
    segments: list
    chunks: dict  # by kind
    header_size: int


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def take_varint(data):
    """From an iterator over bytes."""
    byte = next(data)
    return byte if byte < 128 else byte - 128 + 128 * take_varint(data)


def _file_order(positions):
    places = [2 * index + 1 for index in range(6)] + [2 * position for position in positions]
    return sorted(range(len(places)), key=places.__getitem__)


def _checked(data):
    return data + crc_hqx(data, 0xFFFF).to_bytes(2)


def write(header, segments, chunks=()):
    form = header.coding << 5 | header.depth << 3 | header.neutral << 2 | header.channels - 1
    file = b"\x89IST\x01" + bytes([form]) + (min(len(chunks), 15) << 12 | header.parameter).to_bytes(2)
    file += bytes.fromhex(header.model_id) + varint(header.width) + varint(header.height)
    file += b"".join(varint(len(segment)) for segment in segments)
    entries = [bytes([c.position << 5 | c.kind]) + varint(len(c.payload)) for c in chunks]
    if len(entries) > 15:
        file = _checked(file + b"".join(entries[:14]) + bytes([CONTINUATION, len(entries) - 14]))
        del entries[:14]
    file += b"".join(entries)
    payloads = [*segments, *(chunk.payload for chunk in chunks)]
    *inner, last = (payloads[index] for index in _file_order([chunk.position for chunk in chunks]))
    file = _checked(file) + b"".join(_checked(payload) for payload in inner if payload) + last
    return file + zlib.crc32(file).to_bytes(4)


def read(file):
    form, counted, data = file[5], int.from_bytes(file[6:8]), iter(file[14:])
    width, height, *lengths = (take_varint(data) for _ in range(8))
    header = Header(
        width,
        height,
        form % 4 + 1,
        bool(form & 4),
        file[8:14].hex(),
        counted % 4096,
        form >> 5,
        form >> 3 & 3,
    )
    listed = [(*divmod(next(data), 32), take_varint(data)) for _ in range(counted >> 12)]
    if len(listed) == 15 and listed[-1][1] == CONTINUATION:
        *_, more = listed.pop()
        next(data), next(data)  # the first check
        listed += [(*divmod(next(data), 32), take_varint(data)) for _ in range(more)]
    lengths += [length for *_, length in listed]
    at = header_size = len(file) - data.__length_hint__() + 2
    payloads = {}
    for index in _file_order([position for position, *_ in listed]):
        payloads[index] = file[at : at + lengths[index]]
        at += lengths[index] + 2 * bool(lengths[index])
    chunks = {kind: Chunk(kind, position, payloads[6 + i]) for i, (position, kind, _) in enumerate(listed)}
    return Contents(header, [payloads[index] for index in range(6)], chunks, header_size)


def rewritten(file, *chunks, segments=None, **changes):
    """The file with other header fields or parts, and right checksums."""
    header, own_segments, kept, _ = read(file)
    if any(chunk.kind == Kind.ALPHA for chunk in chunks):
        kept.pop(Kind.GRAPHICS_ALPHA, None)
    kept |= {chunk.kind: chunk for chunk in chunks}
    return write(replace(header, **changes), segments or own_segments, list(kept.values()))


def without(file, kind):
    header, segments, chunks, _ = read(file)
    return write(header, segments, [chunk for chunk in chunks.values() if chunk.kind != kind])


def undigested(file):
    """What is left when the record of its source file has gone."""
    return without(file, Kind.DIGEST)
