"""From the inputs that the user named to jobs, one at a time, so that a huge tree takes no memory."""

import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from isthmus.cli.jobs import Job
from isthmus.cli.operations import Operation
from isthmus.errors import OptionError
from isthmus.system.atomic import is_temporary
from isthmus.system.folders import walk
from isthmus.system.terminal import describe


class Plan:
    """A batch's jobs. Outputs lie beside their inputs, or in `output` as the inputs lie in their tree."""

    def __init__(self, inputs: Iterable[str], output: str | None, operation: Operation) -> None:
        self._operation = operation
        self._output = None if output is None else Path(output)
        # By absolute path, so that what is named twice runs once.
        self._files: dict[Path, Path] = {}
        self._folders: dict[Path, Path] = {}
        self._unreadable: list[Job] = []
        for name in inputs:
            path = Path(name)
            try:
                if stat.S_ISDIR(path.stat().st_mode):
                    self._folders[_absolute(path)] = path
                elif not operation.passes_over(path.name):
                    self._files[_absolute(path)] = path
            except OSError as error:
                self._unreadable.append(_failure(path, error))
        places = [*self._folders, *(file.parent for file in self._files)]
        try:
            self._root = Path(os.path.commonpath(places)) if places and output else None
        except ValueError:
            raise OptionError("inputs on different drives cannot share one output folder") from None

    def __iter__(self) -> Iterator[Job]:
        yield from self._unreadable
        inputs = {identity(path) for path in self._files.values()} - {None}
        for job in itertools.chain(self._named_files(), *map(self._walk, self._folders.values())):
            if inputs and identity(job.target) in inputs:
                yield replace(job, error=f"its output {job.target} is one of the inputs")
            else:
                yield job

    def _named_files(self) -> Iterator[Job]:
        # The naming rule keeps a folder's files apart, but a named file can be called anything.
        sources: dict[str, str] = {}
        for path in self._files.values():
            job = self._job(path, found=False)
            if sources.setdefault(job.target, job.source) != job.source:
                job = replace(job, error=f"its output {job.target} is also that of {sources[job.target]}")
            yield job

    def _walk(self, top: Path) -> Iterator[Job]:
        for path, error in walk(top, self._has_own_turn):
            if error:
                yield _failure(path, error)
            elif self._operation.considers(path.name) and not (
                is_temporary(path.name) or self._has_own_turn(path)
            ):
                yield self._job(path, found=True)

    def _has_own_turn(self, path: Path) -> bool:
        place = _absolute(path)
        return place in self._files or place in self._folders

    def _job(self, source: Path, *, found: bool) -> Job:
        folder = source.parent
        if self._output is not None and self._root is not None:
            folder = self._output / _absolute(folder).relative_to(self._root)
        return Job(str(source), str(folder / self._operation.name_in_batch(source)), found)


def _failure(path: Path, error: OSError) -> Job:
    return Job(str(path), "", error=describe(error, str(path)))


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
