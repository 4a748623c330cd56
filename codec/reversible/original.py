"""A file that is to be stored, read a part at a time."""

from __future__ import annotations

import errno
import io
import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar, cast

from isthmus.errors import OptionError
from isthmus.format.reversible import Piece

Guess = TypeVar("Guess")

SPOOLED_BYTES = 32 << 20  # what a temporary file may hold before it goes to the disk


class Span(NamedTuple):
    """A part of the file, and what it seems to be."""

    start: int
    size: int
    piece: Piece

    @property
    def stop(self) -> int:
        return self.start + self.size


def guesses(found: Iterator[Guess]) -> Iterator[Guess]:
    """As far as a finder gets. On a damaged file it may raise anything, and the rest is then plain bytes.

    A file that cannot be read fails again when its pieces are.
    """
    with suppress(Exception):
        yield from found


class Original:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)

    def read(self, start: int, count: int) -> bytes:
        """Fewer bytes at the end of the file, and none outside it."""
        count = min(count, self.size - start)
        if start < 0 or count <= 0:
            return b""
        self.file.seek(start)
        data = self.file.read(count)
        if len(data) < count:
            raise OSError(errno.EIO, "the file became shorter while it was being read")
        return data

    def unpack(self, form: str, start: int) -> tuple[Any, ...]:
        """Raises struct.error past the end of the file."""
        return struct.unpack(form, self.read(start, struct.calcsize(form)))


@contextmanager
def opened(source: object) -> Iterator[Original]:
    """From a path, bytes, or the rest of a binary file."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            file = stack.enter_context(Path(source).open("rb"))
        elif isinstance(source, bytes | bytearray | memoryview):
            file = cast(Any, io.BytesIO(source))
        elif hasattr(source, "read") and isinstance(source.read(0), bytes):
            file = cast(Any, source)
        else:
            raise OptionError(
                "reversible keeps a file byte for byte, so it needs a path, bytes or a binary file, "
                f"not {type(source).__name__}"
            )
        if not _is_plain(file):
            copy = stack.enter_context(tempfile.SpooledTemporaryFile(SPOOLED_BYTES))
            shutil.copyfileobj(file, copy)
            file = cast(Any, copy)
        yield Original(file)


def _is_plain(file: IO[bytes]) -> bool:
    """Whether it starts at 0, gives all that is asked of it and knows its size. One in /proc claims none."""
    if not isinstance(file, io.BytesIO | io.BufferedReader | io.BufferedRandom):
        return False
    if not file.seekable() or file.tell():
        return False
    try:
        size = file.seek(0, os.SEEK_END)
    except OSError:
        return False
    file.seek(0)
    return size > 0
