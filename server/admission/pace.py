"""How long one upload or download may keep the service waiting."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SLOWEST_RATE = 10_000  # bytes a second; without a floor, a trickle would hold its memory for ever
LAG_SECONDS = 1


class Pace:
    """Waiting uses up the client's time, and bytes earn it back. A burst never earns more than `patience`."""

    def __init__(self, patience: float) -> None:
        self._patience = self._left = patience
        self._wait: asyncio.Timeout | None = None
        self._stride_start, self._stride = time.monotonic(), 0

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Around each wait for the client. Raises TimeoutError once its time is used up."""
        start = time.monotonic()
        try:
            async with asyncio.timeout(self._left) as self._wait:
                yield
        finally:
            self._wait = None
            self._left = min(self._patience, self._left - (time.monotonic() - start))
        if not self._patience:
            raise TimeoutError

    def moved(self, size: int, held: int) -> None:
        self._left = min(self._patience, self._left + size / SLOWEST_RATE)
        self._stride += size
        if self._stride >= LAG_SECONDS * max(SLOWEST_RATE, held / 100):
            self.start_stride()

    def start_stride(self) -> None:
        self._stride_start, self._stride = time.monotonic(), 0

    def lags(self) -> bool:
        """Whether the client is moving less each second than SLOWEST_RATE, or than 1% of what it holds."""
        return self._wait is not None and time.monotonic() - self._stride_start >= LAG_SECONDS

    def shorten(self, patience: float) -> None:
        """With 0, the present wait fails even if its bytes have just arrived."""
        self._patience = min(self._patience, patience)
        self._left = min(self._left, patience)
        if self._wait and not self._wait.expired():
            latest = asyncio.get_running_loop().time() + patience
            self._wait.reschedule(min(latest, self._wait.when() or latest))
