"""A segment's range-coder streams: how many there are, and how they lie in it.

docs/picture-coding.md, section 6.
"""

from __future__ import annotations

from isthmus.errors import DamagedFileError

MAX_STREAMS = 64
DAMAGED = "the picture data is damaged"


def stream_count(rows: int, cells: int, level: int) -> int:
    """A power of two, so that threads get equal shares; few enough that their ends cost next to nothing."""
    most = min(rows * cells // (3000 if level else 6000), rows // 8, MAX_STREAMS)
    return 1 << max(most.bit_length() - 1, 0)


def join(streams: list[bytes]) -> bytes:
    """The lengths of all but the last, seven bits to a byte, and then the streams."""
    lengths = bytearray()
    for length in map(len, streams[:-1]):
        while length > 127:
            lengths.append(length & 127 | 128)
            length >>= 7
        lengths.append(length)
    return b"".join([lengths, *streams])


def split(segment: bytes | memoryview, count: int) -> tuple[memoryview, ...]:
    rest, lengths = memoryview(segment), []
    for _ in range(count - 1):
        size = next((index + 1 for index, byte in enumerate(rest[:5]) if byte < 128), 0)
        if not size:
            raise DamagedFileError(DAMAGED)
        lengths.append(sum((byte & 127) << 7 * index for index, byte in enumerate(rest[:size])))
        rest = rest[size:]
    if sum(lengths) > len(rest):
        raise DamagedFileError(DAMAGED)
    streams = []
    for length in lengths:
        streams.append(rest[:length])
        rest = rest[length:]
    return (*streams, rest)
