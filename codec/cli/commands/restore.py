"""The restore command."""

import os
import stat
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import click

from isthmus.archive.entries import TOP, Entry, put_back, read_entry
from isthmus.archive.paths import below, folded, lies_in
from isthmus.archive.store import VERSIONS, Store, sha256_of
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.converting import Converter
from isthmus.cli.commands.decompress import Decompression
from isthmus.cli.commands.options import PATH, Limits, batch_options, limit_options
from isthmus.cli.commands.packing import Unpacking
from isthmus.cli.commands.verify_store import faults_of
from isthmus.cli.naming.rules import DecompressedNames
from isthmus.errors import IsthmusError, OptionError
from isthmus.format.container import read_header
from isthmus.pictures.delivery import ORIGINAL, Rendition
from isthmus.system.atomic import is_temporary, remove_temporaries, write_atomically
from isthmus.system.disk import sync_folder
from isthmus.system.exclusions import Exclusions
from isthmus.system.files import identity
from isthmus.system.folders import make_folder
from isthmus.system.terminal import STANDARD_STREAM


@click.command()
@click.argument("store", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FOLDER", help="The folder to make, or to fill.")
@click.option("--update", is_flag=True, help="Replace files that differ from the store's.")
@limit_options
@batch_options
def restore(
    store: str, output: str | None, update: bool, limits: Limits, batch: Batch, exclusions: Exclusions
) -> None:
    """Bring back a folder that was archived, or the original of one .isth file.

    \b
    Examples:
      isthmus restore store/ -o photos/            # run it again to resume
      isthmus restore store/scan.tif.isth -o scan.tif
    """
    if store == STANDARD_STREAM or not Path(store).is_dir():
        codec = _OneOriginal(None, limits, Rendition(ORIGINAL))
        Converter(
            codec, DecompressedNames(ORIGINAL), (store,), output, batch, exclusions, update=update
        ).run()
        return
    if output is None or output == STANDARD_STREAM:
        raise OptionError("name the folder to restore into, with -o")
    if lies_in(Path(output), Path(store)):
        raise OptionError(f"{output} lies inside the store; restore into another folder")
    opened = Store(Path(store))
    _Restorer(opened, Path(output), Unpacking(limits), batch, exclusions, update).run()
    if opened.versions():
        batch.report.tell(f"The store also keeps earlier versions, in {opened.root / VERSIONS}.")


class _OneOriginal(Decompression):
    verb = "restored"

    def check_start(self, start: bytes) -> None:
        if not read_header(start).is_original:
            raise IsthmusError("it does not hold its original byte for byte; decompress gives its picture")


class _Restorer:
    """Folders come first and links last, so that nothing is ever written through a link."""

    def __init__(
        self,
        store: Store,
        top: Path,
        unpacking: Unpacking,
        batch: Batch,
        exclusions: Exclusions,
        update: bool,
    ) -> None:
        self._store = store
        self._top = top
        self._unpacking = unpacking
        self._batch = batch
        self._update = update
        self._entries = {path: entry for path, entry in store.entries.items() if not exclusions.covers(path)}
        self._spellings = Counter(map(folded, store.entries))
        self._named_like_temporaries = {
            top / path for path in store.entries if is_temporary(PurePosixPath(path).name)
        }
        self._ready_folders: set[str] = set()
        self._started = time.time()

    def run(self) -> None:
        batch = self._batch
        with batch.running(self._unpacking, partial(self._jobs, "file", "link", "pipe"), self._summary):
            batch.run(faults_of(self._store), self._restore)
            make_folder(self._top.parent)
            self._prepare_folder(TOP)
            folders = [batch.attempt(job, self._restore) for job in self._jobs("folder")]
            batch.run(self._jobs("file"), self._restore)
            batch.run(self._jobs("link", "pipe"), self._restore)
            # The deepest first, since a folder may be closed to its own owner.
            for job in sorted(folders, key=lambda job: -len(job.target.parts) if job.output else 0):
                if not job.error:
                    batch.attempt(job, self._finish_folder)
                if job.error or job.warnings:
                    batch.report.add(job)

    def _summary(self) -> str:
        report = self._batch.report
        restored = report.counts["done"] + report.counts["copied"]
        return f"{restored:,} restored" + report.counted(
            skipped="there already", ignored="not in the manifest"
        )

    def _jobs(self, *kinds: str) -> Iterator[Job]:
        for path, entry in self._entries.items():
            if entry.kind in kinds:
                yield Job(str(self._store.root / (entry.place or path)), str(self._top / path), path=path)

    def _restore(self, job: Job) -> None:
        entry = self._entries[job.path or TOP]
        if entry.kind == "folder":
            self._prepare_folder(entry.path)
            return
        self._prepare_folder(entry.parent)
        target = below(self._top, entry.path)
        if os.path.lexists(target) and self._is_there(entry, target):
            job.status = "skipped"
        elif entry.kind == "file":
            self._write_file(job, entry, target)
        else:
            with self._batch.writing(job):
                target.unlink(missing_ok=True)
                _make_link_or_pipe(entry, target)
            job.status = "copied"
        put_back(entry, target)

    def _is_there(self, entry: Entry, target: Path) -> bool:
        """Raises if something else is, which may not be replaced."""
        if self._spellings[folded(entry.path)] > 1 and target.name not in os.listdir(target.parent):  # noqa: PTH208
            raise IsthmusError(f"this disk cannot tell {target} from another name in the same folder")
        found = read_entry(self._top, entry.path)
        if (found.kind, found.target, found.size) == (entry.kind, entry.target, entry.size):
            if entry.kind != "file":
                return True
            with target.open("rb") as file:
                if sha256_of(file) == entry.sha256:
                    return True
        if found.kind == "folder":
            raise IsthmusError(f"{target} is in the way: it is a folder")
        if not self._update:
            raise IsthmusError(f"{target} is in the way: it differs from the store's; --update replaces it")
        return False

    def _write_file(self, job: Job, entry: Entry, target: Path) -> None:
        read = partial(self._store.read, entry, partial(self._unpacking.unpack, self._batch))
        # What is in memory anyway is decoded before the write, for which Ctrl-C would have to wait.
        whole = list(read()) if entry.is_coded and self._batch.takes_whole(entry.size) else None

        def blocks() -> Iterable[bytes]:
            return whole or self._batch.while_running(read())

        with self._batch.writing(job):
            if target.is_symlink() or target.is_fifo():  # It would be written through.
                target.unlink()
            write_atomically(
                target, lambda file: file.writelines(blocks()), overwrite=self._update, private=True
            )
        job.status = "done" if entry.is_coded else "copied"
        job.input_bytes, job.output_bytes = entry.stored_size, entry.size

    def _prepare_folder(self, path: str) -> None:
        """It is a real folder, and open to us, until `_finish_folder`. What a killed run left in it goes."""
        if path in self._ready_folders:
            return
        folder = below(self._top, path)
        if path != TOP:
            self._prepare_folder(str(PurePosixPath(path).parent))
        with suppress(FileExistsError):
            folder.mkdir(0o700)
        status = folder.stat() if path == TOP else folder.lstat()
        if not stat.S_ISDIR(status.st_mode):
            raise IsthmusError(f"{folder} is in the way: it is not a folder")
        if identity(folder) == identity(self._store.root):
            raise IsthmusError(f"{folder} is the store itself")
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            folder.chmod(status.st_mode | 0o700)
        remove_temporaries(folder, self._started, self._named_like_temporaries)
        self._ready_folders.add(path)

    def _finish_folder(self, job: Job) -> None:
        entry, folder = self._entries[job.path or TOP], job.target
        sync_folder(folder)
        # A folder that has other uses, such as a home folder, keeps its own permissions.
        if entry.path != TOP or all(path.name in self._store.entries for path in folder.iterdir()):
            put_back(entry, folder.resolve())
        job.status = "copied"


def _make_link_or_pipe(entry: Entry, target: Path) -> None:
    if entry.kind == "link":
        target.symlink_to(entry.target, os.path.isdir(target.parent / entry.target))  # noqa: PTH112
    elif hasattr(os, "mkfifo"):
        os.mkfifo(target, 0o600)
    else:
        raise IsthmusError("it is a named pipe, which this system cannot make")
