"""The files of a folder that a person would count as its contents."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from isthmus.errors import UnsupportedFormatError


def walk_files(
    folder: Path,
    skip: Callable[[Path, Exception], None],
    passes_over: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """In name order, subfolders included and hidden names left out. `skip` hears of what cannot be read."""
    for parent, folders, files in os.walk(folder, onerror=lambda error: skip(Path(error.filename), error)):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not passes_over(Path(parent, name))
        )
        for path in (Path(parent, name) for name in sorted(files) if name[0] != "."):
            if path.exists() and not path.is_file():  # Reading a pipe would wait for ever.
                skip(path, UnsupportedFormatError("it is not a regular file"))
            else:
                yield path
