"""Finding an upload's size before the queue, which needs it, with a limit on the work.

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

from isthmus.errors import LimitError
from isthmus.pictures import intake
from isthmus.server.problems import Busy

# Both are processor time, so that a busy machine refuses nothing more.
QUICK_SECONDS = 0.02
LONGEST_SECONDS = 0.25


class HeaderReader:
    """Every file gets a quick try. Those that need a long one take turns, so others wait for one at most."""

    def __init__(self, max_pixels: int, slow_places: int) -> None:
        self._max_pixels = max_pixels
        self._slow_places, self._slow_turn = asyncio.Semaphore(slow_places), asyncio.Lock()

    async def measure(self, data: bytes) -> tuple[int, int]:
        if not hasattr(os, "fork"):  # Windows
            return await asyncio.to_thread(intake.measure, data, self._max_pixels)
        if size := await self._within(QUICK_SECONDS, data):
            return size
        if self._slow_places.locked():
            raise Busy("too many files with long headers are being read")
        async with self._slow_places, self._slow_turn:
            if size := await self._within(LONGEST_SECONDS, data):
                return size
        raise LimitError(f"the file's headers are over the limit of {LONGEST_SECONDS:g} s to read")

    async def _within(self, seconds: float, data: bytes) -> tuple[int, int] | None:
        return await asyncio.wrap_future(_thread.submit(_process.ask, data, self._max_pixels, seconds))


class _Process:
    """header_process.py. It keeps no state, so every app in a program shares one, through `_thread`."""

    def __init__(self) -> None:
        self.running: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self.running is None or self.running.poll() is not None:
            self.stop()
            self.running = subprocess.Popen(
                [sys.executable, "-P", "-m", "isthmus.server.header_process"],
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

    def ask(self, data: bytes, max_pixels: int, seconds: float) -> tuple[int, int] | None:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((data, max_pixels, seconds), process.stdin)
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
