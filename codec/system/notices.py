"""Telling the user that the work was done, but something was dropped or changed."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from isthmus.errors import IsthmusWarning

_collected: ContextVar[list[str] | None] = ContextVar("isthmus_notices", default=None)


def notify(text: str) -> None:
    """Give `text` to the enclosing `collect_notices`, or else issue it as an IsthmusWarning."""
    notices = _collected.get()
    if notices is None:
        warnings.warn(text, IsthmusWarning, stacklevel=_callers_level())
    else:
        notices.append(text)


@contextmanager
def collect_notices(into: list[str] | None = None) -> Iterator[list[str]]:
    """Gather this thread's or task's notices in a list; `warnings.catch_warnings` is not thread-safe."""
    notices = [] if into is None else into
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def _callers_level() -> int:
    """The stack level, seen from `notify`, of the user's line."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("isthmus", "PIL"):
        level, frame = level + 1, frame.f_back
    return level
