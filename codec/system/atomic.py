"""Writing a file so that it appears whole or not at all."""

import errno
import os
import stat
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from isthmus.system.disk import sync

Content = bytes | memoryview | Callable[[BinaryIO], object]  # a function writes it, perhaps more than once

_PREFIX, _SUFFIX = ".isthmus-", ".tmp"
_claiming = threading.Lock()


def write_atomically(
    path: str | os.PathLike[str],
    data: Content,
    *,
    overwrite: bool,
    like: os.stat_result | None = None,
    private: bool = False,
) -> None:
    """Write `data` to `path`, whose folder must exist.

    After an error, an interrupt or a power cut, `path` is as it was before. Without `overwrite` an
    existing file raises FileExistsError, even one that appears during the write. The file takes the times
    and permissions of `like`; without it, a replaced file keeps its permissions, and a new one that is
    `private` is its owner's alone. A symbolic link is written through. Every OSError names `path`.
    """
    try:
        if is_stream(path):
            with Path(path).open("wb") as file:
                _write(file, data)
            return
        replaced = status_of(path)
        if not overwrite and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        while not _write_and_rename(Path(path).resolve(), data, overwrite, like or replaced, like, private):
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


def remove_temporaries(folder: Path, before: float, spared: Container[Path] = ()) -> None:
    """Those that nothing has touched since the time `before`. A writer that was only slow starts again."""
    with suppress(OSError):
        for path in folder.glob(f"{_PREFIX}{'[0-9a-f]' * 16}{_SUFFIX}"):
            with suppress(OSError):
                if path not in spared and path.lstat().st_ctime < before:
                    path.unlink()


def _write(file: BinaryIO, data: Content) -> None:
    if callable(data):
        data(file)
    else:
        file.write(data)


def _write_and_rename(
    path: Path,
    data: Content,
    overwrite: bool,
    access: os.stat_result | None,
    times: os.stat_result | None,
    private: bool,
) -> bool:
    """False if another process has removed the temporary file."""
    # The final name is left out of this one, since it may already be as long as a name can be.
    temporary = path.parent / f"{_PREFIX}{os.urandom(8).hex()}{_SUFFIX}"
    # What is private is never open to others, even for a moment.
    first_mode = 0o600 if access or private else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            _write(file, data)
            file.flush()
            sync(file.fileno())
        if access:
            _take_permissions(temporary, access)
        if times:
            with suppress(OSError):
                os.utime(temporary, ns=(times.st_atime_ns, times.st_mtime_ns))
        try:
            if overwrite:
                _replace(temporary, path)
            else:
                _claim(temporary, path)
        except FileNotFoundError:
            if temporary.exists():
                raise
            return False
    finally:
        temporary.unlink(missing_ok=True)
    if access and not access.st_mode & stat.S_IWUSR:
        with suppress(OSError):
            path.chmod(path.stat().st_mode & ~stat.S_IWUSR)
    return True


def _take_permissions(path: Path, like: os.stat_result) -> None:
    """But it stays writable until it has its name, since Windows cannot remove a read-only file."""
    mode = like.st_mode & 0o777 | stat.S_IWUSR
    with suppress(OSError):  # FAT and some network file systems have none.
        if path.stat().st_gid != like.st_gid:
            try:
                os.chown(path, -1, like.st_gid)
            except OSError:  # Another group gets no more than everyone does.
                mode &= ~0o070 | mode << 3
        path.chmod(mode)


def _replace(temporary: Path, path: Path) -> None:
    if os.name == "nt":  # It does not replace a read-only file.
        with suppress(FileNotFoundError):
            path.chmod(stat.S_IWRITE)
    temporary.replace(path)


def _claim(temporary: Path, path: Path) -> None:
    """Give the file its final name unless that is taken: a link fails where a rename would replace."""
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise
    except OSError:  # FAT and some network file systems have no hard links.
        with _claiming:  # On those, two of this process's names may be one: A.jpg and a.jpg.
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
            temporary.rename(path)
