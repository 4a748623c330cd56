"""One file of compress or decompress: reading it, judging any output that exists, and writing."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from isthmus.cli.batch import Gate, Task
from isthmus.cli.jobs import Converted, Job, Outcome
from isthmus.cli.operations import Operation, Unfit
from isthmus.cli.plan import identity
from isthmus.errors import IsthmusError, UnsupportedFormatError
from isthmus.system.atomic import Content, is_stream, remove_temporaries, status_of, write_atomically
from isthmus.system.folders import make_folder
from isthmus.system.notices import collect_notices, notify
from isthmus.system.terminal import STANDARD_STREAM, describe, read_input, write_standard_output

_BLOCK_BYTES = 1 << 20
_CLOCK_STEP = 2  # seconds, of FAT's times


@dataclass(frozen=True)
class Conversion:
    operation: Operation
    convert: Callable[[bytes], Converted]
    is_batch: bool
    force: bool = False
    update: bool = False
    strict: bool = False
    copy_others: bool = False
    is_named: Callable[[Path], bool] = lambda _: False  # whether a file is one of the inputs
    gate: Gate = field(default_factory=Gate)

    def tasks(self, jobs: Iterable[Job]) -> Iterator[Task | Outcome]:
        """A batch's. After the last, what a killed run left in the same folders is removed."""
        started, folders = time.time(), set()
        for job in jobs:
            try:
                if job.error:
                    raise IsthmusError(job.error)
                if job.kind == "folder":
                    make_folder(Path(job.target), Path(job.source))
                    folders.add(Path(job.target))
                elif job.kind == "unread":
                    heed(job.warnings, self.strict)
                    yield Outcome("ignored", job.source, warnings=job.warnings)
                else:
                    folders.add(Path(job.target).parent)
                    run = self._copy if job.kind == "other" else self._convert_or_copy
                    size = 0 if job.kind == "other" else Path(job.source).stat().st_size
                    yield Task(partial(run, job), size, Outcome("failed", job.source))
            except (IsthmusError, OSError) as error:
                yield Outcome.failed(job, describe(error, job.source))
        for folder in folders:
            remove_temporaries(folder, started)

    def finish(self, job: Job, data: bytes, status: os.stat_result | None) -> Outcome:
        """Convert `data`, which was read from the job's source, unless its output is there already."""

        def make(overwrite: bool) -> Outcome:
            started = time.perf_counter()
            converted = self.convert(data)
            heed(converted.notices, self.strict)
            self._write(job, converted.data, overwrite, status)
            return Outcome.done(job, len(data), converted, time.perf_counter() - started)

        def check(target: Path) -> None:
            is_proved = self.operation.check_output(data, target)
            if not is_proved and status and status.st_mtime > target.stat().st_mtime + _CLOCK_STEP:
                notify(f"skipped, but it is newer than {target}")

        is_a_stream = job.target == STANDARD_STREAM or (not self.is_batch and is_stream(job.target))
        return make(False) if is_a_stream else self._unless_there(job, check, make)

    def _convert_or_copy(self, job: Job) -> Outcome:
        """A picture that cannot be converted is as well kept by a copy as any other file."""
        may_copy = self.copy_others and self.operation.copies_refusals and not os.path.lexists(job.target)
        if may_copy and not self.force and job.copy.is_file() and same_content(Path(job.source), job.copy):
            return Outcome("skipped", job.source, str(job.copy))
        try:
            status = source_status(job.source)
            data = read_input(job.source, self.operation.check_start)
            target = Path(job.target).with_name(self.operation.name_in_batch(Path(job.source), data))
            return self.finish(replace(job, target=str(target)), data, status)
        except UnsupportedFormatError as error:
            if not may_copy or self.strict:
                raise
            return replace(self._copy(job), warnings=(f"it was copied as it is: {error}",))

    def _copy(self, job: Job) -> Outcome:
        source, job = Path(job.source), replace(job, target=str(job.copy))

        def make(overwrite: bool) -> Outcome:
            with source.open("rb") as reader:

                def copy_into(file: BinaryIO) -> None:
                    reader.seek(0)
                    while block := reader.read(_BLOCK_BYTES):
                        self.gate.check()  # so that Ctrl-C does not wait for a video
                        file.write(block)

                self._write(job, copy_into, overwrite, os.fstat(reader.fileno()))
            return Outcome("copied", job.source, job.target)

        def check(target: Path) -> None:
            if not same_content(source, target):
                raise Unfit("its content differs")

        return self._unless_there(job, check, make)

    def _unless_there(
        self, job: Job, check: Callable[[Path], None], make: Callable[[bool], Outcome]
    ) -> Outcome:
        """`check` raises Unfit for an output that will not do, and `make` is told whether to replace one."""
        target = Path(job.target)
        if self.is_named(target):
            raise IsthmusError(f"its output {target} is one of the inputs")
        if identity(target) is not None and identity(target) == identity(job.source):
            raise IsthmusError(f"its output {target} is the input itself")
        if self.force:
            return make(True)
        if not os.path.lexists(target):
            try:
                return make(False)
            except FileExistsError:
                pass  # Another run got there first, and its output is judged like any other.
        existing = status_of(target)
        if existing is None or not stat.S_ISREG(existing.st_mode):
            raise IsthmusError(
                f"{target} is in the way: it is {'not a file' if existing else 'a broken link'}"
            )
        try:
            with collect_notices() as warnings:
                check(target)
        except Unfit as flaw:
            if not self.update:
                raise IsthmusError(f"{target} is in the way: {flaw}; --update replaces it") from None
            return make(True)
        heed(warnings, self.strict)
        return Outcome("skipped", job.source, job.target, warnings=tuple(warnings))

    def _write(self, job: Job, data: Content, overwrite: bool, like: os.stat_result | None) -> None:
        if job.target == STANDARD_STREAM:
            assert isinstance(data, bytes)
            write_standard_output(data)
            return
        with self.gate.passing():
            make_folder(Path(job.target).parent, Path(job.source).parent)
            write_atomically(job.target, data, overwrite=overwrite, like=like)


def heed(warnings: Sequence[str], strict: bool) -> None:
    if strict and warnings:
        raise IsthmusError(f"refused by --strict: {'; '.join(warnings)}")


def source_status(name: str) -> os.stat_result | None:
    """The times and permissions to carry over. Those of a pipe say nothing of what comes through it."""
    status = None if name == STANDARD_STREAM else Path(name).stat()
    return status if status and stat.S_ISREG(status.st_mode) else None


def same_content(first: Path, second: Path) -> bool:
    """Unlike filecmp, it remembers nothing by size and time, which are the very things that are copied."""
    if first.stat().st_size != second.stat().st_size:
        return False
    with first.open("rb") as one, second.open("rb") as other:
        return all(block == other.read(len(block)) for block in iter(partial(one.read, _BLOCK_BYTES), b""))
