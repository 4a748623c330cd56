"""The patterns of --exclude."""

import fnmatch
import os
from collections.abc import Iterable
from pathlib import PurePosixPath


class Exclusions:
    """A pattern with a slash inside is matched with a path from the top folder, and any other with a name."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._names: list[str] = []
        self._paths: list[str] = []
        for given in patterns:
            pattern = given.replace(os.sep, "/").rstrip("/")  # Shells complete a folder's name with a slash.
            if "/" in pattern:
                self._paths.append(pattern.removeprefix("./").lstrip("/"))
            else:
                self._names.append(pattern)

    def covers(self, path: str) -> bool:
        """Whether this path from the top folder, written with slashes, or any folder above it is excluded."""
        if not (self._names or self._paths):
            return False
        place = PurePosixPath(path)
        return any(self._matches(part) for part in (place, *place.parents) if part.name)

    def _matches(self, path: PurePosixPath) -> bool:
        is_named = any(fnmatch.fnmatchcase(path.name, pattern) for pattern in self._names)
        return is_named or any(fnmatch.fnmatchcase(str(path), pattern) for pattern in self._paths)
