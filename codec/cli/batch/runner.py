"""Many files at once, within bounds. Files are read and written here; only the codec runs in the executor."""

import errno
import importlib
import itertools
import pkgutil
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from isthmus.cli.batch.executors import Executor, LocalExecutor, Work
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.report import Report
from isthmus.errors import IsthmusError, OptionError
from isthmus.system.machine import memory_budget, thread_count
from isthmus.system.notices import collect_notices
from isthmus.system.terminal import describe

MAX_BYTES_IN_FLIGHT = 1_000_000_000  # of input; one file that is larger runs alone
_MAX_WHOLE_BYTES = 64_000_000
_WRITERS = 16
_NO_MORE_WRITES = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)

Step = Callable[[Job], None]  # does a job and sets its status, or raises


class Abandoned(BaseException):
    """The run has ended, and nobody waits for this file."""


class Batch:
    """One command's run. Each file in flight has a thread, which mostly waits.

    The notices that a step gives become its job's warnings, and an exception becomes its failure.
    """

    def __init__(self, report: Report, *, threads: int | None, ray: str | None, strict: bool) -> None:
        self.report = report
        self.is_strict = strict
        self._threads = threads
        self._ray = ray
        self._executor: Executor
        self._finished: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._files_in_flight = self._bytes_in_flight = 0
        self._room = threading.Condition()
        self._turn_for_room = threading.Lock()
        self._turn_for_pieces = threading.Lock()
        self._writers = threading.Semaphore(_WRITERS)
        self._has_ended = False
        self._disk_error: OSError | None = None

    def run_alone(self, work: Work, job: Job, step: Step) -> None:
        """A single file, in this thread, where the codec hears Ctrl-C."""
        if self._ray:
            raise OptionError("--ray is for folders and several files")
        self._executor = self._local_executor(work, [job])
        self.report.add(self.attempt(job, step))

    @contextmanager
    def running(
        self, work: Work, files: Callable[[], Iterable[object]], summary: Callable[[], str]
    ) -> Iterator[None]:
        """Encloses the calls of `run`. `files` gives an item for each job, so that they can be counted."""
        import_codec()
        with self._connect(work, files()) as self._executor, self.report.showing(files(), summary):
            try:
                yield
            finally:
                self._end_writing()
                while not self._finished.empty():
                    self._collect()

    def run(self, jobs: Iterable[Job], step: Step) -> None:
        """Do each job that has not ended already, and report all. A disk that takes no more ends the run."""
        for job in jobs:
            while not self._finished.empty() or self._files_in_flight >= self._executor.capacity():
                self._collect()
            if job.status:
                self.report.add(self.attempt(job, lambda _: None))  # for --strict
            elif not self._disk_error:
                self._files_in_flight += 1
                threading.Thread(target=self._in_thread, args=(job, step), daemon=True).start()
            if self._disk_error:
                break
        while self._files_in_flight:
            self._collect()
        if self._disk_error:
            raise IsthmusError(f"stopped: {self._disk_error.strerror}")

    def attempt(self, job: Job, step: Step) -> Job:
        """Do the job in this thread, and leave the report to the caller."""
        started = time.perf_counter()
        try:
            with collect_notices(job.warnings):
                step(job)
            self.heed_warnings(job)
        except Exception as error:
            if isinstance(error, BrokenPipeError) and threading.current_thread() is threading.main_thread():
                raise  # the reader has what it wanted; click ends the process quietly
            if isinstance(error, OSError) and error.errno in _NO_MORE_WRITES:
                self._disk_error = error
            job.fail(describe(error, job.input))
        if job.input_bytes is not None:
            job.seconds = round(time.perf_counter() - started, 3)
        return job

    def compute(self, data: object) -> Any:
        """The result of the work that the batch is running."""
        return self._executor.compute(data)

    def takes_whole(self, size: int) -> bool:
        """Whether a file that could be coded in pieces goes to `compute`. A cluster takes no pieces."""
        return size <= (MAX_BYTES_IN_FLIGHT if self._ray else _MAX_WHOLE_BYTES)

    @contextmanager
    def in_pieces(self) -> Iterator[int]:
        """Encloses the coding of any other file, in this process and one at a time. It gives the threads."""
        with self._turn_for_pieces:
            self._check_running()
            yield thread_count(None if self._ray else self._threads)

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Encloses a step's use of this many bytes of input, and waits until there is room for them."""
        with self._turn_for_room, self._room:  # in turn, or small files could keep a large one waiting
            while self._bytes_in_flight and self._bytes_in_flight + size > MAX_BYTES_IN_FLIGHT:
                self._room.wait()
            self._bytes_in_flight += size
        try:
            yield
        finally:
            with self._room:
                self._bytes_in_flight -= size
                self._room.notify()

    @contextmanager
    def writing(self, job: Job) -> Iterator[None]:
        """Encloses every write. The run waits for those in hand before it ends, and then allows no more."""
        self.heed_warnings(job)
        with self._writers:
            self._check_running()
            yield

    def while_running(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """For a long write, so that Ctrl-C does not wait for a video."""
        for block in blocks:
            self._check_running()
            yield block

    def heed_warnings(self, job: Job) -> None:
        if self.is_strict and job.warnings:
            raise IsthmusError(f"refused by --strict: {'; '.join(job.warnings)}")

    def _connect(self, work: Work, files: Iterable[object]) -> AbstractContextManager[Executor]:
        if not self._ray:
            return nullcontext(self._local_executor(work, files))
        from isthmus.cli.batch import ray_executor

        return ray_executor.connect(self._ray, work, self._threads, quiet=self.report.is_quiet)

    def _local_executor(self, work: Work, files: Iterable[object]) -> LocalExecutor:
        cores = thread_count(self._threads)
        count = sum(1 for _ in itertools.islice(files, cores))
        return LocalExecutor(work, cores=cores, memory=memory_budget(), files=count)

    def _in_thread(self, job: Job, step: Step) -> None:
        with suppress(Abandoned):
            self._finished.put(self.attempt(job, step))

    def _collect(self) -> None:
        job = self._finished.get()
        self._files_in_flight -= 1
        self.report.add(job)

    def _check_running(self) -> None:
        if self._has_ended:
            raise Abandoned

    def _end_writing(self) -> None:
        self._has_ended = True
        for _ in range(_WRITERS):
            self._writers.acquire()
        self._writers.release(_WRITERS)


def import_codec() -> None:
    """Import now what is otherwise imported on first use.

    Two threads that enter a package at different modules can each wait for the other's import. Python ends
    that deadlock by giving one of them a module that is only half there.
    """
    from PIL import Image

    Image.init()
    for name in "isthmus.format", "isthmus.pictures", "isthmus.reversible":
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            with suppress(ImportError, IsthmusError):  # The file that needs a missing extra will say so.
                importlib.import_module(module.name)
