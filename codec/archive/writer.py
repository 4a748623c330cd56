"""Changing a store.

A file is written and synced in a folder of its own. It is then renamed into place, and a line is added to the
journal. So a run that dies leaves nothing half written among the stored files. Nothing there is overwritten
either: what is in the way is moved aside, unless the caller has said that old versions may go.
"""

import errno
import hashlib
import itertools
import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Self

from isthmus.archive import manifest
from isthmus.archive.entries import TOP, Entry
from isthmus.archive.paths import folded
from isthmus.archive.store import CHECKSUMS, JOURNAL, MANIFEST, RECORDS, RENAMED, VERSIONS, Store, is_store
from isthmus.errors import DamagedFileError, IsthmusError
from isthmus.system.atomic import is_temporary
from isthmus.system.disk import sync, sync_folder, try_lock
from isthmus.system.files import same_content
from isthmus.system.notices import notify
from isthmus.system.suffixes import SUFFIX

_LOCK = f"{RECORDS}/lock"
_PARTIAL = f"{RECORDS}/partial"
_FOUND = f"{RECORDS}/found"  # damaged files, and files that someone else put in the store
_MADE_BY_DISKS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


class StoreWriter:
    """A context manager, whose methods may be called from many threads. It makes the store if need be."""

    def __init__(self, root: Path, *, keeps_old: bool = True) -> None:
        self._root = root
        self._keeps_old = keeps_old
        self._changing = threading.RLock()
        self._resources = ExitStack()
        self._versions: StoreWriter | None = None

    def __enter__(self) -> Self:
        with self._resources:
            self._prepare()
            self._resources = self._resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def versions(self) -> Store | None:
        """What this run has replaced."""
        return self._versions.store if self._versions else None

    @contextmanager
    def staging(self) -> Iterator[BinaryIO]:
        """A new file, to be written and given to `add_file`."""
        path = self._root / _PARTIAL / os.urandom(8).hex()
        try:
            with path.open("x+b") as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

    def record(self, entry: Entry) -> None:
        """Add what has no content, or renew the times and permissions of a file that the store holds."""
        with self._changing:
            old = self.store.entries.get(entry.path)
            if old and not old.has_content_of(entry):
                self._retire(old)
            if entry.kind == "folder" and _may_keep_name(entry.path):
                with suppress(OSError, DamagedFileError):  # Its files are then renamed.
                    self._make_folder(entry.path, _mode_in_store(entry, self._root.stat()))
            if entry != old:
                self._note(entry)

    def add_file(self, entry: Entry, staged: BinaryIO) -> Entry:
        """Close `staged` and move it into the store, for an entry that has all but its place."""
        path = _closed(staged)
        # The manifest has the true permissions. These keep a private file private, and ours to move.
        with suppress(OSError):
            status = path.stat()
            path.chmod(_mode_in_store(entry, status) | 0o600)
            os.utime(path, ns=(status.st_atime_ns, entry.mtime_ns))
        return self._move_in(entry, path)

    def _move_in(self, entry: Entry, staged: Path) -> Entry:
        with self._changing:
            old = self.store.entries.get(entry.path)
            if old and old.has_content_of(entry):  # What the store holds for it is missing or damaged.
                self._forget(old)
                if (damaged := self._located(old)) and not damaged.is_dir():
                    self._set_aside(old.place)
            elif old:
                self._retire(old)
            suffix = SUFFIX if entry.is_coded else ""
            place = entry.path + suffix
            if not (_may_keep_name(place) and self._try_place(staged, place)):
                place = self._rename(staged, entry, suffix)
            entry = replace(entry, place=place)
            self._note(entry)
            return entry

    def finish(self) -> None:
        """Make every change last, and write the lists. Until then the store says that it is unfinished."""
        store = self.store
        if self._versions:
            self._versions.finish()
        if store.is_finished and not store.manifest_flaw and store.has_its_checksums():
            return
        self._journal.close()
        folders = {self._root / folder for place in self._places for folder in PurePosixPath(place).parents}
        for folder in filter(Path.is_dir, folders):
            sync_folder(folder)
        for name in MANIFEST, CHECKSUMS:
            if store.manifest_flaw and (self._root / name).exists():  # They may name what no entry does.
                shutil.copy(self._root / name, self._found)
        self._write(CHECKSUMS, manifest.checksum_lines(store.entries))
        self._write(MANIFEST, manifest.manifest_lines(store.entries))
        sync_folder(self._root / RECORDS)
        (self._root / JOURNAL).unlink()
        for folder in self._root / RECORDS, self._root, self._root.parent:
            with suppress(PermissionError):  # The store's parent need not be readable.
                sync_folder(folder)
        store.is_finished, store.manifest_flaw = True, None

    def _prepare(self) -> None:
        root = self._root
        if not is_store(root):
            if _holds_files(root):
                raise IsthmusError(f"{root} is neither empty nor a store of `isthmus archive`")
            (root / RECORDS).mkdir(0o700, exist_ok=True)  # The lists name what private folders hold.
        lock = self._resources.enter_context((root / _LOCK).open("ab"))
        if not try_lock(lock):
            raise IsthmusError(f"another `isthmus archive` is writing to {root}")
        shutil.rmtree(root / _PARTIAL, ignore_errors=True)
        (root / _PARTIAL).mkdir(exist_ok=True)
        self._resources.callback(shutil.rmtree, root / _PARTIAL, ignore_errors=True)
        if not any((root / name).exists() for name in (MANIFEST, CHECKSUMS)) and not _holds_files(root):
            self._write(MANIFEST, manifest.manifest_lines({}))
        self.store = Store(root)
        self._places = {entry.place for entry in self.store.entries.values() if entry.place}
        self._folded_places = Counter(map(folded, self._places))
        for versions in self.store.versions():
            if (versions / JOURNAL).exists() or not _holds_files(versions):  # A run died in it.
                with StoreWriter(versions) as unfinished:
                    unfinished.finish()

    def _write(self, name: str, lines: Iterable[bytes]) -> None:
        with self.staging() as staged:
            staged.writelines(lines)
            _closed(staged).replace(self._root / name)

    # The journal

    @cached_property
    def _journal(self) -> BinaryIO:
        self.store.is_finished = False
        journal = self._resources.enter_context((self._root / JOURNAL).open("ab"))
        journal.write(b"\n")  # The last run may have died within a line.
        journal.flush()
        sync(journal.fileno())
        sync_folder(self._root / RECORDS)
        return journal

    def _note(self, entry: Entry) -> None:
        self._journal.write(manifest.entry_line(entry))
        self._journal.flush()
        self.store.entries[entry.path] = entry
        if entry.place and entry.place not in self._places:
            self._places.add(entry.place)
            self._folded_places[folded(entry.place)] += 1

    def _forget(self, entry: Entry) -> None:
        self._journal.write(manifest.removal_line(entry.path))
        self._journal.flush()
        del self.store.entries[entry.path]
        if entry.place:
            self._places.discard(entry.place)
            self._folded_places[folded(entry.place)] -= 1

    # Finding a place

    def _try_place(self, staged: Path, place: str) -> bool:
        """False if the place is another entry's, or if this disk does not allow it."""
        if place in self._places:
            return False
        try:
            self._make_folder(str(PurePosixPath(place).parent))
            path = self.store.locate(place)
            if os.path.lexists(path):
                if self._folded_places[folded(place)] or (path.is_dir() and not path.is_symlink()):
                    return False
                # A true copy is what a run left when it died before its line in the journal.
                if path.is_symlink() or not path.is_file() or not same_content(path, staged):
                    notify(f"{path} was in the way, and was moved to {self._set_aside(place)}")
            staged.replace(path)
        except DamagedFileError:
            return False
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO):
                raise
            return False
        return True

    def _rename(self, staged: Path, entry: Entry, suffix: str) -> str:
        """The name starts as the original's line in SHA256SUMS does, and is the same in a resumed run."""
        path_digest = hashlib.sha256(entry.path.encode("utf-8", "surrogatepass")).hexdigest()
        place = f"{RENAMED}/{entry.sha256[:16]}-{path_digest[:16]}{suffix}"
        if not self._try_place(staged, place):
            raise IsthmusError(f"cannot write {self._root / place}")
        return place

    def _make_folder(self, path: str, mode: int = 0o777) -> None:
        if path == TOP:
            return
        folder = self.store.locate(path)
        if not os.path.lexists(folder):
            self._make_folder(str(PurePosixPath(path).parent))
            folder.mkdir(mode | 0o700)

    # Making room

    def _retire(self, old: Entry) -> None:
        """Take out an entry whose path now holds something else, and all that lies below it."""
        entries = self.store.entries
        below = [path for path in entries if path.startswith(f"{old.path}/")] if old.kind == "folder" else []
        for entry in [entries[path] for path in sorted(below, reverse=True)] + [old]:
            stored = self._located(entry)
            if self._keeps_old:
                self._keep(entry, stored)
            self._forget(entry)
            if stored and not self._keeps_old and not stored.is_dir():
                stored.unlink()
            elif entry.kind == "folder" and _may_keep_name(entry.path):
                with suppress(OSError, DamagedFileError):
                    self.store.locate(entry.path).rmdir()

    def _keep(self, entry: Entry, stored: Path | None) -> None:
        if entry.kind == "file" and not stored:
            return
        if self._versions is None:
            self._versions = self._resources.enter_context(StoreWriter(self._new_folder(VERSIONS)))
        for folder in reversed(PurePosixPath(entry.path).parents):
            if above := self.store.entries.get(str(folder)):
                self._versions.record(above)
        if stored:
            self._versions._move_in(entry, stored)
        else:
            self._versions.record(entry)

    def _located(self, entry: Entry) -> Path | None:
        """Where an entry's stored file is, if it is still in the store."""
        with suppress(DamagedFileError):
            if entry.place and os.path.lexists(path := self.store.locate(entry.place)):
                return path
        return None

    def _set_aside(self, place: str) -> Path:
        aside = self._found / place
        aside.parent.mkdir(parents=True, exist_ok=True)
        return self.store.locate(place).rename(aside)

    @cached_property
    def _found(self) -> Path:
        return self._new_folder(_FOUND)

    def _new_folder(self, parent: str) -> Path:
        """Named after the time, in UTC."""
        now = time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
        names = itertools.chain([now], (f"{now}-{number}" for number in itertools.count(2)))
        folder = next(path for name in names if not (path := self._root / parent / name).exists())
        folder.mkdir(parents=True)
        return folder


def _closed(staged: BinaryIO) -> Path:
    staged.flush()
    sync(staged.fileno())
    staged.close()
    return Path(staged.name)


def _mode_in_store(entry: Entry, ours: os.stat_result) -> int:
    """Another group than the original's gets no more than everyone does."""
    mode = entry.mode & 0o777
    return mode if ours.st_gid == entry.group else mode & (~0o070 | mode << 3)


def _may_keep_name(path: str) -> bool:
    """The other commands remove files that are named like their temporary ones."""
    names = path.split("/")
    return folded(names[0]) != RECORDS and not is_temporary(names[-1])


def _holds_files(root: Path) -> bool:
    """Other than those that a new disk or a file manager leaves."""
    names = (path.name for path in root.iterdir())
    return any(not name.startswith(".") and name not in (RECORDS, *_MADE_BY_DISKS) for name in names)
