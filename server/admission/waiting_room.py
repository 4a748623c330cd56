"""Where requests for stored pictures wait. A browser does not try a picture again after a 503.

Such a request has no upload, so its wait holds a connection and nothing else, and many may wait.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from isthmus.server.metrics import Metrics
from isthmus.server.problems import Busy
from isthmus.server.settings import Settings

T = TypeVar("T")

# Enough to keep the pool fed, and few enough that an upload never queues behind a whole page of pictures.
_TURNS_A_WORKER = 2


@dataclass
class _Errand(Generic[T]):
    task: asyncio.Task[T]
    waiters: int = 0


class WaitingRoom(Generic[T]):
    """First come, first served. Work is done once for all who wait for it, and dropped if they all leave."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._places = settings.image_queue
        self._turns = asyncio.Semaphore(_TURNS_A_WORKER * settings.workers)
        self._errands: dict[Hashable, _Errand[T]] = {}
        metrics.images_waiting.set_function(lambda: sum(errand.waiters for errand in self._errands.values()))

    async def wait_for(self, name: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """The result of `work`, or of the work of that name that is already in hand."""
        if name not in self._errands:
            if len(self._errands) >= self._places:
                raise Busy("too many stored pictures are waiting")
            self._errands[name] = _Errand(asyncio.create_task(self._in_turn(work)))
        errand = self._errands[name]
        errand.waiters += 1
        try:
            return await asyncio.shield(errand.task)
        finally:
            errand.waiters -= 1
            if not errand.waiters:
                self._errands.pop(name).task.cancel()

    async def _in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._turns:
            return await work()
