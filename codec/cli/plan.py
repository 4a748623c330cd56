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
    """A batch's jobs. Outputs lie beside their inputs, or in `output` as the inputs lie in their tree.

    With `copies`, there is a job for every file and folder, and not only for those that may be inputs.
    """

    def __init__(
        self, inputs: Iterable[str], output: str | None, operation: Operation, *, copies: bool = False
    ) -> None:
        self._operation = operation
        self._copies = copies
        self._output = None if output is None else Path(output)
        # By absolute path, so that what is named twice runs once.
        self._files: dict[Path, Path] = {}
        self._folders: dict[Path, Path] = {}
        self._unreadable: list[Job] = []
        for name in inputs:
            path = Path(name)
            try:
                if stat.S_ISDIR(path.stat().st_mode):
                    self._folders[absolute(path)] = path
                elif copies or not operation.passes_over(path.name):
                    self._files[absolute(path)] = path
            except OSError as error:
                self._unreadable.append(_failure(path, error))
        self._identities = {identity(path) for path in self._files.values()} - {None}
        places = [*self._folders, *(file.parent for file in self._files)]
        self.root = common_folder(places) if places and output else None

    def __iter__(self) -> Iterator[Job]:
        return itertools.chain(
            self._unreadable, self._named_files(), *map(self._walk, self._folders.values())
        )

    def is_named(self, path: Path) -> bool:
        """Whether this is, under any name, one of the files that the user named as inputs."""
        return bool(self._identities) and identity(path) in self._identities

    def _named_files(self) -> Iterator[Job]:
        # The naming rule keeps a folder's files apart, but a named file can be called anything.
        sources: dict[str, str] = {}
        for path in self._files.values():
            job = self._sorted(path) if self._copies else self._job(path)
            if job.kind == "input" and sources.setdefault(job.target, job.source) != job.source:
                job = replace(job, error=f"its output {job.target} is also that of {sources[job.target]}")
            yield job

    def _walk(self, top: Path) -> Iterator[Job]:
        for path, error in walk(top, self._is_not_entered, with_folders=self._copies):
            if error:
                yield _failure(path, error)
            elif self._copies and (path == top or (os.path.isdir(path) and not path.is_symlink())):  # noqa: PTH112
                yield Job(str(path), str(self._counterpart(path)), "folder")
            elif (self._copies or self._operation.considers(path.name)) and not (
                is_temporary(path.name) or self._has_own_turn(path)
            ):
                yield self._sorted(path)

    def _has_own_turn(self, path: Path) -> bool:
        place = absolute(path)
        return place in self._files or place in self._folders

    def _is_not_entered(self, folder: Path) -> bool:
        # Copies in an output folder that lies among the inputs would be copied again, without end.
        is_output = self._copies and self._output and identity(folder) == identity(self._output)
        return bool(is_output) or self._has_own_turn(folder)

    def _sorted(self, source: Path) -> Job:
        """The job for a file that need not be an input."""
        job, operation = self._job(source), self._operation
        try:
            if source.is_dir():
                return replace(job, kind="unread", warnings=("a link to a folder is not followed",))
            if operation.considers(source.name) and operation.accepts(source):
                return job
            if not self._copies:
                return replace(job, kind="unread")
            if not stat.S_ISREG(source.stat().st_mode):
                return replace(job, kind="unread", warnings=("it is not a regular file, and is not copied",))
            if rival := operation.takes_name_of(source):
                return replace(
                    job, kind="unread", warnings=(f"it is not copied: {rival}'s output has its name",)
                )
        except OSError as error:
            return _failure(source, error)
        return replace(job, kind="other")

    def _job(self, source: Path) -> Job:
        return Job(str(source), str(self._counterpart(source.parent) / self._operation.name_in_batch(source)))

    def _counterpart(self, folder: Path) -> Path:
        if self._output is None or self.root is None:
            return folder
        return self._output / absolute(folder).relative_to(self.root)


def common_folder(places: list[Path]) -> Path:
    try:
        return Path(os.path.commonpath(places))
    except ValueError:
        raise OptionError("inputs on different drives cannot share one output folder") from None


def _failure(path: Path, error: OSError) -> Job:
    return Job(str(path), "", error=describe(error, str(path)))


def identity(file: str | Path | int) -> tuple[int, int] | None:
    """What all names of one file share, links included. None if there is no such file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def absolute(path: Path) -> Path:
    # Links are not resolved: the tree to keep is the one that the user sees.
    return Path(os.path.abspath(path))  # noqa: PTH100
