"""A store's originals as a read-only file system. The methods of `Originals` are FUSE's operations."""

import errno
import itertools
import os
import stat
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO

from isthmus.archive.entries import KINDS, TOP, Entry
from isthmus.archive.store import Decode, Store, check_digest, sha256_of

_BLOCK_BYTES = 512  # the unit of st_blocks


@dataclass
class _Content:
    """A file's bytes, which all who have it open share. They are fetched at the first read."""

    entry: Entry
    file: IO[bytes] | None = None
    error: Exception | None = None
    users: int = 0
    turn: threading.Lock = field(default_factory=threading.Lock)


class Originals:
    """The manifest answers all but `read`.

    Restored files stay in memory up to `cache_bytes` in all. One that is pushed out while it is open, or is
    larger than that, moves to a temporary file with no name, and so is never restored twice for one reader.
    """

    use_ns = True

    def __init__(
        self, store: Store, decode: Decode, cache_bytes: int, complain: Callable[[Entry, Exception], None]
    ) -> None:
        self.has_started = False
        self._store = store
        self._decode = decode
        self._cache_bytes = cache_bytes
        self._complain = complain
        self._entries = {TOP: Entry(TOP, "folder", 0o755, 0)} | store.entries
        self._children: dict[str, list[str]] = defaultdict(list)
        for entry in store.entries.values():
            self._list(entry)
        self._handles: dict[int, _Content] = {}
        self._numbers = itertools.count(1)
        self._open: dict[str, _Content] = {}
        self._cached: OrderedDict[str, _Content] = OrderedDict()  # the least recently opened first
        self._cached_bytes = 0
        self._checked_copies: set[tuple[str, int, int, int]] = set()
        self._lock = threading.Lock()

    def init(self, _: str) -> None:
        self.has_started = True

    def getattr(self, path: str, handle: int | None = None) -> dict[str, int]:
        entry = self._entry(path)
        size = len(os.fsencode(entry.target)) if entry.kind == "link" else entry.size
        return {
            "st_mode": KINDS[entry.kind] | entry.mode & ~(stat.S_ISUID | stat.S_ISGID),
            "st_nlink": 1,  # For a folder, this says that its subfolders have not been counted.
            "st_size": size,
            "st_blocks": -(-size // _BLOCK_BYTES),
            "st_uid": os.getuid(),
            "st_gid": os.getgid(),
            **dict.fromkeys(("st_atime", "st_mtime", "st_ctime"), entry.mtime_ns),
        }

    def readdir(self, path: str, handle: int) -> list[str]:
        return [".", "..", *self._children.get(self._entry(path).path, ())]

    def readlink(self, path: str) -> str:
        return self._entry(path).target

    def open(self, path: str, flags: int) -> int:
        entry = self._entry(path)
        with self._lock:
            content = self._open.get(entry.path) or self._cached.get(entry.path) or _Content(entry)
            if entry.path in self._cached:
                self._cached.move_to_end(entry.path)
            content.users += 1
            handle = next(self._numbers)
            self._open[entry.path] = self._handles[handle] = content
        return handle

    def read(self, path: str, size: int, offset: int, handle: int) -> bytes:
        content = self._handles[handle]
        with content.turn:
            is_first = content.file is None and content.error is None
            if is_first:
                self._fetch(content)
            if content.file is None:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            content.file.seek(offset)
            data = content.file.read(size)
        if is_first and self._fits_in_cache(content.entry):
            self._cache(content)
        return data

    def release(self, path: str, handle: int) -> None:
        with self._lock:
            content = self._handles.pop(handle)
            content.users -= 1
            if not content.users:
                del self._open[content.entry.path]
                if content.file and content.entry.path not in self._cached:
                    content.file.close()

    def _entry(self, path: str) -> Entry:
        try:
            return self._entries[path.lstrip("/") or TOP]
        except KeyError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None

    def _list(self, entry: Entry) -> None:
        if entry.path == TOP:
            return
        self._children[entry.parent].append(PurePosixPath(entry.path).name)
        if entry.parent not in self._entries:  # Its line in the manifest is damaged.
            self._entries[entry.parent] = Entry(entry.parent, "folder", 0o700, 0)
            self._list(self._entries[entry.parent])

    def _fetch(self, content: _Content) -> None:
        entry = content.entry
        try:
            content.file = self._restored(entry) if entry.is_coded else self._checked_copy(entry)
        except Exception as error:  # The kernel asks again, and is then refused without the work.
            content.error = error
            self._complain(entry, error)

    def _restored(self, entry: Entry) -> IO[bytes]:
        file = SpooledTemporaryFile()  # noqa: SIM115
        try:
            if not self._fits_in_cache(entry):
                file.rollover()
            file.writelines(self._store.read(entry, self._decode))
        except BaseException:
            file.close()
            raise
        return file

    def _checked_copy(self, entry: Entry) -> IO[bytes]:
        """A copy is read whole the first time, and again only if it has been touched."""
        file = self._store.open(entry)
        try:
            status = os.fstat(file.fileno())
            state = entry.path, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
            if state not in self._checked_copies:
                check_digest(sha256_of(file), entry.sha256)
                self._checked_copies.add(state)
        except BaseException:
            file.close()
            raise
        return file

    def _fits_in_cache(self, entry: Entry) -> bool:
        return entry.is_coded and entry.size <= self._cache_bytes

    def _cache(self, content: _Content) -> None:
        with self._lock:
            self._cached[content.entry.path] = content
            self._cached_bytes += content.entry.size
            while self._cached_bytes > self._cache_bytes:
                _, oldest = self._cached.popitem(last=False)
                self._cached_bytes -= oldest.entry.size
                assert isinstance(oldest.file, SpooledTemporaryFile)
                with oldest.turn:
                    if oldest.users:
                        oldest.file.rollover()
                    else:
                        oldest.file.close()
