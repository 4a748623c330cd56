"""Telling files apart, and reading those that may not fit in memory."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20


def identity(file: str | Path | int) -> tuple[int, int] | None:
    """What all names of one file share, links included. None if there is no such file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def absolute(path: Path) -> Path:
    # Links are not resolved: the tree to keep is the one that the user sees.
    return Path(os.path.abspath(path))  # noqa: PTH100


def blocks_of(file: BinaryIO) -> Iterator[bytes]:
    """From its start."""
    file.seek(0)
    yield from iter(partial(file.read, _BLOCK_BYTES), b"")


def same_content(first: Path, second: Path) -> bool:
    """Unlike filecmp, it remembers nothing by size and time, which are the very things that are copied."""
    return first.stat().st_size == second.stat().st_size and starts_with(first, second)


def starts_with(whole: Path, start: Path) -> bool:
    with whole.open("rb") as one, start.open("rb") as other:
        return all(block == one.read(len(block)) for block in blocks_of(other))
