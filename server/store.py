"""Finding and reading files under ISTHMUS_ROOT, and nothing outside it."""

import errno
import io
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException

from isthmus.format.container import MAX_HEADER_BYTES
from isthmus.server.problems import Busy
from isthmus.system.suffixes import PICTURE_SUFFIXES, SUFFIX

_END_BYTES = 16
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class NoSuchPicture(HTTPException):
    """Every refusal reads the same, so that none tells what else exists."""

    def __init__(self) -> None:
        super().__init__(404, "there is no such picture")


class Replaced(Busy):
    def __init__(self) -> None:
        super().__init__("the stored file is being changed")


@dataclass(frozen=True)
class Stored:
    """Enough of a file to know it again, since it ends in a checksum of all of it. Nothing is kept open."""

    root: Path
    name: str
    start: bytes
    end: bytes
    size: int

    def read(self) -> bytes:
        if file := _open(self.root, self.name):
            with file:
                data = file.read(self.size + 1)
            if len(data) == self.size and data.startswith(self.start) and data.endswith(self.end):
                return data
        raise Replaced


def find(root: Path, path: str) -> Stored:
    for name in _names_for(path):
        if file := _open(root, name):
            with file:
                start, size = file.read(MAX_HEADER_BYTES), file.seek(0, io.SEEK_END)
                file.seek(max(0, size - _END_BYTES))
                return Stored(root, name, start, file.read(_END_BYTES), size)
    raise NoSuchPicture


def _names_for(path: str) -> list[str]:
    """`isthmus compress` turns `cat.png` into `cat.png.isth` in a batch, and into `cat.isth` by itself."""
    if not {"", ".", ".."}.isdisjoint(path.split("/")):
        return []
    stem, suffix = os.path.splitext(path)  # noqa: PTH122 (a Path would tidy the name)
    if suffix == SUFFIX or suffix.lower() in PICTURE_SUFFIXES:
        return [path + SUFFIX, stem + SUFFIX]
    return [path + SUFFIX]


def _open(root: Path, name: str) -> BinaryIO | None:
    try:
        top = root.resolve()  # each time, so that it may be a link that is switched to a new folder
        path = top.joinpath(*name.split("/")).resolve(strict=True)
        if path.is_relative_to(top) and path.is_file():
            file = _open_through_no_link(top, path.relative_to(top))
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return file
            file.close()
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise Busy("too many files are open") from None
        if error.errno == errno.EIO:
            raise
    except (ValueError, RuntimeError):  # a null byte, or a loop of links
        pass
    return None


def _open_through_no_link(top: Path, below: Path) -> BinaryIO:
    """`below` had no links when it was resolved. One that has been put in its way since is an error."""
    if os.open not in os.supports_dir_fd:  # Windows
        return (top / below).open("rb")
    to_enter = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)
    folder = os.open(top, to_enter)
    try:
        for part in below.parts[:-1]:
            outer, folder = folder, os.open(part, to_enter, dir_fd=folder)
            os.close(outer)
        return os.fdopen(
            os.open(below.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb"
        )
    finally:
        os.close(folder)
