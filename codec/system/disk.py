"""What operating systems do differently: reaching the disk itself, and locking a file."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


def sync(descriptor: int) -> None:
    """Wait until the file would survive a power cut."""
    if sys.platform == "darwin":  # Its fsync leaves the data in the drive's own cache.
        with suppress(OSError):  # Network file systems offer only fsync.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """The same for the names in a folder. Windows has no such call, and journals them."""
    if sys.platform == "win32":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems have none either.
            raise
    finally:
        os.close(descriptor)


def forget_cached(file: BinaryIO) -> None:
    """Where the system allows it, make the next reads come from the disk and not from memory."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def try_lock(file: BinaryIO) -> bool:
    """False if another process holds the lock. It ends when the file is closed, or the process dies."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        if error.errno not in (
            errno.ENOLCK,
            errno.ENOTSUP,
            errno.ENOSYS,
        ):  # Some network disks have no locks.
            raise
    return True
