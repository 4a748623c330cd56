"""Finding an upload's shape before the queue, which needs it, with a limit on the work.

A small file can keep a header's reader busy for minutes, some of them in C with the GIL held. No thread
can be stopped there, so another process does the reading.
"""

import asyncio
import atexit
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from isthmus.api import Compression
from isthmus.errors import LimitError
from isthmus.format.cost import Shape
from isthmus.server.problems import Busy

# Both are processor time, so that a busy machine refuses nothing more.
QUICK_SECONDS = 0.02
LONGEST_SECONDS = 0.25


class HeaderReader:
    """Every file gets a quick try. Those that need a long one take turns, so others wait for one at most."""

    def __init__(self, slow_places: int) -> None:
        self._slow_places, self._slow_turn = asyncio.Semaphore(slow_places), asyncio.Lock()

    async def measure(self, data: bytes, keywords: dict[str, Any]) -> Shape:
        """As `isthmus.compress` would with these keywords."""
        if not hasattr(os, "fork"):  # Windows
            return await asyncio.to_thread(Compression(**keywords).measure, data)
        if shape := await _within(QUICK_SECONDS, data, keywords):
            return shape
        if self._slow_places.locked():
            raise Busy("too many files with long headers are being read")
        async with self._slow_places, self._slow_turn:
            if shape := await _within(LONGEST_SECONDS, data, keywords):
                return shape
        raise LimitError(f"the file's headers are over the limit of {LONGEST_SECONDS:g} s to read")


async def _within(seconds: float, data: bytes, keywords: dict[str, Any]) -> Shape | None:
    return await asyncio.wrap_future(_thread.submit(_process.ask, data, keywords, seconds))


class _Process:
    """header_process.py. It keeps no state, so every app in a program shares one, through `_thread`."""

    def __init__(self) -> None:
        self.running: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self.running is None or self.running.poll() is not None:
            self.stop()
            self.running = subprocess.Popen(
                [sys.executable, "-P", "-m", "isthmus.server.admission.header_process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # a process that forks must have no threads
                start_new_session=True,  # out of Ctrl-C's reach
            )
        return self.running

    def stop(self) -> None:
        running, self.running = self.running, None
        if running:
            with suppress(BrokenPipeError), running:
                running.kill()  # its fork ends when the pipes close

    def ask(self, data: bytes, keywords: dict[str, Any], seconds: float) -> Shape | None:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((data, keywords, seconds), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise Busy("the process that reads headers has ended") from None
        if isinstance(answer, Exception):
            raise type(answer)(*answer.args)  # raising `answer` would tie this frame, and `data`, in a cycle
        return answer


def warm_up() -> None:
    """Spare the first upload the wait for the process to start."""
    if hasattr(os, "fork"):
        _thread.submit(_process.start)


_process, _thread = _Process(), ThreadPoolExecutor(1, "isthmus-headers")
atexit.register(_process.stop)
