"""What compress and decompress share: reading each input, judging any output that exists, and writing."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

import click

from isthmus.cli.batch.executors import Work
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import PATH, together
from isthmus.cli.naming.plan import Plan
from isthmus.cli.naming.rules import Names
from isthmus.errors import IsthmusError, OptionError, UnsupportedFormatError
from isthmus.format.container import Header
from isthmus.system.atomic import Content, is_stream, remove_temporaries, status_of, write_atomically
from isthmus.system.exclusions import Exclusions
from isthmus.system.files import blocks_of, identity, same_content, starts_with
from isthmus.system.folders import make_folder
from isthmus.system.notices import notify
from isthmus.system.terminal import STANDARD_STREAM, read_input, write_standard_output

_CLOCK_STEP = 2  # seconds, of FAT's times

inputs_and_output = together(
    click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT..."),
    click.option(
        "-o",
        "--output",
        type=PATH,
        metavar="PATH",
        help="File, folder, or - for standard output.  [default: beside the input]",
    ),
)
output_options = together(
    click.option("--copy-others", is_flag=True, help="Copy a folder's other files as they are."),
    click.option("--update", is_flag=True, help="Replace outputs that are damaged or of other content."),
    click.option("-f", "--force", is_flag=True, help="Replace outputs that exist."),
)


class Unfit(Exception):
    """Why an output that exists cannot stand for the one that was asked for."""


class CutShort(Unfit):
    """The input is only the start of the file that the output was made from."""

    def __init__(self, size: int, size_before: int) -> None:
        super().__init__(f"the input has been cut short since, from {size_before:,} bytes to {size:,}")


class Codec(Work, Protocol):
    """Its `run` turns a file's bytes into its output's bytes, and the picture's size if there is one."""

    verb: str
    input_kind: str
    copies_refusals: bool

    def check_start(self, start: bytes) -> None:
        """Raise if no file that begins like this can be converted."""

    def check_output(self, data: bytes, target: Path) -> bool:
        """Raises Unfit. Returns whether `target` is proved to have been made from `data`."""


def picture_size(header: Header) -> tuple[int, int] | None:
    return header.size_at(1) if header.has_picture else None


def is_batch(inputs: tuple[str, ...], output: str | None) -> bool:
    is_one_folder = inputs[0] != STANDARD_STREAM and Path(inputs[0]).is_dir()
    return len(inputs) > 1 or is_one_folder or _names_a_folder(output)


def _names_a_folder(output: str | None) -> bool:
    if output is None or output == STANDARD_STREAM:
        return False
    return output.endswith(("/", os.sep)) or Path(output).is_dir()


