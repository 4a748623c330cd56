"""Many files at once, within bounds. Files are read and written here; only the codec runs in the executor."""

import errno
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from isthmus.cli.jobs import Outcome
from isthmus.errors import IsthmusError
from isthmus.system.terminal import describe

MAX_BYTES_IN_FLIGHT = 1_000_000_000  # of input; one file that is larger runs alone
_WRITERS = 16
_NO_MORE_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class Task(NamedTuple):
    run: Callable[[], Outcome]
    size: int  # of what it reads into memory
    failure: Outcome  # what to report, with the cause, if it raises


class Abandoned(BaseException):
    """The run has ended, and nobody waits for this file."""


class Gate:
    """Every write passes it. Once it has closed, the process may end at any moment."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(_WRITERS)
        self._closed = False

    @contextmanager
    def passing(self) -> Iterator[None]:
        with self._places:
            self.check()
            yield

    def check(self) -> None:
        if self._closed:
            raise Abandoned

    def close(self) -> None:
        """Wait for the writes in hand, and allow no more."""
        self._closed = True
        for _ in range(_WRITERS):
            self._places.acquire()
        self._places.release(_WRITERS)


class Batch:
    """One run over a stream of tasks. Each file in flight has a thread, which mostly waits."""

    def __init__(self, capacity: Callable[[], int], report: Callable[[Outcome], None], gate: Gate) -> None:
        self._capacity = capacity
        self._report = report
        self._gate = gate
        self._finished: queue.SimpleQueue[tuple[Outcome, int]] = queue.SimpleQueue()
        self._files_in_flight = self._bytes_in_flight = 0
        self._disk_error: OSError | None = None

    def run(self, tasks: Iterable[Task | Outcome]) -> None:
        """Report every outcome, from this thread. A disk that takes no more ends the run early."""
        try:
            for task in tasks:
                self._start(task)
                if self._disk_error:
                    break
            while self._files_in_flight:
                self._collect()
        finally:
            self._gate.close()
            while not self._finished.empty():
                self._collect()
        if self._disk_error:
            raise IsthmusError(f"stopped: {self._disk_error.strerror}")

    def _start(self, task: Task | Outcome) -> None:
        while not self._finished.empty() or (isinstance(task, Task) and self._is_full(task.size)):
            self._collect()
        if isinstance(task, Outcome):
            self._report(task)
        elif not self._disk_error:
            self._files_in_flight += 1
            self._bytes_in_flight += task.size
            threading.Thread(target=self._work, args=(task,), daemon=True).start()

    def _is_full(self, size: int) -> bool:
        return self._files_in_flight > 0 and (
            self._files_in_flight >= self._capacity() or self._bytes_in_flight + size > MAX_BYTES_IN_FLIGHT
        )

    def _collect(self) -> None:
        outcome, size = self._finished.get()
        self._files_in_flight -= 1
        self._bytes_in_flight -= size
        self._report(outcome)

    def _work(self, task: Task) -> None:
        try:
            outcome = task.run()
        except Abandoned:
            return
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _NO_MORE_WRITES:
                self._disk_error = error
            outcome = replace(task.failure, error=describe(error, task.failure.input))
        self._finished.put((outcome, task.size))
