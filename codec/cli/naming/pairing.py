"""Which output answers for which original, by the rules that `compress` names them with."""

import functools
import glob
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from isthmus.cli.batch.job import Job
from isthmus.cli.naming.plan import Plan, common_folder, isth_files
from isthmus.cli.naming.rules import CompressedNames
from isthmus.errors import OptionError
from isthmus.system.exclusions import Exclusions
from isthmus.system.files import absolute, identity
from isthmus.system.suffixes import SUFFIX, is_isth


class Pairing:
    """A job for every original under the named paths' counterparts, and for every .isth file."""

    def __init__(self, paths: Sequence[str], originals: str | None, exclusions: Exclusions) -> None:
        self._paths = paths
        self._originals = None if originals is None else Path(originals)
        self._exclusions = exclusions
        if self._originals and not self._originals.is_dir() and len(paths) > 1:
            raise OptionError("several paths need a folder for --against")
        self._root = common_folder(
            [absolute(Path(path) if Path(path).is_dir() else Path(path).parent) for path in paths]
        )

    def __iter__(self) -> Iterator[Job]:
        paired = set()
        for job in self._by_original():
            paired.add(os.path.normpath(job.input))
            yield job
        for job in isth_files(self._paths, self._exclusions):
            if os.path.normpath(job.input) not in paired:
                yield job

    def _by_original(self) -> Iterator[Job]:
        if self._originals is None:
            return
        for path in map(Path, dict.fromkeys(self._paths)):
            counterpart = self._originals
            if counterpart.is_dir():
                counterpart /= absolute(path).relative_to(self._root)
            if path.is_dir():
                yield from self._in_folder(path, counterpart)
            elif path.exists() and self._originals.is_dir():
                yield _with_original(path, counterpart)
            elif path.exists():
                yield Job(str(path), original=str(counterpart))

    def _in_folder(self, outputs: Path, originals: Path) -> Iterator[Job]:
        plan = Plan(
            [str(originals)], str(outputs), CompressedNames(), copies=True, exclusions=self._exclusions
        )

        @functools.cache
        def holds_copies() -> bool:
            return any(job.kind == "other" and job.copy.is_file() for job in plan)

        for planned in plan:
            if planned.kind == "folder" or (planned.status == "ignored" and is_isth(planned.input)):
                continue
            if planned.status:
                yield planned
            elif job := _answer_for(planned, holds_copies):
                yield job


def _answer_for(planned: Job, holds_copies: Callable[[], bool]) -> Job | None:
    """The job that checks what `compress --copy-others` would have made of an original."""
    original = planned.input
    names = [planned.target]
    if planned.kind == "input":
        names.append(planned.target.with_name(planned.source.stem + SUFFIX))
    for name in names:
        if os.path.lexists(name):
            return Job(str(name), original=original)
    is_itself = identity(planned.copy) == identity(original)
    if is_itself and planned.kind == "other" and not planned.copy.is_symlink():
        return None  # The outputs lie beside their originals.
    if os.path.lexists(planned.copy) and not is_itself:
        return Job(str(planned.copy), original=original, kind="other")
    missing = Job(original, original=original)
    if planned.kind == "input":
        return missing.fail(f"it has no output {planned.target}")
    if holds_copies():
        return missing.fail(f"it has no copy {planned.copy}")
    return missing.ignore("it is not in the archive; compress --copy-others copies such files")


def _with_original(path: Path, counterpart: Path) -> Job:
    """A file compressed on its own has lost its extension."""
    names = [
        counterpart.with_suffix(""),
        *sorted(counterpart.parent.glob(f"{glob.escape(counterpart.stem)}.*")),
    ]
    if found := [name for name in names if name.is_file() and not is_isth(name.name)]:
        return Job(str(path), original=str(next(filter(CompressedNames().accepts, found), found[0])))
    return Job(str(path)).fail(f"it has no original {names[0]}")
