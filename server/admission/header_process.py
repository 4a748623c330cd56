"""The process that reads uploads' headers for headers.py: a pickled request in, a pickled answer out.

The kernel ends a reading that runs out of time. So readings happen in a fork, which is replaced at once.
"""

import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any, BinaryIO

from isthmus.api import Compression
from isthmus.errors import DamagedFileError, IsthmusError
from isthmus.format.cost import Shape
from isthmus.pictures import intake


def main() -> None:
    """Ends with its input, and not on SIGTERM: the service may still have requests in hand."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # out of the way of a library that prints
    intake.load_readers(optional=True)  # or an import would be counted in some file's time

    while os.fork():
        ending = os.waitstatus_to_exitcode(os.wait()[1])
        if ending >= 0 or ending == -signal.SIGKILL:  # which may have come in the middle of a message
            return
        crash = DamagedFileError("the file is damaged: its headers crash the reader")
        _send(answers, None if ending == -signal.SIGPROF else crash)
    with suppress(EOFError):
        while True:
            _send(answers, _measure(*pickle.load(sys.stdin.buffer)))


def _measure(data: bytes, keywords: dict[str, Any], seconds: float) -> Shape | Exception:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return Compression(**keywords).measure(data)
    except (IsthmusError, MemoryError) as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _send(answers: BinaryIO, answer: object) -> None:
    pickle.dump(answer, answers)
    answers.flush()


if __name__ == "__main__":
    main()