@dataclass
class Converter:
    codec: Codec
    names: Names
    inputs: tuple[str, ...]
    output: str | None
    batch: Batch
    exclusions: Exclusions
    force: bool = False
    update: bool = False
    copy_others: bool = False
    _folders: set[Path] = field(default_factory=set)  # that are written into

    def run(self) -> None:
        if self.force and self.update:
            raise OptionError("give --force or --update, not both")
        is_many = is_batch(self.inputs, self.output)
        if self.copy_others and not (is_many and self.output):
            raise OptionError("--copy-others is for folders and several files, with a folder for -o")
        if is_many:
            self._run_batch()
        else:
            self._run_single()

    # One file

    def _run_single(self) -> None:
        job, report = Job(self.inputs[0], self.output), self.batch.report
        if job.input == STANDARD_STREAM:
            if os.isatty(0):
                raise OptionError("standard input is a terminal; pipe a file in, or name one")
            job.output = job.output or STANDARD_STREAM
        if job.output == STANDARD_STREAM and report.is_json:
            raise OptionError("--json needs standard output to itself; name an output file with -o")
        if job.output == STANDARD_STREAM and os.isatty(1) and not self.force:
            raise OptionError("standard output is a terminal; redirect it, or name an output file with -o")
        self.batch.run_alone(self.codec, job, self._convert_alone)
        report.close_single(job)

    def _convert_alone(self, job: Job) -> None:
        status = _source_status(job.input)
        data = read_input(job.input, self.codec.check_start)
        job.output = job.output or str(job.source.with_name(self.names.name_alone(job.source, data)))
        if job.output == STANDARD_STREAM or is_stream(job.output):
            self._convert(job, data, status, overwrite=False)
            return
        source = identity(0 if job.input == STANDARD_STREAM else job.input)
        if status_of(job.target) and identity(job.target) == source:
            raise IsthmusError("the output would replace the input; name another with -o")
        if os.path.lexists(job.target) and not (self.force or self.update):
            raise IsthmusError(
                f"{job.target} exists; name another output with -o, or replace it with --force"
            )
        if not job.target.parent.is_dir():
            raise IsthmusError(f"there is no folder {job.target.parent} to write into")
        self._convert_unless_there(job, data, status)

    # Folders and several files

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.inputs, self.output, self.names, copies=self.copy_others, exclusions=self.exclusions)

    def _run_batch(self) -> None:
        self._check_batch()
        started, report = time.time(), self.batch.report
        summary = partial(
            report.conversion_summary,
            self.codec.verb,
            skipped="output exists",
            ignored="not in a picture format that is read",
        )
        with self.batch.running(self.codec, self._plan.files, summary):
            if self.output:
                make_folder(Path(self.output).parent)
                make_folder(Path(self.output), self._plan.root)
            self.batch.run(self._jobs(), self._do_in_batch)
            for folder in self._folders:
                remove_temporaries(folder, started)
        if report.is_empty:
            raise IsthmusError(f"found no {self.codec.input_kind}")

    def _check_batch(self) -> None:
        inputs, output = self.inputs, self.output
        if STANDARD_STREAM in inputs:
            raise OptionError("standard input has no name, so it needs to be the only input, and -o a file")
        if output == STANDARD_STREAM:
            raise OptionError("standard output takes only one file")
        if output and not _names_a_folder(output):
            if os.path.lexists(output) or self.names.is_output_name(output):
                raise OptionError(f"several files need a folder for -o, and {output} is a file's name")
        elif not output and len(inputs) == 2:  # Other codecs' programs take "IN OUT".
            last = inputs[1]
            if self.names.is_output_name(last) and not os.path.lexists(last):
                raise OptionError(f"{last} does not exist; if it is the output, write: -o {last}")

    def _jobs(self) -> Iterator[Job]:
        """Folders are made as they are met, and are reported only if that fails."""
        for job in self._plan:
            if job.kind != "folder" or self.batch.attempt(job, self._make_folder).error:
                yield job

    def _make_folder(self, job: Job) -> None:
        make_folder(job.target, job.source)
        self._folders.add(job.target)

    def _do_in_batch(self, job: Job) -> None:
        self._folders.add(job.target.parent)
        if job.kind == "other":
            self._copy(job)
            return
        # A picture that cannot be converted is as well kept by a copy as any other file.
        may_copy = self.copy_others and self.codec.copies_refusals and not os.path.lexists(job.target)
        if may_copy and not self.force and job.copy.is_file() and same_content(job.source, job.copy):
            job.status, job.output = "skipped", str(job.copy)
            return
        try:
            status = _source_status(job.input)
            with self.batch.holding(status.st_size if status else 0):
                data = read_input(job.input, self.codec.check_start)
                job.output = str(job.target.with_name(self.names.name_in_batch(job.source, data)))
                self._check_is_no_input(job)
                self._convert_unless_there(job, data, status)
        except UnsupportedFormatError as error:
            if not may_copy or self.batch.is_strict:
                raise
            job.warnings[:] = [f"it was copied as it is: {error}"]
            self._copy(job)

    def _check_is_no_input(self, job: Job) -> None:
        if self._plan.is_named(job.target):
            raise IsthmusError(f"its output {job.target} is one of the inputs")
        if identity(job.target) is not None and identity(job.target) == identity(job.input):
            raise IsthmusError(f"its output {job.target} is the input itself")

    def _copy(self, job: Job) -> None:
        def check() -> None:
            if same_content(job.source, job.target):
                return
            if starts_with(job.target, job.source):
                raise CutShort(job.source.stat().st_size, job.target.stat().st_size)
            raise Unfit("its content differs")

        def make(overwrite: bool) -> None:
            with job.source.open("rb") as reader:
                self._write(
                    job,
                    lambda file: file.writelines(self.batch.while_running(blocks_of(reader))),
                    os.fstat(reader.fileno()),
                    overwrite,
                )
            job.status = "copied"

        job.output = str(job.copy)
        self._check_is_no_input(job)
        self._unless_there(job, check, make)

    # Either

    def _convert_unless_there(self, job: Job, data: bytes, status: os.stat_result | None) -> None:
        def check() -> None:
            is_proved = self.codec.check_output(data, job.target)
            if not is_proved and status and status.st_mtime > job.target.stat().st_mtime + _CLOCK_STEP:
                notify(f"skipped, but it is newer than {job.target}")

        self._unless_there(job, check, partial(self._convert, job, data, status))

    def _convert(self, job: Job, data: bytes, status: os.stat_result | None, overwrite: bool) -> None:
        converted, size = self.batch.compute(data)
        self._write(job, converted, status, overwrite)
        job.status = "done"
        job.input_bytes, job.output_bytes = len(data), len(converted)
        job.width, job.height = size or (None, None)

    def _unless_there(self, job: Job, check: Callable[[], None], make: Callable[[bool], None]) -> None:
        """`check` raises Unfit for an output that will not do, and `make` is told whether to replace one."""
        if self.force:
            make(True)
            return
        if not os.path.lexists(job.target):
            try:
                make(False)
                return
            except FileExistsError:  # Another run got there first, and its output is judged like any other.
                job.warnings.clear()
        existing = status_of(job.target)
        if existing is None or not stat.S_ISREG(existing.st_mode):
            what = "not a file" if existing else "a broken link"
            raise IsthmusError(f"{job.target} is in the way: it is {what}")
        try:
            check()
            job.status = "skipped"
        except Unfit as flaw:
            if not self.update:
                raise IsthmusError(f"{job.target} is in the way: {flaw}; --update replaces it") from None
            if isinstance(flaw, CutShort):
                notify(f"--update replaces {job.target}, although {flaw}")
            make(True)

    def _write(self, job: Job, data: Content, like: os.stat_result | None, overwrite: bool) -> None:
        with self.batch.writing(job):
            if job.output == STANDARD_STREAM:
                assert isinstance(data, bytes)
                write_standard_output(data)
            else:
                make_folder(job.target.parent, job.source.parent)
                write_atomically(job.target, data, overwrite=overwrite, like=like)


def _source_status(name: str) -> os.stat_result | None:
    """The times and permissions to carry over. Those of a pipe say nothing of what comes through it."""
    status = None if name == STANDARD_STREAM else Path(name).stat()
    return status if status and stat.S_ISREG(status.st_mode) else None
