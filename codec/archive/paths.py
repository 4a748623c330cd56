"""Paths within a store or a folder, which are written with slashes, on disks that treat names differently."""

import errno
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from isthmus.archive.entries import Entry
from isthmus.errors import OptionError
from isthmus.system.exclusions import Exclusions
from isthmus.system.files import identity
from isthmus.system.folders import walk


def below(top: Path, path: str) -> Path:
    """Raises where this system would take part of a name for a folder, a drive or a device."""
    if os.name == "nt" and any(
        set(name) & set("\\:") or PureWindowsPath(name).is_reserved() for name in path.split("/")
    ):
        raise OSError(errno.EINVAL, "Windows does not allow this name")
    return top / path


def folded(path: str) -> str:
    """What the spellings that some file system takes for one path have in common."""
    names = unicodedata.normalize("NFC", path).casefold().split("/")
    return "/".join(name.rstrip(". ") for name in names)


def lies_in(inner: Path, outer: Path) -> bool:
    """Or is it, under any name. `inner` need not exist yet."""
    place = Path(os.path.realpath(inner))
    return identity(outer) is not None and identity(outer) in map(identity, (place, *place.parents))


def check_apart(store: Path, folder: Path) -> None:
    """Whoever deleted the folder would otherwise delete the store, or a part of it."""
    if lies_in(store, folder) or lies_in(folder, store):
        raise OptionError(f"{store} and {folder} overlap: a store and its folder must lie apart")


def links_leading_out(folder: Path, entries: Iterable[Entry]) -> str | None:
    """A sentence for those who take a link for the files behind it."""
    links = (folder / entry.path for entry in entries if entry.kind == "link")
    outward = [link for link in links if identity(link) and not lies_in(link, folder)]
    if not outward:
        return None
    others = f" and {len(outward) - 1:,} more" if len(outward) > 1 else ""
    return (
        f"The store holds links that lead out of {folder}, but not what they lead to: {outward[0]}{others}."
    )


def paths_in(folder: Path, exclusions: Exclusions) -> Iterator[tuple[str, bool, OSError | None]]:
    """Each path, whether it is a folder's, and the error of a folder that cannot be read.

    A folder comes before its contents. An excluded one is given too, but is not entered.
    """
    excluded: list[str] = []

    def is_excluded(subfolder: Path) -> bool:
        path = subfolder.relative_to(folder).as_posix()
        is_covered = exclusions.covers(path)
        if is_covered:
            excluded.append(path)
        return is_covered

    for found, error in walk(folder, is_excluded, in_order=True, with_folders=True):
        is_folder = found == folder or (os.path.isdir(found) and not os.path.islink(found))  # noqa: PTH112, PTH114
        yield found.relative_to(folder).as_posix(), is_folder, error
    for path in excluded:
        yield path, True, None
