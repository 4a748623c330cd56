"""Opening files under ISTHMUS_ROOT, and nothing outside it."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException

from isthmus.server.problems import Busy

_SUFFIX = ".isth"
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def open_picture(root: Path, name: str) -> BinaryIO:
    """The file for `2024/a.jpg`. Every refusal reads the same, so that none tells what exists elsewhere."""
    parts = name.split("/")
    try:
        if {"", ".", ".."}.isdisjoint(parts):
            top = root.resolve()  # each time, so that it may be a link that is switched to a new folder
            path = top.joinpath(*parts[:-1], parts[-1] + _SUFFIX).resolve(strict=True)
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
    raise HTTPException(404, "there is no such picture")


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
