"""The `.isth` container: its one writer and its one reader. Sections are those of docs/format.md."""

import zlib
from binascii import crc_hqx
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.signatures import MAGIC, identify

VERSION = 1
BIT_DEPTH = 8
SEGMENT_SCALES = (32, 16, 8, 4, 2, 1)  # the reduction at which each segment completes the picture
SEGMENTS = len(SEGMENT_SCALES)
MAX_CHUNKS = 15
MAX_HEADER_BYTES = 256  # no header is longer, so this much of a file is enough for `read_layout`

_CRITICAL = 0x10
_UPGRADE = "upgrade Isthmus to read it"


class Kind(IntEnum):
    """Section 4. A reader must know every kind with the `_CRITICAL` bit, and skips any other it does not."""

    ICC = 0x00
    EXIF = 0x01
    XMP = 0x02
    GAMMA = 0x03
    CHROMATICITY = 0x04
    DENSITY = 0x05
    ALPHA_PREVIEW = 0x06
    ALPHA = _CRITICAL


_KNOWN_KINDS = frozenset(Kind)


class Chunk(NamedTuple):
    kind: int
    position: int  # how many segments come before it
    payload: bytes


@dataclass(frozen=True)
class Header:
    """Section 2."""

    width: int
    height: int
    channels: int  # of the decoded picture: grey, grey and alpha, RGB, RGBA
    neutral: bool  # RGB with three equal channels, coded as one
    model_id: str
    step: int

    @property
    def has_alpha(self) -> bool:
        return self.channels in (2, 4)

    @property
    def coded_channels(self) -> int:
        return 1 if self.channels < 3 or self.neutral else 3

    @property
    def mode(self) -> str:
        return ("L", "LA", "RGB", "RGBA")[self.channels - 1]

    def size_at(self, scale: int) -> tuple[int, int]:
        return -(-self.width // scale), -(-self.height // scale)


class Part(NamedTuple):
    """Where a segment (`kind` is None) or a chunk lies in the file."""

    kind: int | None
    start: int
    stop: int
    end: int  # past its check


@dataclass(frozen=True)
class Layout:
    """What the header alone says."""

    header: Header
    parts: list[Part]
    size: int

    def prefix_sizes(self) -> dict[int, int]:
        """For each scale, how many bytes from the start of the file give the picture at that scale."""
        ends = [part.end for part in self.parts if part.kind is None]
        return dict(zip(SEGMENT_SCALES, ends, strict=True))


@dataclass(frozen=True)
class Contents:
    """The parts that are present, all of them verified."""

    layout: Layout
    segments: list[memoryview]
    chunks: dict[int, memoryview]
    missing: set[int]  # kinds of chunk that lie past the end of a partial file


class Cursor:
    """Reads fields from the front of some bytes, and never past their end."""

    def __init__(self, data: bytes | memoryview, name: str) -> None:
        self._data, self._name = memoryview(data), name
        self.offset = 0

    def take(self, count: int) -> memoryview:
        if self.offset + count > len(self._data):
            raise DamagedFileError(f"the file is cut short or damaged: its {self._name} is incomplete")
        self.offset += count
        return self._data[self.offset - count : self.offset]

    def rest(self) -> memoryview:
        return self.take(len(self._data) - self.offset)

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        """Section 1."""
        value = 0
        for shift in range(0, 35, 7):
            byte = self.integer(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                if byte or not shift:
                    return value
                break
        raise DamagedFileError(f"the file is damaged: its {self._name} holds a malformed number")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def write(header: Header, segments: Sequence[bytes], chunks: Sequence[Chunk] = ()) -> bytes:
    if len(segments) != SEGMENTS or len(chunks) > MAX_CHUNKS:
        raise ValueError(f"a file holds {SEGMENTS} segments and at most {MAX_CHUNKS} chunks")
    file = bytearray(MAGIC)
    file += bytes([VERSION, header.neutral << 2 | header.channels - 1])
    file += (len(chunks) << 12 | header.step).to_bytes(2)
    file += bytes.fromhex(header.model_id) + varint(header.width) + varint(header.height)
    for segment in segments:
        file += varint(len(segment))
    for chunk in chunks:
        file += bytes([chunk.position << 5 | chunk.kind]) + varint(len(chunk.payload))
    file += _short_check(file)

    payloads = [*segments, *(chunk.payload for chunk in chunks)]
    *inner, last = (payloads[index] for index in _file_order([chunk.position for chunk in chunks]))
    for payload in filter(None, inner):
        file += payload
        file += _short_check(payload)
    file += last
    file += _long_check(file)
    return bytes(file)


def read_layout(data: bytes | memoryview) -> Layout:
    """Read and verify the header, which is all of the file that `data` need hold."""
    _check_magic(data)
    cursor = Cursor(data, "header")
    cursor.take(len(MAGIC))
    version = cursor.integer(1)
    if version > VERSION:  # Nothing after this byte, the checks included, has a known meaning.
        raise UnsupportedFormatError(
            f"the file is in format version {version}, newer than version {VERSION}; {_UPGRADE}"
        )
    form = cursor.integer(1)
    chunk_count, step = divmod(cursor.integer(2), 1 << 12)
    model_id = cursor.take(6).hex()
    width, height = cursor.varint(), cursor.varint()
    lengths = [cursor.varint() for _ in range(SEGMENTS)]
    positions, kinds = [], []
    for _ in range(chunk_count):
        position, kind = divmod(cursor.integer(1), 1 << 5)
        positions.append(position)
        kinds.append(kind)
        lengths.append(cursor.varint())
    if _short_check(data[: cursor.offset]) != cursor.take(2):
        raise DamagedFileError("the file is damaged: its header's checksum does not match")

    _check_supported(form, kinds)
    header = Header(width, height, (form & 3) + 1, bool(form & 4), model_id, step)
    if (
        0 in (version, width, height)
        or (header.neutral and header.channels < 3)
        or header.has_alpha != (Kind.ALPHA in kinds)
        or len(set(kinds)) < len(kinds)
        or max(positions, default=0) > SEGMENTS
    ):
        raise DamagedFileError("the file is damaged: its header contradicts itself")

    parts, start = [], cursor.offset
    order = _file_order(positions)
    for index in order:
        stop = start + lengths[index]
        end = stop + (4 if index == order[-1] else 2 if lengths[index] else 0)
        parts.append(Part(kinds[index - SEGMENTS] if index >= SEGMENTS else None, start, stop, end))
        start = end
    return Layout(header, parts, start)


def read(data: bytes | memoryview, *, partial: bool = False) -> Contents:
    """Verify a file and split it up, with no copy. With `partial`, `data` may stop anywhere (section 7)."""
    view = memoryview(data)
    layout = read_layout(view)
    if len(view) > layout.size:
        raise DamagedFileError(f"the file is damaged: it has {len(view):,} bytes, not {layout.size:,}")
    if len(view) < layout.size and not partial:
        raise DamagedFileError(f"the file is cut short: it has {len(view):,} of its {layout.size:,} bytes")

    contents = Contents(layout, [], {}, set())
    for part in layout.parts:
        if part.end > len(view):
            if part.kind is not None:
                contents.missing.add(part.kind)
            continue
        payload, check = view[part.start : part.stop], view[part.stop : part.end]
        if check and check != (_long_check(view[: part.stop]) if len(check) == 4 else _short_check(payload)):
            raise DamagedFileError(f"the file is damaged: the checksum at byte {part.stop:,} does not match")
        if part.kind is None:
            contents.segments.append(payload)
        else:
            contents.chunks[part.kind] = payload
    return contents


def without_metadata(data: bytes | memoryview) -> bytes:
    """The same picture, not coded again, without EXIF, XMP or chunks of unknown kinds."""
    contents = read(data)
    chunks, position = [], 0
    for part in contents.layout.parts:
        if part.kind is None:
            position += 1
        elif part.kind in _KNOWN_KINDS - {Kind.EXIF, Kind.XMP}:
            chunks.append(Chunk(part.kind, position, bytes(contents.chunks[part.kind])))
    return write(contents.layout.header, [bytes(segment) for segment in contents.segments], chunks)


def _file_order(positions: Sequence[int]) -> list[int]:
    """Section 3: indices into the segments followed by the chunks, in the order that the file holds them."""
    places = [2 * index + 1 for index in range(SEGMENTS)] + [2 * position for position in positions]
    return sorted(range(len(places)), key=places.__getitem__)


def _short_check(data: bytes | bytearray | memoryview) -> bytes:
    return crc_hqx(data, 0xFFFF).to_bytes(2)


def _long_check(data: bytearray | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _check_magic(data: bytes | memoryview) -> None:
    if not data:
        raise UnsupportedFormatError("the file is empty")
    if not MAGIC.startswith(data[: len(MAGIC)]):
        name = identify(data)
        raise UnsupportedFormatError(
            f"the file is {name}, not an Isthmus file" if name else "the file is not an Isthmus file"
        )


def _check_supported(form: int, kinds: Sequence[int]) -> None:
    unknown = [kind for kind in kinds if kind & _CRITICAL and kind not in _KNOWN_KINDS]
    if coding := form >> 5:
        raise UnsupportedFormatError(f"the file uses a newer way of coding ({coding}); {_UPGRADE}")
    if form >> 3 & 3:
        raise UnsupportedFormatError(f"the file has more than {BIT_DEPTH} bits a sample; {_UPGRADE}")
    if unknown:
        raise UnsupportedFormatError(f"the file needs a newer kind of chunk ({unknown[0]}); {_UPGRADE}")
