"""The verify command."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from isthmus.cli import dispatch
from isthmus.cli.batch import Batch, Gate, Task
from isthmus.cli.conversion import heed, same_content
from isthmus.cli.convert import PATH, work_options
from isthmus.cli.executors import executor_for
from isthmus.cli.jobs import Outcome
from isthmus.cli.pairing import Check, Pairing
from isthmus.cli.proof import Pair, Proof, Verdict
from isthmus.cli.report import Report
from isthmus.errors import IsthmusError
from isthmus.format.container import read_header
from isthmus.format.models import resolve_model
from isthmus.system.terminal import STANDARD_STREAM, describe, read_input


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option(
    "--against",
    type=click.Path(exists=True),
    metavar="ORIGINALS",
    help="Also prove that each of these has an output that was made from it.",
)
@work_options
@click.pass_context
def verify(
    ctx: click.Context,
    /,
    paths: tuple[str, ...],
    against: str | None,
    model: str | None,
    max_pixels: int,
    threads: int | None,
    ray: str | None,
    strict: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Check and fully decode .isth files, and compare them with their originals.

    Each PATH is a .isth file or a folder of them. Exit status 0 means that nothing is missing or wrong.

    \b
    Examples:
      isthmus verify archive/
      isthmus verify archive/ --against photos/ --strict
    """
    if STANDARD_STREAM in paths:
        ctx.fail("verify takes files and folders, and not standard input")
    dispatch.prepare(paths)
    report, checks = Report(as_json=as_json, quiet=quiet), Pairing(paths, against)
    proof = Proof(None if model is None else resolve_model(model), max_pixels)
    with (
        executor_for(proof, checks, ray=ray, threads=threads, quiet=quiet) as executor,
        report.batch(checks, report.verification_summary),
    ):
        Batch(executor.capacity, report.add, Gate()).run(_tasks(checks, executor.convert, strict))
    if report.is_empty:
        raise IsthmusError("found no .isth files")
    ctx.exit(1 if report.counts["failed"] else 0)


def _tasks(
    checks: Iterable[Check], prove: Callable[[Pair], Verdict], strict: bool
) -> Iterator[Task | Outcome]:
    for check in checks:
        failure = Outcome("failed", check.path, original=check.original)
        try:
            if check.error:
                raise IsthmusError(check.error)
            if check.kind == "absent":
                heed(check.warnings, strict)
                yield replace(failure, status="ignored", warnings=check.warnings)
            elif check.kind == "copy":
                yield Task(partial(_compare, check), 0, failure)
            else:
                size = sum(Path(name).stat().st_size for name in (check.path, check.original) if name)
                yield Task(partial(_prove, check, prove, strict), size, failure)
        except (IsthmusError, OSError) as error:
            yield replace(failure, error=describe(error, check.path))


def _compare(check: Check) -> Outcome:
    assert check.original
    if not same_content(Path(check.path), Path(check.original)):
        raise IsthmusError("its content differs")
    return Outcome("identical", check.path, original=check.original)


def _prove(check: Check, prove: Callable[[Pair], Verdict], strict: bool) -> Outcome:
    started, stored = time.perf_counter(), read_input(check.path, read_header)
    verdict = prove(Pair(stored, Path(check.original).read_bytes() if check.original else None))
    heed(verdict.notices, strict)
    return Outcome(
        "exact" if verdict.is_exact else "lossy",
        check.path,
        input_bytes=len(stored),
        width=verdict.width,
        height=verdict.height,
        seconds=round(time.perf_counter() - started, 3),
        warnings=verdict.notices,
        original=check.original,
    )
