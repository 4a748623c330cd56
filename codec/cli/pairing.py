"""Which file of an archive answers for which original, by the rules that `compress` names them with."""

import functools
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from isthmus.cli.jobs import Job
from isthmus.cli.operations import SUFFIX, Compression, Decompression, is_isth
from isthmus.cli.plan import Plan, absolute, common_folder, identity
from isthmus.errors import OptionError
from isthmus.pictures.delivery import Rendition


@dataclass(frozen=True)
class Check:
    kind: Literal["stored", "copy", "absent"]  # "absent" has a warning or an error
    path: str
    original: str | None = None
    warnings: tuple[str, ...] = ()
    error: str | None = None


def stored_files(paths: Sequence[str]) -> Iterator[Job]:
    """Each file that is named, and the .isth files of each folder."""
    return (job for job in Plan(paths, None, Decompression(None, Rendition("png"))) if job.kind == "input")


class Pairing:
    """A check for every original under the named paths' counterparts, and for every .isth file."""

    def __init__(self, paths: Sequence[str], originals: str | None) -> None:
        self._paths, self._originals = paths, None if originals is None else Path(originals)
        if self._originals and not self._originals.is_dir() and len(paths) > 1:
            raise OptionError("several paths need a folder for --against")
        self._root = common_folder(
            [absolute(Path(path) if Path(path).is_dir() else Path(path).parent) for path in paths]
        )

    def __iter__(self) -> Iterator[Check]:
        paired = set()
        for check in self._by_original():
            paired.add(os.path.normpath(check.path))
            yield check
        for job in stored_files(self._paths):
            if os.path.normpath(job.source) not in paired:
                yield Check("stored", job.source, error=job.error)

    def _by_original(self) -> Iterator[Check]:
        if self._originals is None:
            return
        for path in map(Path, dict.fromkeys(self._paths)):
            counterpart = self._originals
            if counterpart.is_dir():
                counterpart /= absolute(path).relative_to(self._root)
            if path.is_dir():
                yield from self._in_folder(path, counterpart)
            elif path.exists():
                yield (
                    _with_original(path, counterpart)
                    if self._originals.is_dir()
                    else Check("stored", str(path), str(counterpart))
                )

    def _in_folder(self, archive: Path, originals: Path) -> Iterator[Check]:
        plan = Plan([str(originals)], str(archive), Compression(None), copies=True)

        @functools.cache
        def holds_copies() -> bool:
            return any(job.kind == "other" and job.copy.is_file() for job in plan)

        for job in plan:
            source, alone = Path(job.source), Path(job.target).parent / (Path(job.source).stem + SUFFIX)
            if job.error:
                yield Check("absent", job.source, error=job.error)
            elif job.kind == "unread" and not is_isth(source.name):
                yield Check("absent", job.source, warnings=job.warnings)
            elif job.kind in ("folder", "unread"):
                continue
            elif job.kind == "input" and (
                found := [p for p in (str(job.target), str(alone)) if os.path.lexists(p)]
            ):
                yield Check("stored", found[0], job.source)
            elif identity(job.copy) == identity(source) and job.kind == "other":
                continue  # The outputs lie beside their originals.
            elif os.path.lexists(job.copy) and identity(job.copy) != identity(source):
                yield Check("copy", str(job.copy), job.source)
            elif job.kind == "input":
                yield Check("absent", job.source, job.source, error=f"it has no output {job.target}")
            elif holds_copies():
                yield Check("absent", job.source, job.source, error=f"it has no copy {job.copy}")
            else:
                warning = "it is not in the archive; compress --copy-others copies such files"
                yield Check("absent", job.source, job.source, warnings=(warning,))


def _with_original(path: Path, counterpart: Path) -> Check:
    """A file compressed on its own has lost its extension."""
    names = [
        counterpart.with_suffix(""),
        *sorted(counterpart.parent.glob(f"{glob.escape(counterpart.stem)}.*")),
    ]
    if found := [name for name in names if name.is_file() and not is_isth(name.name)]:
        return Check("stored", str(path), str(next(filter(Compression(None).accepts, found), found[0])))
    return Check("absent", str(path), error=f"it has no original {names[0]}")
