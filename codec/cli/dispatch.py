"""Carrying out compress or decompress: on one file, or as a batch under one of the executors."""

import dataclasses
import itertools
import os
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from isthmus.cli.batch import Batch, Executor
from isthmus.cli.jobs import Job, Outcome
from isthmus.cli.local_executor import LocalExecutor
from isthmus.cli.operations import Operation
from isthmus.cli.plan import Plan, identity
from isthmus.cli.report import Report
from isthmus.errors import IsthmusError, OptionError
from isthmus.format.models import resolve_model
from isthmus.system.atomic import is_stream, write_atomically
from isthmus.system.machine import memory_budget, thread_count
from isthmus.system.terminal import (
    STANDARD_STREAM,
    describe,
    read_input,
    unwind_on_sigterm,
    write_standard_output,
)


@dataclass(frozen=True)
class Request:
    """The options that compress and decompress share, less those that the codec itself takes."""

    inputs: tuple[str, ...]
    output: str | None
    threads: int | None
    ray: str | None
    force: bool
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


def run(operation: Operation, request: Request) -> int:
    """Returns the exit status."""
    if "" in (*request.inputs, request.output):  # an unset shell variable must not mean "this folder"
        raise OptionError("a file name is empty")
    # The codec does no matrix algebra, and NumPy would start a thread for each core as it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    unwind_on_sigterm()
    report = Report(as_json=request.as_json, quiet=request.quiet)
    if request.is_batch:
        _run_batch(operation, request, report)
    else:
        _run_single(operation, request, report)
    return 1 if report.counts["failed"] else 0


def _run_single(operation: Operation, request: Request, report: Report) -> None:
    job = _single_job(operation, request)
    operation = _with_model_loaded(operation)
    try:
        data = read_input(job.source, operation.check_start)
        _check_target(job, request.force)
        started = time.perf_counter()
        converted = operation.convert(data, request.threads)
        if job.target == STANDARD_STREAM:
            write_standard_output(converted.data)
        else:
            write_atomically(job.target, converted.data, overwrite=request.force)
        outcome = Outcome.done(job, len(data), converted, time.perf_counter() - started)
    except BrokenPipeError:
        raise  # the reader has what it wanted; click ends the process quietly
    except Exception as error:
        outcome = Outcome.failed(job, describe(error, job.source))
    report.add(outcome)
    report.close_single(outcome)


def _single_job(operation: Operation, request: Request) -> Job:
    (source,), target = request.inputs, request.output
    if request.ray:
        raise OptionError("--ray is for folders and several files")
    if source == STANDARD_STREAM:
        if os.isatty(0):
            raise OptionError("standard input is a terminal; pipe a file in, or name one")
        target = target or STANDARD_STREAM
    target = target or str(Path(source).with_name(operation.name_alone(Path(source))))
    if target == STANDARD_STREAM and request.as_json:
        raise OptionError("--json needs standard output to itself; name an output file with -o")
    if target == STANDARD_STREAM and os.isatty(1) and not request.force:
        raise OptionError("standard output is a terminal; redirect it, or name an output file with -o")
    return Job(source, target)


def _check_target(job: Job, force: bool) -> None:
    """Fail before the work and not after it."""
    if job.target == STANDARD_STREAM or is_stream(job.target):
        return
    target = Path(job.target)
    if target.exists() and identity(target) == identity(0 if job.source == STANDARD_STREAM else job.source):
        raise IsthmusError("the output would replace the input; name another with -o")
    if os.path.lexists(target) and not force:
        raise IsthmusError(f"{target} exists; name another output with -o, or replace it with --force")
    if not target.parent.is_dir():
        raise IsthmusError(f"there is no folder {target.parent} to write into")


def _run_batch(operation: Operation, request: Request, report: Report) -> None:
    _check_batch(operation, request)
    plan = Plan(request.inputs, request.output, operation)
    with _executor(operation, request, plan) as executor:
        if request.output:
            Path(request.output).mkdir(parents=True, exist_ok=True)
        finished = False
        try:
            with report.progress_bar(plan):
                Batch(operation, executor, report.add, force=request.force).run(plan)
            finished = True
        finally:
            report.close_batch(operation.verb, finished=finished)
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


def _executor(operation: Operation, request: Request, plan: Plan) -> AbstractContextManager[Executor]:
    operation = _with_model_loaded(operation)  # a bad model is one error, not one a file
    if request.ray:
        from isthmus.cli import ray_executor

        return ray_executor.connect(request.ray, operation, request.threads, quiet=request.quiet)
    cores = thread_count(request.threads)
    files = sum(1 for _ in itertools.islice(plan, cores))
    return nullcontext(LocalExecutor(operation, cores=cores, memory=memory_budget(), files=files))


def _with_model_loaded(operation: Operation) -> Operation:
    if operation.model is None:
        return operation
    return dataclasses.replace(operation, model=resolve_model(operation.model))
