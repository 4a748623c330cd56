"""From the inputs that the user named to jobs, one at a time, so that a huge tree takes no memory."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from isthmus.atomic import is_temporary
from isthmus.cli.jobs import Job
from isthmus.cli.operations import Operation
from isthmus.cli.terminal import describe
from isthmus.errors import OptionError


class Plan:
    """A batch's jobs. Outputs lie beside their inputs, or in `output` as the inputs lie in their tree."""

    def __init__(self, inputs: Iterable[str], output: str | None, operation: Operation) -> None:
        self._operation = operation
        self._output = None if output is None else Path(output)
        paths = [Path(name) for name in inputs]
        self._named = {
            _absolute(path): path
            for path in paths
            if not (operation.passes_over(path.name) and path.is_file())
        }
        folders = [place if place.is_dir() else place.parent for place in self._named if place.exists()]
        try:
            self._root = Path(os.path.commonpath(folders)) if folders and output else None
        except ValueError:
            raise OptionError("inputs on different drives cannot share one output folder") from None

    def __iter__(self) -> Iterator[Job]:
        inputs = {identity(path) for path in self._named.values() if path.is_file()}
        for job in self._jobs():
            if inputs and not job.error and identity(job.target) in inputs:
                yield replace(job, error=f"its output {job.target} is one of the inputs")
            else:
                yield job

    def _jobs(self) -> Iterator[Job]:
        # Files found in folders get distinct names by the naming rule; named files can be called anything.
        sources: dict[str, str] = {}
        for path in self._named.values():
            if path.is_dir():
                yield from self._walk(path)
                continue
            job = self._job(path, found=False)
            if not job.error and sources.setdefault(job.target, job.source) != job.source:
                job = replace(job, error=f"its output {job.target} is also that of {sources[job.target]}")
            yield job

    def _walk(self, top: Path) -> Iterator[Job]:
        # Anything that was also named has its own turn, and the output folder holds no inputs.
        left_out = {*self._named, self._output and _absolute(self._output)}
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        path = folder / entry.name
                        if _absolute(path) in left_out or is_temporary(entry.name):
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(path)
                        elif self._operation.considers(entry.name):
                            yield self._job(path, found=True)
            except OSError as error:
                yield Job(str(folder), "", error=describe(error, str(folder)))

    def _job(self, source: Path, *, found: bool) -> Job:
        if not found:
            try:
                source.stat()
            except OSError as error:
                return Job(str(source), "", error=describe(error, str(source)))
        folder = source.parent
        if self._output is not None and self._root is not None:
            folder = self._output / _absolute(folder).relative_to(self._root)
        return Job(str(source), str(folder / self._operation.name_in_batch(source)), found)


def identity(file: str | Path | int) -> tuple[int, int] | None:
    """What all names of one file share, links included. None if there is no such file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _absolute(path: Path) -> Path:
    # Links are not resolved: the tree to keep is the one that the user sees.
    return Path(os.path.abspath(path))  # noqa: PTH100
