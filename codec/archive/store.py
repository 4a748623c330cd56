"""Reading a store: the folder in which `isthmus archive` keeps another folder."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from isthmus.archive import manifest
from isthmus.archive.entries import Entry
from isthmus.archive.paths import below, folded
from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.system.disk import forget_cached
from isthmus.system.files import blocks_of, identity
from isthmus.system.folders import walk

# It is not hidden, so that a copy of STORE/* is still a whole store.
RECORDS = "_isthmus"
MANIFEST = f"{RECORDS}/manifest.jsonl"
JOURNAL = f"{RECORDS}/journal.jsonl"  # the changes of a run that has not finished
CHECKSUMS = f"{RECORDS}/SHA256SUMS"
RENAMED = f"{RECORDS}/renamed"  # files that cannot lie under their own names
VERSIONS = f"{RECORDS}/versions"  # a store for each run that replaced anything

Decode = Callable[[BinaryIO, Entry], Iterable[bytes]]  # from a coded file to its original


class MissingFileError(DamagedFileError):
    """The manifest names a file that is not there."""


def is_store(folder: Path) -> bool:
    return os.path.isdir(folder / RECORDS)  # noqa: PTH112, since Path's can raise


class Store:
    def __init__(self, root: Path) -> None:
        if not is_store(root):
            root.stat()  # A folder that is missing or closed has a better message.
            raise UnsupportedFormatError(
                f"{root} is not a store of `isthmus archive`: it has no {RECORDS} folder"
            )
        self.root = root
        self.entries, self.manifest_flaw = manifest.read_manifest(root / MANIFEST)
        self.is_finished = not (root / JOURNAL).exists()
        if not self.is_finished:
            manifest.replay_journal(root / JOURNAL, self.entries)

    def flaws(self) -> Iterator[tuple[Path, str]]:
        """The reasons why the entries may not be all that was archived."""
        if self.manifest_flaw:
            yield self.root / MANIFEST, self.manifest_flaw
        if not self.is_finished:
            yield self.root, "the last `isthmus archive` into it has not finished; run that again"

    def has_its_checksums(self) -> bool:
        path = self.root / CHECKSUMS
        return path.is_file() and path.read_bytes() == b"".join(manifest.checksum_lines(self.entries))

    def versions(self) -> list[Path]:
        return sorted(filter(is_store, (self.root / VERSIONS).glob("*")))

    def strays(self) -> Iterator[Path]:
        """Files that lie among the stored ones, and that the manifest does not name."""
        places = {folded(entry.place) for entry in self.entries.values()}
        for top in self.root, self.root / RENAMED:
            for path, error in walk(top, lambda folder: folder == self.root / RECORDS, in_order=True):
                if not error and folded(path.relative_to(self.root).as_posix()) not in places:
                    yield path

    def locate(self, place: str) -> Path:
        """Raises if the way there leads through a link, and so perhaps out of the store."""
        for folder in PurePosixPath(place).parents[:-1]:
            if below(self.root, str(folder)).is_symlink():
                raise DamagedFileError(f"{self.root / folder} is a link, where the store had a folder")
        return below(self.root, place)

    def open(self, entry: Entry) -> BinaryIO:
        """What the store holds for a file, as it is on the disk."""
        path = self.locate(entry.place)
        try:
            status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            raise MissingFileError("it is missing from the store") from None
        if not stat.S_ISREG(status.st_mode):
            what = "a link" if stat.S_ISLNK(status.st_mode) else "something else"
            raise DamagedFileError(f"the store holds {what} in place of the file")
        if status.st_size != entry.stored_size:
            raise DamagedFileError(
                f"the stored file is damaged: it has {status.st_size:,} bytes, and had {entry.stored_size:,}"
            )
        return path.open("rb")

    def check(self, entry: Entry) -> None:
        """Raises unless the stored file is as it was written. It decodes nothing."""
        with self.open(entry) as file:
            check_digest(sha256_of(file), entry.stored_sha256)

    def check_is_not(self, entry: Entry, original: BinaryIO) -> None:
        """A hard link or a mount can put an original where its copy should be."""
        if identity(self.locate(entry.place)) == identity(original.fileno()):
            raise DamagedFileError("the store holds the original itself, and no copy of it")

    def read(self, entry: Entry, decode: Decode) -> Iterator[bytes]:
        """The original, in blocks. They can be trusted only once the last has come without an error."""
        digest = hashlib.sha256()
        with self.open(entry) as file:
            forget_cached(file)
            for block in decode(file, entry) if entry.is_coded else blocks_of(file):
                digest.update(block)
                yield block
        check_digest(digest.hexdigest(), entry.sha256)


def sha256_of(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def check_digest(found: str, recorded: str) -> None:
    if found != recorded:
        raise DamagedFileError("the stored file is damaged: its content is not what was archived")
