"""Writing a file so that it appears whole or not at all."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

Content = bytes | memoryview | Callable[[BinaryIO], object]  # a function writes it, perhaps more than once

_PREFIX, _SUFFIX = ".isthmus-", ".tmp"


def write_atomically(
    path: str | os.PathLike[str], data: Content, *, overwrite: bool, like: os.stat_result | None = None
) -> None:
    """Write `data` to `path`, whose folder must exist.

    After an error, an interrupt or a power cut, `path` is as it was before. Without `overwrite` an
    existing file raises FileExistsError, even one that appears during the write. The file takes the times
    and permissions of `like`; without it, a replaced file keeps its permissions. A symbolic link is written
    through. Every OSError names `path`.
    """
    try:
        if is_stream(path):
            with Path(path).open("wb") as file:
                _write(file, data)
            return
        replaced = status_of(path)
        if not overwrite and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        while not _write_and_rename(Path(path).resolve(), data, overwrite, like or replaced, like):
            pass
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def status_of(path: str | os.PathLike[str]) -> os.stat_result | None:
    """None if there is no such file. Unlike `exists`, it raises for a loop of links or a closed folder."""
    try:
        return Path(path).stat()
    except FileNotFoundError:
        return None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a pipe or a device such as /dev/null, which a rename would destroy."""
    try:
        mode = Path(path).stat().st_mode
    except OSError:
        return False
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode)


def is_temporary(name: str) -> bool:
    """Whether a file of this name is a write in progress, or one that was killed."""
    return name.startswith(_PREFIX) and name.endswith(_SUFFIX)


def remove_temporaries(folder: Path, before: float) -> None:
    """Those that nothing has touched since the time `before`. A writer that was only slow starts again."""
    with suppress(OSError):
        for path in folder.glob(f"{_PREFIX}{'[0-9a-f]' * 16}{_SUFFIX}"):
            with suppress(OSError):
                if path.lstat().st_ctime < before:
                    path.unlink()


def _write(file: BinaryIO, data: Content) -> None:
    if callable(data):
        data(file)
    else:
        file.write(data)


def _write_and_rename(
    path: Path, data: Content, overwrite: bool, access: os.stat_result | None, times: os.stat_result | None
) -> bool:
    """False if another process has removed the temporary file."""
    # The final name is left out of this one, since it may already be as long as a name can be.
    temporary = path.parent / f"{_PREFIX}{os.urandom(8).hex()}{_SUFFIX}"
    mode = 0o600 if access else 0o666  # so that what is private is never open to others, even for a moment
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            _write(file, data)
            file.flush()
            if access:
                _take_permissions(temporary, access)
            if times:
                with suppress(OSError):
                    os.utime(temporary, ns=(times.st_atime_ns, times.st_mtime_ns))
            os.fsync(file.fileno())
        try:
            if overwrite:
                temporary.replace(path)
            else:
                _claim(temporary, path)
        except FileNotFoundError:
            if temporary.exists():
                raise
            return False
    finally:
        temporary.unlink(missing_ok=True)
    return True


def _take_permissions(path: Path, like: os.stat_result) -> None:
    mode = like.st_mode & 0o777
    with suppress(OSError):  # FAT and some network file systems have none.
        if path.stat().st_gid != like.st_gid:
            try:
                os.chown(path, -1, like.st_gid)
            except OSError:  # Another group gets no more than everyone does.
                mode &= ~0o070 | mode << 3
        path.chmod(mode)


def _claim(temporary: Path, path: Path) -> None:
    """Give the file its final name unless that is taken: a link fails where a rename would replace."""
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise
    except OSError:  # FAT and some network file systems have no hard links.
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
        temporary.rename(path)
