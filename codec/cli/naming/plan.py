"""From the inputs that the user named to jobs, one at a time, so that a huge tree takes no memory."""

import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from isthmus.cli.batch.job import Job
from isthmus.cli.naming.rules import DecompressedNames, Names
from isthmus.errors import OptionError
from isthmus.system.atomic import is_temporary
from isthmus.system.exclusions import Exclusions
from isthmus.system.files import absolute, identity
from isthmus.system.folders import walk
from isthmus.system.terminal import describe


class Plan:
    """A batch's jobs. Outputs lie beside their inputs, or in `output` as the inputs lie in their tree.

    With `copies`, there is a job for every file and folder, and not only for those that may be inputs.
    """

    def __init__(
        self,
        inputs: Iterable[str],
        output: str | None,
        names: Names,
        *,
        copies: bool = False,
        exclusions: Exclusions | None = None,
    ) -> None:
        self._names = names
        self._copies = copies
        self._exclusions = exclusions or Exclusions()
        self._output = None if output is None else Path(output)
        # By absolute path, so that what is named twice runs once.
        self._files: dict[Path, Path] = {}
        self._folders: dict[Path, Path] = {}
        self._unreadable: list[Job] = []
        for path in map(Path, inputs):
            try:
                if stat.S_ISDIR(path.stat().st_mode):
                    self._folders[absolute(path)] = path
                elif (copies or not names.passes_over(path.name)) and not self._exclusions.covers(path.name):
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

    def files(self) -> Iterator[Job]:
        return (job for job in self if job.kind != "folder")

    def is_named(self, path: Path) -> bool:
        """Whether this is, under any name, one of the files that the user named as inputs."""
        return bool(self._identities) and identity(path) in self._identities

    def _named_files(self) -> Iterator[Job]:
        # The naming rule keeps a folder's files apart, but a named file can be called anything.
        inputs: dict[str | None, str] = {}
        for path in self._files.values():
            job = self._sorted(path) if self._copies else self._job(path)
            if job.kind == "input" and job.output and inputs.setdefault(job.output, job.input) != job.input:
                job.fail(f"its output {job.output} is also that of {inputs[job.output]}")
            yield job

    def _walk(self, top: Path) -> Iterator[Job]:
        def is_excluded(path: Path) -> bool:
            return self._exclusions.covers(path.relative_to(top).as_posix())

        def is_not_entered(folder: Path) -> bool:
            # Copies in an output folder that lies among the inputs would be copied again, without end.
            is_output = self._copies and self._output and identity(folder) == identity(self._output)
            return bool(is_output) or self._has_own_turn(folder) or is_excluded(folder)

        for path, error in walk(top, is_not_entered, with_folders=self._copies):
            if error:
                yield _failure(path, error)
            elif self._copies and (path == top or (os.path.isdir(path) and not path.is_symlink())):  # noqa: PTH112
                yield Job(str(path), str(self._counterpart(path)), kind="folder")
            elif is_temporary(path.name) or self._has_own_turn(path) or is_excluded(path):
                continue
            elif self._copies or self._names.considers(path.name):
                yield self._sorted(path)

    def _has_own_turn(self, path: Path) -> bool:
        place = absolute(path)
        return place in self._files or place in self._folders

    def _sorted(self, source: Path) -> Job:
        """The job for a file that need not be an input."""
        job, names = self._job(source), self._names
        try:
            if source.is_dir():
                return job.ignore("a link to a folder is not followed")
            if names.considers(source.name) and names.accepts(source):
                return job
            if not self._copies:
                return job.ignore()
            if not stat.S_ISREG(source.stat().st_mode):
                return job.ignore("it is not a regular file, and is not copied")
            if rival := names.takes_name_of(source):
                return job.ignore(f"it is not copied: {rival}'s output has its name")
        except OSError as error:
            return _failure(source, error)
        job.kind = "other"
        return job

    def _job(self, source: Path) -> Job:
        return Job(str(source), str(self._counterpart(source.parent) / self._names.name_in_batch(source)))

    def _counterpart(self, folder: Path) -> Path:
        if self._output is None or self.root is None:
            return folder
        return self._output / absolute(folder).relative_to(self.root)


def isth_files(paths: Iterable[str], exclusions: Exclusions | None = None) -> Iterator[Job]:
    """Each file that is named, and the .isth files of each folder. Some of the jobs have failed already."""
    for job in Plan(paths, None, DecompressedNames(), exclusions=exclusions):
        if job.status != "ignored":
            job.output = None
            yield job


def common_folder(places: list[Path]) -> Path:
    try:
        return Path(os.path.commonpath(places))
    except ValueError:
        raise OptionError("inputs on different drives cannot share one output folder") from None


def _failure(path: Path, error: OSError) -> Job:
    return Job(str(path)).fail(describe(error, str(path)))
