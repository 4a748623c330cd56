"""The threads that code pictures, behind a bounded queue and a budget of memory.

All bookkeeping happens on the event loop, so it needs no locks.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypedDict, TypeVar

from isthmus.server.metrics import Metrics
from isthmus.server.problems import Busy
from isthmus.server.settings import Settings
from isthmus.system.notices import collect_notices

T = TypeVar("T")

_READERS = 8


class Cost(NamedTuple):
    pixels: int
    memory: int  # in bytes


_NOTHING = Cost(0, 0)


class Allowance(TypedDict):
    """What a job may use, as the library's keywords. The library holds the job to it."""

    threads: int
    max_memory: int


@dataclass(frozen=True)
class Outcome(Generic[T]):
    value: T
    notices: list[str]
    queue_seconds: float
    codec_seconds: float


@dataclass(eq=False)
class _Job:
    cost: Cost
    has_waited: bool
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
        metrics.pixels_in_flight.set_function(lambda: self._in_flight().pixels)
        metrics.memory_in_flight.set_function(lambda: self._in_flight().memory)

    def refuse_if_full(self, cost: Cost = _NOTHING) -> None:
        starts_at_once = not self._waiting and self._has_room(cost)
        places_taken = sum(not job.has_waited for job in self._waiting)
        if not starts_at_once and places_taken >= self._settings.queue:
            raise Busy("the queue is full")

    async def inspect(self, work: Callable[[], T]) -> T:
        """Run brief work that touches no pixels: off the event loop, yet not behind the queue."""
        return await asyncio.wrap_future(self._readers.submit(work))

    async def run(self, cost: Cost, work: Callable[[Allowance], T], has_waited: bool = False) -> Outcome[T]:
        """Call `work` when its turn comes. Cancelling a caller that still waits drops the work.

        Work that `has_waited`, in the waiting room or for an earlier step, is never refused. A cost over the
        whole budget is cut to it: the library then uses fewer threads, or raises LimitError.
        """
        cost = Cost(cost.pixels, min(cost.memory, self._settings.max_memory))
        if not has_waited:
            self.refuse_if_full(cost)
        job = _Job(cost, has_waited, asyncio.Event())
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

    def _submit(self, job: _Job, work: Callable[[Allowance], T]) -> asyncio.Future[tuple[T, list[str]]]:
        loop = asyncio.get_running_loop()
        allowance = Allowance(threads=self._threads_for(job), max_memory=job.cost.memory)
        future = self._coders.submit(_with_notices, lambda: work(allowance))
        # A thread cannot be stopped, so its place is freed when it ends, not when its caller leaves.
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(self._release, job))
        return asyncio.wrap_future(future)

    def _threads_for(self, job: _Job) -> int:
        """One each under load; more when cores would idle, for lack of work or of memory."""
        workers = self._settings.workers
        even_share = workers // (len(self._running) + len(self._waiting))
        budget_share = round(workers * job.cost.memory / self._settings.max_memory)
        return max(1, even_share, budget_share)

    def _in_flight(self) -> Cost:
        costs = [job.cost for job in self._running]
        return Cost(sum(cost.pixels for cost in costs), sum(cost.memory for cost in costs))

    def _has_room(self, cost: Cost) -> bool:
        settings, used = self._settings, self._in_flight()
        return (
            len(self._running) < settings.workers
            and used.memory + cost.memory <= settings.max_memory
            and (settings.pixels_in_flight is None or used.pixels + cost.pixels <= settings.pixels_in_flight)
        )

    def _release(self, job: _Job) -> None:
        if job.started.is_set():
            self._running.remove(job)
        else:
            self._waiting.remove(job)
        self._advance()

    def _advance(self) -> None:
        while self._waiting and self._has_room(self._waiting[0].cost):
            job = self._waiting.popleft()
            self._running.add(job)
            job.started.set()


def _with_notices(work: Callable[[], T]) -> tuple[T, list[str]]:
    with collect_notices() as notices:
        return work(), notices
