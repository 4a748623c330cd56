"""Carrying out compress or decompress: on one file, or as a batch under one of the executors."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from isthmus.cli.batch import Batch
from isthmus.cli.conversion import Conversion, source_status
from isthmus.cli.executors import executor_for
from isthmus.cli.jobs import Converted, Job, Outcome
from isthmus.cli.operations import Operation
from isthmus.cli.plan import Plan, identity
from isthmus.cli.report import Report
from isthmus.errors import IsthmusError, OptionError
from isthmus.format.models import resolve_model
from isthmus.system.atomic import is_stream, status_of
from isthmus.system.folders import make_folder
from isthmus.system.options import check_path
from isthmus.system.terminal import STANDARD_STREAM, describe, read_input, unwind_on_sigterm


@dataclass(frozen=True)
class Request:
    """The options that compress and decompress share, less those that the codec itself takes."""

    inputs: tuple[str, ...]
    output: str | None
    threads: int | None
    ray: str | None
    force: bool
    update: bool
    strict: bool
    copy_others: bool
    as_json: bool
    quiet: bool

    @property
    def output_is_folder(self) -> bool:
        if self.output in (None, STANDARD_STREAM):
            return False
        return self.output.endswith(("/", os.sep)) or Path(self.output).is_dir()

    @property
    def is_batch(self) -> bool:
        first = self.inputs[0]
        return (
            len(self.inputs) > 1
            or self.output_is_folder
            or (first != STANDARD_STREAM and Path(first).is_dir())
        )

    def conversion(self, operation: Operation, convert: Callable[[bytes], Converted]) -> Conversion:
        flags = self.force, self.update, self.strict, self.copy_others
        return Conversion(operation, convert, self.is_batch, *flags)


def prepare(names: Iterable[str | None]) -> None:
    """What every command that works through files does first."""
    for name in names:
        if name is not None:
            check_path(name)
    # The codec does no matrix algebra, and NumPy would start a thread for each core as it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    unwind_on_sigterm()


def run(operation: Operation, request: Request) -> int:
    """Returns the exit status."""
    prepare((*request.inputs, request.output))
    if request.force and request.update:
        raise OptionError("give --force or --update, not both")
    if request.copy_others and not (request.is_batch and request.output):
        raise OptionError("--copy-others is for folders and several files, with a folder for -o")
    report = Report(as_json=request.as_json, quiet=request.quiet)
    if request.is_batch:
        _run_batch(operation, request, report)
    else:
        _run_single(operation, request, report)
    return 1 if report.counts["failed"] else 0


def _run_single(operation: Operation, request: Request, report: Report) -> None:
    job = _single_job(request)
    operation = _with_model_loaded(operation)
    try:
        status, data = source_status(job.source), read_input(job.source, operation.check_start)
        source = Path(job.source)
        job = Job(job.source, job.target or str(source.with_name(operation.name_alone(source, data))))
        _check_target(job, request.force or request.update)
        conversion = request.conversion(operation, lambda data: operation.convert(data, request.threads))
        outcome = conversion.finish(job, data, status)
    except BrokenPipeError:
        raise  # the reader has what it wanted; click ends the process quietly
    except Exception as error:
        outcome = Outcome.failed(job, describe(error, job.source))
    report.add(outcome)
    report.close_single(outcome)


def _single_job(request: Request) -> Job:
    """Its target is empty if the input's name is to give it."""
    (source,), target = request.inputs, request.output
    if request.ray:
        raise OptionError("--ray is for folders and several files")
    if source == STANDARD_STREAM:
        if os.isatty(0):
            raise OptionError("standard input is a terminal; pipe a file in, or name one")
        target = target or STANDARD_STREAM
    if target == STANDARD_STREAM and request.as_json:
        raise OptionError("--json needs standard output to itself; name an output file with -o")
    if target == STANDARD_STREAM and os.isatty(1) and not request.force:
        raise OptionError("standard output is a terminal; redirect it, or name an output file with -o")
    return Job(source, target or "")


def _check_target(job: Job, force: bool) -> None:
    """Fail before the work and not after it."""
    if job.target == STANDARD_STREAM or is_stream(job.target):
        return
    target = Path(job.target)
    if status_of(target) and identity(target) == identity(0 if job.source == STANDARD_STREAM else job.source):
        raise IsthmusError("the output would replace the input; name another with -o")
    if os.path.lexists(target) and not force:
        raise IsthmusError(f"{target} exists; name another output with -o, or replace it with --force")
    if not target.parent.is_dir():
        raise IsthmusError(f"there is no folder {target.parent} to write into")


def _run_batch(operation: Operation, request: Request, report: Report) -> None:
    _check_batch(operation, request)
    plan = Plan(request.inputs, request.output, operation, copies=request.copy_others)
    operation = _with_model_loaded(operation)  # a bad model is one error, not one a file
    with executor_for(
        operation, plan, ray=request.ray, threads=request.threads, quiet=request.quiet
    ) as executor:
        if request.output:
            make_folder(Path(request.output).parent)
            make_folder(Path(request.output), plan.root)
        conversion = dataclasses.replace(
            request.conversion(operation, executor.convert), is_named=plan.is_named
        )
        files = (job for job in plan if job.kind != "folder")
        with report.batch(files, partial(report.conversion_summary, operation.verb)):
            Batch(executor.capacity, report.add, conversion.gate).run(conversion.tasks(plan))
    if report.is_empty:
        raise IsthmusError(f"found no {operation.input_kind}")


def _check_batch(operation: Operation, request: Request) -> None:
    if STANDARD_STREAM in request.inputs:
        raise OptionError("standard input has no name, so it needs to be the only input, and -o a file")
    if request.output == STANDARD_STREAM:
        raise OptionError("standard output takes only one file")
    if request.output and not request.output_is_folder:
        if os.path.lexists(request.output) or operation.is_output_name(request.output):
            raise OptionError(f"several files need a folder for -o, and {request.output} is a file's name")
    elif not request.output and len(request.inputs) == 2:  # Other codecs' programs take "IN OUT".
        last = request.inputs[1]
        if operation.is_output_name(last) and not os.path.lexists(last):
            raise OptionError(f"{last} does not exist; if it is the output, write: -o {last}")


def _with_model_loaded(operation: Operation) -> Operation:
    if operation.model is None:
        return operation
    return dataclasses.replace(operation, model=resolve_model(operation.model))
