"""Walking through a folder and its subfolders, and making folders."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from isthmus.errors import UnsupportedFormatError


def walk(
    top: Path, passes_over: Callable[[Path], bool], *, in_order: bool = False, with_folders: bool = False
) -> Iterator[tuple[Path, OSError | None]]:
    """All that is not a folder, with None, and each folder that cannot be read, with its error.

    Links are not followed, and a subfolder that `passes_over` accepts is not entered. A folder's files
    come before its subfolders. Their names are held in memory only to be put `in_order`.
    `with_folders` gives each folder too, before its contents.
    """
    waiting = [top]
    while waiting:
        folder, subfolders = waiting.pop(), []
        try:
            with os.scandir(folder) as entries:
                if with_folders:
                    yield folder, None
                for entry in sorted(entries, key=attrgetter("name")) if in_order else entries:
                    if entry.is_dir(follow_symlinks=False):
                        subfolders.append(folder / entry.name)
                    else:
                        yield folder / entry.name, None
        except OSError as error:
            yield folder, error
        waiting += (path for path in reversed(subfolders) if not passes_over(path))


def walk_files(
    folder: Path,
    skip: Callable[[Path, Exception], None],
    passes_over: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """What a person would count as the contents: in name order, and with hidden names left out.

    `skip` hears of what cannot be read.
    """
    for path, error in walk(folder, lambda path: _is_hidden(path) or passes_over(path), in_order=True):
        # Unlike Path's, these tests never raise: whoever opens the file reports why it cannot be.
        if error:
            skip(path, error)
        elif _is_hidden(path) or os.path.isdir(path):  # noqa: PTH112
            continue
        elif os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
            skip(path, UnsupportedFormatError("it is not a regular file"))  # A pipe would wait for ever.
        else:
            yield path


def make_folder(folder: Path, like: Path | None = None) -> None:
    """With any parents. Each new folder is no more open to others than its counterpart in `like`."""
    if folder.is_dir():
        return
    if folder.parent != folder:
        make_folder(folder.parent, like and like.parent)
    try:
        folder.mkdir(like.stat().st_mode & 0o777 | 0o700 if like else 0o777)
    except FileExistsError:  # Another run has made it, or the name is a file's or a broken link's.
        if not stat.S_ISDIR(folder.stat().st_mode):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(folder)) from None


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".")
