"""The archive command."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import click

from isthmus.archive.entries import Entry, read_entry
from isthmus.archive.paths import check_apart, links_leading_out, paths_in
from isthmus.archive.store import MissingFileError, sha256_of
from isthmus.archive.writer import StoreWriter
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.report import Report, file_count, size_change
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import FOLDER, NEW_FOLDER, Limits, batch_options, limit_options
from isthmus.cli.commands.packing import Packing, Unpacking
from isthmus.errors import DamagedFileError, IsthmusError, UnsupportedFormatError
from isthmus.system.exclusions import Exclusions
from isthmus.system.files import blocks_of
from isthmus.system.folders import make_folder
from isthmus.system.notices import notify
from isthmus.system.suffixes import SUFFIX
from isthmus.system.terminal import describe, format_size

_MAX_NAME_BYTES = 255
_KINDS_SHOWN = 10
_KIND_BY_SUFFIX = {".jpg": "JPEG", ".jfif": "JPEG", ".tif": "TIFF", ".dcm": "DICOM", "": "no extension"}
_CHANGED = "it changed while it was being read; run the command again"


@click.command()
@click.argument("folder", type=FOLDER)
@click.option(
    "-o", "--output", type=NEW_FOLDER, required=True, metavar="STORE", help="The store to make or add to."
)
@click.option("--update", is_flag=True, help="Store changed files again, and replace damaged ones.")
@click.option("--discard-old", is_flag=True, help="With --update, do not keep the versions that it replaces.")
@limit_options
@batch_options
def archive(
    folder: Path,
    output: Path,
    update: bool,
    discard_old: bool,
    limits: Limits,
    batch: Batch,
    exclusions: Exclusions,
) -> None:
    """Keep a whole folder in less space, to be restored byte for byte.

    Files that hold pictures are compressed, and all others are copied. FOLDER is never changed.

    \b
    Examples:
      isthmus archive photos/ -o store/            # run it again to resume, or to add new files
      isthmus verify store/ --against photos/ --identical
      isthmus restore store/ -o photos/
    """
    if discard_old and not update:
        raise click.UsageError("--discard-old goes with --update")
    check_apart(output, folder)
    make_folder(output.parent)
    make_folder(output, folder)
    with StoreWriter(output, keeps_old=not discard_old) as writer:
        if writer.store.manifest_flaw and not update:
            raise IsthmusError(
                f"the store's manifest cannot be used, since {writer.store.manifest_flaw}; "
                "--update makes a new one from what is left of it and from the folder"
            )
        _Archiver(folder, writer, Packing(limits), batch, exclusions, update).run()
        _tell_result(folder, writer, batch.report)


@dataclass
class _Archiver:
    folder: Path
    writer: StoreWriter
    packing: Packing
    batch: Batch
    exclusions: Exclusions
    update: bool

    def run(self) -> None:
        reasons = {"skipped": "in the store already", "ignored": "not in the store"}
        summary = partial(self.batch.report.conversion_summary, "compressed", **reasons)
        with self.batch.running(self.packing, self._files, summary):
            self.batch.run(self._jobs(), self._archive)
            self.writer.finish()

    def _files(self) -> Iterator[Job]:
        return (job for job in self._found() if job.kind != "folder")

    def _found(self) -> Iterator[Job]:
        for path, is_folder, error in paths_in(self.folder, self.exclusions):
            job = Job(str(self.folder / path), path=path)
            if error:
                job.fail(describe(error, job.input))
            elif self.exclusions.covers(path):
                job.ignore()
            elif is_folder:
                job.kind = "folder"
            yield job

    def _jobs(self) -> Iterator[Job]:
        """A folder is recorded before its contents start, and is reported only if that fails."""
        for job in self._found():
            if job.kind != "folder" or self.batch.attempt(job, self._archive).error:
                yield job

    def _archive(self, job: Job) -> None:
        assert job.path
        try:
            entry = read_entry(self.folder, job.path)
        except UnsupportedFormatError as error:
            job.ignore(str(error))
            return
        entries = self.writer.store.entries
        old, parent = entries.get(entry.path), entries.get(entry.parent)
        if entry.path != entry.parent and not (parent and parent.kind == "folder"):
            raise IsthmusError("its folder could not be stored")
        if entry.kind == "file":
            with job.source.open("rb") as original:
                self._archive_file(job, original, entry, old)
            return
        is_there = old is not None and old.has_content_of(entry)
        if old and not is_there:
            self._check_update(f"the store holds another {old.kind} of this name")
        with self.batch.writing(job):
            self.writer.record(entry)
        job.status = "skipped" if is_there else "copied"

    def _archive_file(self, job: Job, original: BinaryIO, entry: Entry, old: Entry | None) -> None:
        is_same = old and (old.kind, old.size) == ("file", entry.size) and sha256_of(original) == old.sha256
        if old and not is_same:
            damage = self._sign_of_damage(original, entry, old)
            self._check_update(damage or f"the store holds another {old.kind} of this name")
            if damage:
                notify(damage)
        elif old and self._is_sound(old, original):
            with self.batch.writing(job):
                self.writer.record(entry.stored_as(old))
            job.status, job.output = "skipped", str(self.writer.store.root / old.place)
            return
        last_change = os.fstat(original.fileno()).st_ctime_ns
        with self.writer.staging() as staged:
            stored = self._pack(job.source, original, entry, staged) or self._copy(original, entry, staged)
            is_touched = os.fstat(original.fileno()).st_ctime_ns != last_change
            if is_touched or read_entry(self.folder, entry.path) != entry:
                raise IsthmusError(_CHANGED)
            original.close()  # Until then, Windows could not move a hard link to it out of the store.
            with self.batch.writing(job):
                stored = self.writer.add_file(stored, staged)
        job.output = str(self.writer.store.root / stored.place)
        job.status = "done" if stored.is_coded else "copied"
        if stored.is_coded:
            job.input_bytes, job.output_bytes = stored.size, stored.coded_size

    def _is_sound(self, old: Entry, original: BinaryIO) -> bool:
        try:
            self.writer.store.check_is_not(old, original)
            self.writer.store.check(old)
        except MissingFileError:
            return False
        except DamagedFileError as flaw:
            self._check_update(f"{self.writer.store.root / old.place}: {flaw}")
            return False
        return True

    def _sign_of_damage(self, original: BinaryIO, entry: Entry, old: Entry) -> str | None:
        """Why the stored version may be the better one."""
        if (old.kind, old.size, old.mtime_ns) == ("file", entry.size, entry.mtime_ns):
            return "it may be damaged: its content has changed since it was stored, but not its size or time"
        if entry.size < old.size and self._is_start_of(old, original):
            return f"it has been cut short since it was stored, from {old.size:,} bytes to {entry.size:,}"
        return None

    def _is_start_of(self, old: Entry, original: BinaryIO) -> bool:
        original.seek(0)
        with self.batch.in_pieces() as threads, suppress(IsthmusError):
            unpacking = Unpacking(self.packing.limits)
            for block in self.writer.store.read(old, lambda coded, _: unpacking.in_pieces(coded, threads)):
                start = original.read(len(block))
                if start != block:
                    return block.startswith(start)
        return False

    def _check_update(self, flaw: str) -> None:
        if not self.update:
            raise IsthmusError(f"{flaw}; --update replaces it")

    def _pack(self, source: Path, original: BinaryIO, entry: Entry, staged: BinaryIO) -> Entry | None:
        """None if a copy is as small, or if only a copy can lie under the file's own name."""
        name = source.name + SUFFIX
        if len(os.fsencode(name)) > _MAX_NAME_BYTES or os.path.lexists(source.with_name(name)):
            return None
        if not self.packing.pack(self.batch, original, entry.size, staged):
            return None
        size = staged.seek(0, os.SEEK_END)
        if size >= entry.size:
            return None
        return replace(entry, sha256=sha256_of(original), coded_size=size, coded_sha256=sha256_of(staged))

    def _copy(self, original: BinaryIO, entry: Entry, staged: BinaryIO) -> Entry:
        digest = hashlib.sha256()
        staged.seek(0)
        staged.truncate()
        for block in self.batch.while_running(blocks_of(original)):
            digest.update(block)
            staged.write(block)
        if staged.tell() != entry.size:
            raise IsthmusError(_CHANGED)
        return replace(entry, sha256=digest.hexdigest())


