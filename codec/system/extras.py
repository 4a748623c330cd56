"""The optional installs that some commands need."""

from collections.abc import Iterator
from contextlib import contextmanager

from isthmus.errors import IsthmusError


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of one of the extra's packages into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("", "isthmus"):
            raise
        raise IsthmusError(
            f"{feature} needs {package}, from the '{extra}' extra. "
            f'In the Isthmus source folder, run: pip install ".[{extra}]"'
        ) from error
