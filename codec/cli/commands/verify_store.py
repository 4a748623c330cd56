"""Verifying a store: that it gives back all that was archived, and that this is all that a folder holds."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from isthmus.archive.entries import TOP, Entry, read_entry
from isthmus.archive.paths import check_apart, links_leading_out, paths_in
from isthmus.archive.store import CHECKSUMS, Store, sha256_of
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.report import Report, file_count
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.packing import Unpacking
from isthmus.errors import IsthmusError
from isthmus.system.exclusions import Exclusions
from isthmus.system.notices import notify
from isthmus.system.terminal import describe

_ARCHIVE_AGAIN = "run `isthmus archive` again"


def verify_stores(
    stores: list[Store], originals: Path | None, unpacking: Unpacking, batch: Batch, exclusions: Exclusions
) -> None:
    checks = [_StoreCheck(store, originals, unpacking, batch, exclusions) for store in stores]

    def files() -> Iterator[Job]:
        return (job for check in checks for job in check.jobs() if job.kind != "folder")

    with batch.running(unpacking, files, partial(_summary, batch.report)):
        for check in checks:
            check.run()
    if originals and not batch.report.exit_status:
        checks[0].tell_conclusion(originals)


def faults_of(store: Store) -> Iterator[Job]:
    """What is wrong with the store as a whole, as jobs that have ended."""
    for path, flaw in store.flaws():
        yield Job(str(path)).fail(flaw)
    for path in store.strays():
        yield Job(str(path)).ignore("it is not in the store's manifest, and so is not restored")


def _summary(report: Report) -> str:
    exact, identical = report.counts["exact"], report.counts["identical"]
    counts = f"{file_count(exact + identical)} verified: {exact:,} compressed, {identical:,} copied"
    return counts + report.counted(ignored="")


class _StoreCheck:
    def __init__(
        self, store: Store, originals: Path | None, unpacking: Unpacking, batch: Batch, exclusions: Exclusions
    ) -> None:
        if originals:
            check_apart(store.root, originals)
        self._store = store
        self._originals = originals
        self._decode = partial(unpacking.unpack, batch)
        self._batch = batch
        self._exclusions = exclusions
        self._excluded = self._compared = self._only_stored = 0

    def run(self) -> None:
        before = self._state_of_originals()
        self._batch.run(faults_of(self._store), self._verify)
        self._batch.run(self._reported_jobs(), self._verify)
        self._batch.run(self._final_faults(before), self._verify)

    def jobs(self) -> Iterator[Job]:
        """One for each original, and then one for each entry that has none."""
        met = set()
        if self._originals:
            for path, _, error in paths_in(self._originals, self._exclusions):
                met.add(path)
                yield self._job_for_original(self._originals / path, path, error)
        for path, entry in self._store.entries.items():
            if path not in met and not self._exclusions.covers(path):
                yield self._job(entry)

    def tell_conclusion(self, originals: Path) -> None:
        tell = self._batch.report.tell
        if remark := links_leading_out(originals, self._store.entries.values()):
            tell(remark)
        exception = f", but for the {self._excluded:,} that --exclude left out" if self._excluded else ""
        tell(f"Everything in {originals} comes back from the store{exception}.")

    def _job_for_original(self, original: Path, path: str, error: OSError | None) -> Job:
        job = Job(str(original), original=str(original), path=path)
        if error:
            return job.fail(describe(error, job.input))
        if self._exclusions.covers(path):
            return job.ignore()
        if path not in self._store.entries:
            return job.fail("it is not in the store")
        return self._job(self._store.entries[path], original)

    def _job(self, entry: Entry, original: Path | None = None) -> Job:
        return Job(
            str(self._store.root / (entry.place or entry.path)),
            original=str(original) if original else None,
            path=entry.path,
            kind="folder" if entry.kind == "folder" else "input",
        )

    def _reported_jobs(self) -> Iterator[Job]:
        """A folder is reported only if there is something to say of it."""
        for job in self.jobs():
            if job.status == "ignored":
                self._excluded += 1
            elif not job.original:
                self._only_stored += 1
            elif job.path != TOP:
                self._compared += 1
            if job.kind != "folder" or self._batch.attempt(job, self._verify).error or job.warnings:
                yield job

    def _final_faults(self, state_before: bytes) -> Iterator[Job]:
        store, originals = self._store, self._originals
        if not any(store.flaws()) and not store.has_its_checksums():
            yield Job(str(store.root / CHECKSUMS)).fail(f"it is missing or damaged; {_ARCHIVE_AGAIN}")
        if originals is None:
            return
        if self._state_of_originals() != state_before:
            yield Job(str(originals)).fail("something in it changed while it was being verified")
        elif self._only_stored and not self._compared:  # as when a disk is not mounted
            yield Job(str(originals)).fail("it holds nothing to compare with the store")
        elif self._only_stored:
            yield Job(str(store.root)).ignore(f"{self._only_stored:,} of its entries are not in {originals}")

    def _state_of_originals(self) -> bytes:
        """A digest of names and times, for seeing what changes after its own turn has passed."""
        digest = hashlib.sha256()
        if self._originals:
            for path, is_folder, _ in paths_in(self._originals, self._exclusions):
                if not self._exclusions.covers(path):
                    digest.update(ascii((path, is_folder or _stamp(self._originals / path))).encode())
        return digest.digest()

    def _verify(self, job: Job) -> None:
        entry = self._store.entries[job.path or TOP]
        if self._originals and job.original:
            self._compare(entry, read_entry(self._originals, entry.path), Path(job.original))
        if entry.kind == "file":
            for _ in self._store.read(entry, self._decode):
                pass
            job.input_bytes = entry.stored_size
        job.status = "exact" if entry.is_coded else "identical"

    def _compare(self, entry: Entry, found: Entry, original: Path) -> None:
        if found.kind != entry.kind:
            raise IsthmusError(f"the store holds a {entry.kind}, and the original is a {found.kind}")
        if found.target != entry.target:
            raise IsthmusError("the link leads somewhere else")
        if entry.kind == "file":
            with original.open("rb") as file:
                self._store.check_is_not(entry, file)
                if found.size != entry.size or sha256_of(file) != entry.sha256:
                    raise IsthmusError("its content differs")
        if (found.mode, found.attributes) != (entry.mode, entry.attributes):
            raise IsthmusError(f"its permissions or extended attributes differ; {_ARCHIVE_AGAIN}")
        if found.mtime_ns != entry.mtime_ns:
            if entry.kind == "file":
                raise IsthmusError(f"its modification time differs; {_ARCHIVE_AGAIN}")
            notify("its modification time differs")  # A file manager's look into a folder can change that.


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.lstat()
    except OSError:  # It has a job, which reports this.
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
