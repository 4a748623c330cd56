"""Where a batch computes: on this machine's cores, or on a Ray cluster."""

import math
import threading
from typing import Any, Protocol


class Work(Protocol):
    """What is done to each file's bytes. It touches no file, so that it can run on another machine."""

    def run(self, data: Any, threads: int) -> Any: ...

    def memory_needed(self, data: Any) -> int: ...


class Executor(Protocol):
    def capacity(self) -> int:
        """How many files in flight keep it busy. May change during a run."""

    def compute(self, data: Any) -> Any:
        """Called from many threads. It blocks until the work is done, and passes on the work's notices."""


class LocalExecutor:
    """A picture that needs a share of the memory takes that share of the cores, and runs on all of them.

    So small pictures run one to a core, large ones run a few at a time, and no core is idle. Threads
    suffice, since the codec releases the GIL.
    """

    def __init__(self, work: Work, *, cores: int, memory: int, files: int) -> None:
        """`files` is the size of the batch, or any number from `cores` up if it has that many."""
        self._work = work
        self._cores = cores
        self._memory = memory
        self._fewest_threads = max(1, cores // max(1, files))
        self._free_cores = threading.Semaphore(cores)
        self._turn = threading.Lock()

    def capacity(self) -> int:
        return self._cores + 2  # the spare ones are being read or written

    def compute(self, data: Any) -> Any:
        threads = self._threads_for(data)
        with self._turn:  # one taker at a time, or two could each hold half of what they need
            for _ in range(threads):
                self._free_cores.acquire()
        try:
            return self._work.run(data, threads)
        finally:
            self._free_cores.release(threads)

    def _threads_for(self, data: Any) -> int:
        if self._fewest_threads == self._cores:
            return self._cores
        share = math.ceil(self._cores * self._work.memory_needed(data) / self._memory)
        return min(max(share, self._fewest_threads), self._cores)
