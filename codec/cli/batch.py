"""Many files at once. Reading, skipping and writing happen here; only the codec runs in the executor."""

import errno
import queue
import stat
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from isthmus.cli.jobs import Converted, Job, Outcome
from isthmus.cli.operations import Operation
from isthmus.cli.plan import identity
from isthmus.errors import IsthmusError
from isthmus.system.atomic import write_atomically
from isthmus.system.terminal import describe, read_input

MAX_BYTES_IN_FLIGHT = 1_000_000_000  # of input; one file that is larger runs alone
_WRITERS = 16
_NO_MORE_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class Executor(Protocol):
    def capacity(self) -> int:
        """How many files in flight keep it busy. May change during a run."""

    def convert(self, data: bytes) -> Converted:
        """Called from many threads; blocks until the file is done."""


class Batch:
    """One run over a stream of jobs. Each file in flight has a thread, which mostly waits."""

    def __init__(
        self, operation: Operation, executor: Executor, report: Callable[[Outcome], None], *, force: bool
    ) -> None:
        self._operation = operation
        self._executor = executor
        self._report = report
        self._force = force
        self._finished: queue.SimpleQueue[tuple[Outcome, int]] = queue.SimpleQueue()
        self._files_in_flight = self._bytes_in_flight = 0
        self._writers = threading.Semaphore(_WRITERS)
        self._abandoned = False
        self._disk_error: OSError | None = None

    def run(self, jobs: Iterable[Job]) -> None:
        """Report every job's outcome, from this thread. A disk that takes no more ends the run early."""
        try:
            for job in jobs:
                self._start(job)
                if self._disk_error:
                    break
            while self._files_in_flight:
                self._collect()
        finally:
            self._abandon()
        if self._disk_error:
            raise IsthmusError(f"stopped: {self._disk_error.strerror}")

    def _start(self, job: Job) -> None:
        try:
            outcome = self._settle_without_work(job)
            size = 0 if outcome else Path(job.source).stat().st_size
        except OSError as error:
            outcome = Outcome.failed(job, describe(error, job.source))
        while not self._finished.empty() or (not outcome and self._is_full(size)):
            self._collect()
        if outcome:
            self._report(outcome)
        elif not self._disk_error:
            self._files_in_flight += 1
            self._bytes_in_flight += size
            threading.Thread(target=self._work, args=(job, size), daemon=True).start()

    def _is_full(self, size: int) -> bool:
        return self._files_in_flight > 0 and (
            self._files_in_flight >= self._executor.capacity()
            or self._bytes_in_flight + size > MAX_BYTES_IN_FLIGHT
        )

    def _collect(self) -> None:
        outcome, size = self._finished.get()
        self._files_in_flight -= 1
        self._bytes_in_flight -= size
        self._report(outcome)

    def _settle_without_work(self, job: Job) -> Outcome | None:
        if job.error:
            return Outcome.failed(job, job.error)
        source, target = Path(job.source), Path(job.target)
        if job.found and source.is_dir():
            return Outcome("ignored", job.source, warnings=("a link to a folder is not followed",))
        if job.found and not self._operation.accepts(source):
            return Outcome("ignored", job.source)
        if not target.exists():
            return None
        if identity(target) == identity(source):
            return Outcome.failed(job, f"its output {target} is the input itself")
        if self._force:
            return None
        # Writes are atomic, so an output that exists is whole, unless another program left it.
        existing = target.stat()
        if not stat.S_ISREG(existing.st_mode) or existing.st_size == 0:
            return Outcome.failed(job, f"{target} is in the way, and is not a finished output")
        stale = source.stat().st_mtime > existing.st_mtime
        warnings = (f"skipped, but it is newer than {target}",) if stale else ()
        return Outcome("skipped", job.source, job.target, warnings=warnings)

    def _work(self, job: Job, size: int) -> None:
        started = time.perf_counter()
        try:
            data = read_input(job.source, self._operation.check_start)
            converted = self._executor.convert(data)
            with self._writers:
                if not self._abandoned:
                    Path(job.target).parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(job.target, converted.data, overwrite=self._force)
                    outcome = Outcome.done(job, len(data), converted, time.perf_counter() - started)
                    self._finished.put((outcome, size))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _NO_MORE_WRITES:
                self._disk_error = error
            self._finished.put((Outcome.failed(job, describe(error, job.source)), size))

    def _abandon(self) -> None:
        """Wait for the writes in hand and allow no more, after which the process may end at any moment."""
        self._abandoned = True
        for _ in range(_WRITERS):
            self._writers.acquire()
        self._writers.release(_WRITERS)
        while not self._finished.empty():
            self._collect()
