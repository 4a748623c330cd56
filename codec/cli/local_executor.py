"""Runs a batch on this machine's cores. Threads suffice, since the codec releases the GIL."""

import math
import threading
from typing import Generic

from isthmus.cli.jobs import Given, Made, Work


class LocalExecutor(Generic[Given, Made]):
    """A picture that needs a share of the memory takes that share of the cores, and runs on all of them.

    So small pictures run one to a core, large ones run a few at a time, and no core is idle.
    """

    def __init__(self, operation: Work[Given, Made], *, cores: int, memory: int, files: int) -> None:
        """`files` is the size of the batch, or any number from `cores` up if it has that many."""
        self._operation = operation
        self._cores = cores
        self._memory = memory
        self._fewest_threads = max(1, cores // max(1, files))
        self._free_cores = threading.Semaphore(cores)
        self._turn = threading.Lock()

    def capacity(self) -> int:
        return self._cores + 2  # the spare ones are being read or written

    def convert(self, data: Given) -> Made:
        share = math.ceil(self._cores * self._operation.memory_needed(data) / self._memory)
        threads = min(max(share, self._fewest_threads), self._cores)
        with self._turn:  # one taker at a time, or two could each hold half of what they need
            for _ in range(threads):
                self._free_cores.acquire()
        try:
            return self._operation.convert(data, threads)
        finally:
            self._free_cores.release(threads)
