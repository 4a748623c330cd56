"""The threads that code pictures, behind a bounded queue and a budget on pixels in flight.

All bookkeeping happens on the event loop, so it needs no locks.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from isthmus.server.metrics import Metrics
from isthmus.server.problems import Busy
from isthmus.server.settings import Settings
from isthmus.system.notices import collect_notices

T = TypeVar("T")

_PADDED_SIDE = 64  # a thinner picture is padded while it is coded, and is charged for it
_READERS = 8


@dataclass(frozen=True)
class Outcome(Generic[T]):
    value: T
    notices: list[str]
    queue_seconds: float
    codec_seconds: float


@dataclass(eq=False)
class _Job:
    pixels: int
    started: asyncio.Event


class Pool:
    """First come, first served: small pictures never overtake a large one, so none starves."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._queue_wait = metrics.queue_wait
        self._waiting: deque[_Job] = deque()
        self._running: set[_Job] = set()
        self._coders = ThreadPoolExecutor(settings.workers, "isthmus-codec")
        self._readers = ThreadPoolExecutor(_READERS, "isthmus-reader")
        metrics.workers.set(settings.workers)
        metrics.running.set_function(lambda: len(self._running))
        metrics.queued.set_function(lambda: len(self._waiting))
        metrics.pixels_in_flight.set_function(self._pixels_in_flight)

    def refuse_if_full(self, pixels: int = 0) -> None:
        starts_at_once = not self._waiting and self._has_room(pixels)
        if not starts_at_once and len(self._waiting) >= self._settings.queue:
            raise Busy("the queue is full")

    async def inspect(self, work: Callable[[], T]) -> T:
        """Run brief work that touches no pixels: off the event loop, yet not behind the queue."""
        return await asyncio.wrap_future(self._readers.submit(work))

    async def run(self, width: int, height: int, work: Callable[[int], T]) -> Outcome[T]:
        """Call work(threads) when its turn comes. Cancelling a caller that still waits drops the work."""
        pixels = min(max(width, _PADDED_SIDE) * max(height, _PADDED_SIDE), self._settings.pixels_in_flight)
        self.refuse_if_full(pixels)
        job = _Job(pixels, asyncio.Event())
        queued = time.perf_counter()
        self._waiting.append(job)
        self._advance()
        try:
            await job.started.wait()
        except asyncio.CancelledError:
            self._release(job)
            raise
        started = time.perf_counter()
        self._queue_wait.observe(started - queued)
        value, notices = await self._submit(job, work)
        return Outcome(value, notices, started - queued, time.perf_counter() - started)

    def close(self) -> None:
        self._coders.shutdown()
        self._readers.shutdown()

    def _submit(self, job: _Job, work: Callable[[int], T]) -> asyncio.Future[tuple[T, list[str]]]:
        loop = asyncio.get_running_loop()
        threads = self._threads_for(job)
        future = self._coders.submit(_with_notices, lambda: work(threads))
        # A thread cannot be stopped, so its place is freed when it ends, not when its caller leaves.
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(self._release, job))
        return asyncio.wrap_future(future)

    def _threads_for(self, job: _Job) -> int:
        """One each under load; more when cores would idle, for lack of work or of pixel budget."""
        workers = self._settings.workers
        even_share = workers // (len(self._running) + len(self._waiting))
        budget_share = round(workers * job.pixels / self._settings.pixels_in_flight)
        return max(1, even_share, budget_share)

    def _pixels_in_flight(self) -> int:
        return sum(job.pixels for job in self._running)

    def _has_room(self, pixels: int) -> bool:
        return (
            len(self._running) < self._settings.workers
            and self._pixels_in_flight() + pixels <= self._settings.pixels_in_flight
        )

    def _release(self, job: _Job) -> None:
        if job.started.is_set():
            self._running.remove(job)
        else:
            self._waiting.remove(job)
        self._advance()

    def _advance(self) -> None:
        while self._waiting and self._has_room(self._waiting[0].pixels):
            job = self._waiting.popleft()
            self._running.add(job)
            job.started.set()


def _with_notices(work: Callable[[], T]) -> tuple[T, list[str]]:
    with collect_notices() as notices:
        return work(), notices
