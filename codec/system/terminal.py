"""The process's streams and signals. Messages go to standard error and results to standard output."""

import os
import re
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from isthmus.errors import IsthmusError

STANDARD_STREAM = "-"
_START_BYTES = 256  # enough to name any format, and to hold the header of ours

# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Terminated(BaseException):
    """SIGTERM's counterpart to KeyboardInterrupt."""


def unwind_on_sigterm() -> None:
    """Make SIGTERM unwind the stack, so that a write in hand removes its temporary file."""

    def terminate(*_: object) -> NoReturn:
        raise Terminated

    signal.signal(signal.SIGTERM, terminate)


def printable(text: str) -> str:
    """`text` as one line that cannot control a terminal."""

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]

    return _UNPRINTABLE.sub(escape, text)


def say(text: str) -> None:
    if sys.stderr:  # None when closed, and print would then fall back to standard output.
        print(printable(text), file=sys.stderr, flush=True)


def describe(error: BaseException, about: str | None = None) -> str:
    """The cause of an error in one line, for a message that already names the file `about`."""
    if sys.flags.dev_mode:
        traceback.print_exception(error)
    if isinstance(error, IsthmusError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        if error.filename is None or (about and Path(str(error.filename)) == Path(about)):
            return cause
        return f"{error.filename}: {cause}"
    return f"internal error: {type(error).__name__}: {error} (PYTHONDEVMODE=1 shows where)"


def format_size(size: float) -> str:
    """In powers of 1000, as --target-size reads them."""
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 999.95:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"


def read_input(name: str, check_start: Callable[[bytes], object]) -> bytes:
    """A file or standard input. `check_start` sees its first bytes, so that a video is refused unread."""
    with os.fdopen(0, "rb", closefd=False) if name == STANDARD_STREAM else Path(name).open("rb") as file:
        start = file.read(_START_BYTES)
        check_start(start)
        return start + file.read()


def write_standard_output(data: bytes) -> None:
    # Unlike sys.stdout, this never writes short (python -u) and leaves nothing to fail again at exit.
    try:
        with os.fdopen(1, "wb", closefd=False) as file:
            file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, "standard output") from None


def print_result(text: str) -> None:
    write_standard_output(f"{text}\n".encode(sys.getfilesystemencoding(), "backslashreplace"))
