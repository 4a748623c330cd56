"""What a store records of one file, folder, link or pipe; reading that from a disk, and putting it back."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self

from isthmus.errors import UnsupportedFormatError
from isthmus.system.notices import notify

TOP = "."
KINDS = {"file": stat.S_IFREG, "folder": stat.S_IFDIR, "link": stat.S_IFLNK, "pipe": stat.S_IFIFO}

_KIND_BY_TYPE = {bits: kind for kind, bits in KINDS.items()}
# People's tags and ratings, and access lists. The other extended attributes belong to the machine.
_KEPT_ATTRIBUTES = ("user.", "system.posix_acl_")


@dataclass(frozen=True, slots=True)
class Entry:
    path: str  # from the top folder, with slashes
    kind: str  # a key of KINDS
    mode: int
    mtime_ns: int
    owner: int = 0
    group: int = 0
    attributes: dict[str, str] = field(default_factory=dict)  # their values in hexadecimal
    target: str = ""  # of a link
    size: int = 0  # this and the rest are a file's
    sha256: str = ""
    place: str = ""  # the path of what the store holds for it
    coded_size: int = 0  # this and the next, unless that is a plain copy
    coded_sha256: str = ""

    @property
    def parent(self) -> str:
        return str(PurePosixPath(self.path).parent)

    @property
    def is_coded(self) -> bool:
        return bool(self.coded_sha256)

    @property
    def stored_size(self) -> int:
        return self.coded_size if self.is_coded else self.size

    @property
    def stored_sha256(self) -> str:
        return self.coded_sha256 or self.sha256

    def has_content_of(self, other: "Entry") -> bool:
        return (self.kind, self.target, self.sha256) == (other.kind, other.target, other.sha256)

    def stored_as(self, other: "Entry") -> Self:
        """With its own times and permissions, and what the store holds for `other`."""
        return replace(
            self,
            sha256=other.sha256,
            place=other.place,
            coded_size=other.coded_size,
            coded_sha256=other.coded_sha256,
        )


def read_entry(folder: Path, path: str) -> Entry:
    """All but a file's content. A link is not followed, unless it is the folder itself."""
    source = folder.resolve() if path == TOP else folder / path
    status = source.lstat()
    kind = _KIND_BY_TYPE.get(stat.S_IFMT(status.st_mode))
    if kind is None:
        raise UnsupportedFormatError("it is a socket or a device, which a store cannot hold")
    return Entry(
        path,
        kind,
        0o777 if kind == "link" else stat.S_IMODE(status.st_mode),
        status.st_mtime_ns,
        status.st_uid,
        status.st_gid,
        _attributes(source),
        os.readlink(source) if kind == "link" else "",  # noqa: PTH115, since a Path drops a final slash
        status.st_size if kind == "file" else 0,
    )


def put_back(entry: Entry, path: Path) -> None:
    """Give `path` the entry's owner, attributes, permissions and time. What the disk refuses is a notice."""
    _take_owner(entry, path)
    if entry.kind == "link":
        if os.utime in os.supports_follow_symlinks:
            with _or_notice("time"):
                os.utime(path, ns=(path.lstat().st_atime_ns, entry.mtime_ns), follow_symlinks=False)
        return
    with _or_notice("extended attributes"):
        present = _attributes(path) if entry.attributes else {}
        for name, value in entry.attributes.items() - present.items():
            if sys.platform != "linux":
                raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))
            os.setxattr(path, name, bytes.fromhex(value))
    status = path.stat()
    with _or_notice("time"):
        if status.st_mtime_ns != entry.mtime_ns:
            os.utime(path, ns=(status.st_atime_ns, entry.mtime_ns))
    with _or_notice("permissions"):
        # A program must not come to run as whoever restored it.
        is_owned = (status.st_uid, status.st_gid) == (entry.owner, entry.group)
        path.chmod(entry.mode if is_owned else entry.mode & ~(stat.S_ISUID | stat.S_ISGID))


def _attributes(path: Path) -> dict[str, str]:
    if sys.platform != "linux":
        return {}
    try:
        names = os.listxattr(path, follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
    return {
        name: os.getxattr(path, name, follow_symlinks=False).hex()
        for name in sorted(names)
        if name.startswith(_KEPT_ATTRIBUTES)
    }


def _take_owner(entry: Entry, path: Path) -> None:
    """As far as this user may: only root can give a file away."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(path, entry.owner if os.geteuid() == 0 else -1, entry.group, follow_symlinks=False)


@contextmanager
def _or_notice(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        notify(f"its {what} could not be set: {error.strerror}")
