"""Writing a file so that it appears whole or not at all."""

import errno
import os
import stat
from pathlib import Path

_PREFIX, _SUFFIX = ".isthmus-", ".tmp"


def write_atomically(path: str | os.PathLike[str], data: bytes | memoryview, *, overwrite: bool) -> None:
    """Write `data` to `path`, whose folder must exist.

    After an error, an interrupt or a power cut, `path` is as it was before. Without `overwrite` an
    existing file raises FileExistsError, even one that appears during the write. A replaced file keeps
    its permissions, and a symbolic link is written through. Every OSError names `path`.
    """
    try:
        if is_stream(path):
            Path(path).write_bytes(data)
        elif not overwrite and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        else:
            _write_and_rename(Path(path).resolve(), data, overwrite)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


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


def _write_and_rename(path: Path, data: bytes | memoryview, overwrite: bool) -> None:
    # The final name is left out of this one, since it may already be as long as a name can be.
    temporary = path.parent / f"{_PREFIX}{os.urandom(8).hex()}{_SUFFIX}"
    try:
        with temporary.open("xb") as file:
            if overwrite and path.is_file():
                temporary.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            temporary.replace(path)
        else:
            _claim(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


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