def _tell_result(folder: Path, writer: StoreWriter, report: Report) -> None:
    entries = writer.store.entries.values()
    for line in _savings(entry for entry in entries if entry.kind == "file"):
        report.tell(line)
    if writer.versions:
        report.tell(f"What was replaced is kept in {writer.versions.root}, which is a store too.")
    if remark := links_leading_out(folder, entries):
        report.tell(remark)


def _savings(files: Iterable[Entry]) -> Iterator[str]:
    """A table of all that the store holds, by kind of file."""
    counts, before, after = Counter[str](), Counter[str](), Counter[str]()
    for entry in files:
        suffix = PurePosixPath(entry.path).suffix.lower()
        kind = _KIND_BY_SUFFIX.get(suffix, suffix[1:].upper())
        counts[kind] += 1
        before[kind] += entry.size
        after[kind] += entry.stored_size
    kinds = [kind for kind, _ in before.most_common()]
    rows = {kind: [kind] for kind in kinds[:_KINDS_SHOWN]} | {"others": kinds[_KINDS_SHOWN:], "in all": kinds}
    for label, members in rows.items():
        count, size, stored = (sum(totals[kind] for kind in members) for totals in (counts, before, after))
        if count:
            saving = size_change(size, stored) if stored < size else f"{format_size(size)}, copied"
            yield f"  {label:<12} {file_count(count):>13}  {saving}"
