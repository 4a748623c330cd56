"""The framing of a packed array (docs/tensors.md, packed format 1 and 2)."""

import struct
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from isthmus.errors import DamagedFileError, UnsupportedFormatError

SIGNATURE = b"\x89TP"
VERSION = 1
TAG_SIZE = 4
# A type's code is its place here.
TYPES = tuple(map(np.dtype, ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?")))

_START = struct.Struct(f"<3sB{TAG_SIZE}sdB")
_CHECKSUM_SIZE = 4


class Header(NamedTuple):
    tag: bytes
    """The first bytes of the tables' digest."""
    step: float
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Reader:
    """Never reads past the end."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._data = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self._data):
            raise DamagedFileError("the data is damaged: a part of it runs past the end")
        part, self._data = self._data[:size], self._data[size:]
        return part

    def number(self) -> int:
        value = 0
        for shift in range(0, 63, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise DamagedFileError("the data is damaged: a number is too long")

    def part(self) -> memoryview:
        return self.take(self.number())

    def finish(self) -> None:
        if self._data:
            raise DamagedFileError("the data is damaged: bytes are left over")


def write(header: Header, body: bytes) -> bytes:
    start = _START.pack(SIGNATURE, VERSION, header.tag, header.step, TYPES.index(header.dtype))
    start += b"".join(map(number_bytes, (len(header.shape), *header.shape)))
    return b"".join([start, body, zlib.crc32(body, zlib.crc32(start)).to_bytes(_CHECKSUM_SIZE, "little")])


def read(data: bytes) -> tuple[Header, Reader]:
    """The header of intact data, and a reader at the start of its blocks."""
    if not SIGNATURE.startswith(data[: len(SIGNATURE)]):
        raise UnsupportedFormatError("not a packed array: what `compress` wrote needs `decompress`")
    if len(data) < _START.size + _CHECKSUM_SIZE:
        raise DamagedFileError(f"the data is cut short: {len(data)} bytes do not hold its header")
    covered = memoryview(data)[:-_CHECKSUM_SIZE]
    reader = Reader(covered)
    _, version, tag, step, code = _START.unpack(reader.take(_START.size))
    if version != VERSION:
        raise UnsupportedFormatError(
            f"the packed array is version {version}, and this release reads {VERSION}"
        )
    if zlib.crc32(covered) != int.from_bytes(data[-_CHECKSUM_SIZE:], "little"):
        raise DamagedFileError("the data is damaged or cut short: it does not match its checksum")
    # One byte for the rank, so that the list is short whatever the data says.
    shape = tuple(reader.number() for _ in range(reader.take(1)[0]))
    return Header(tag, step, type_of(code), shape), reader


def type_of(code: int) -> np.dtype[Any]:
    if code >= len(TYPES):
        raise DamagedFileError(f"the data is damaged: there is no type {code}")
    return TYPES[code]


def join_parts(parts: Iterable[bytes]) -> bytes:
    return b"".join(number_bytes(len(part)) + part for part in parts)


def number_bytes(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number_bytes(value >> 7)
