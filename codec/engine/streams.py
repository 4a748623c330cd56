"""A segment's range-coder streams: how many there are, and how they lie in it.

docs/picture-coding.md, section 6.
"""

from __future__ import annotations

from isthmus.format.container import Cursor, varint

MAX_STREAMS = 64


def stream_count(rows: int, cells: int, level: int) -> int:
    """A power of two, so that threads get equal shares; few enough that their ends cost next to nothing."""
    most = min(rows * cells // (3000 if level else 6000), rows // 8, MAX_STREAMS)
    return 1 << max(most.bit_length() - 1, 0)


def join(streams: list[bytes]) -> bytes:
    """The lengths of all but the last, and then the streams."""
    return b"".join([*(varint(len(stream)) for stream in streams[:-1]), *streams])


def split(segment: bytes | memoryview, count: int) -> tuple[memoryview, ...]:
    cursor = Cursor(segment, "picture data")
    lengths = [cursor.varint() for _ in range(count - 1)]
    return (*map(cursor.take, lengths), cursor.rest())
