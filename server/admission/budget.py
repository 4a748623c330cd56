"""The bytes of uploads and replies that are in memory, over all requests."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Protocol

from isthmus.server.admission.pace import Pace


class Holder(Protocol):
    pace: Pace

    @property
    def holds(self) -> Hashable:
        """Names the bytes. Requests that send the very same ones are charged for them once."""


@dataclass
class _Holding:
    size: int
    holders: set[Holder] = field(default_factory=set)


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit, self.total = limit, 0
        self._holdings: dict[Hashable, _Holding] = {}
        self._names: dict[Holder, Hashable] = {}

    def hold(self, holder: Holder, size: int) -> None:
        """Set what `holder` holds."""
        self._release(holder)
        if size:
            name = self._names[holder] = holder.holds
            if name not in self._holdings:
                self._holdings[name] = _Holding(size)
                self.total += size
            self._holdings[name].holders.add(holder)

    def make_room(self, holder: Holder, size: int) -> bool:
        """Whether `holder` may hold `size`. Laggards are dropped, largest first, if that is enough."""
        own = self._holdings.get(holder.holds)
        if own and own.size >= size:
            return True
        excess = self.total - (own.size if own else 0) + size - self.limit
        if excess <= 0:
            return True
        stalled = [
            holding
            for holding in self._holdings.values()
            if holding is not own and all(other.pace.lags() for other in holding.holders)
        ]
        if sum(holding.size for holding in stalled) < excess:
            return False
        for holding in sorted(stalled, key=lambda holding: holding.size, reverse=True):
            if excess > 0:
                excess -= holding.size
                for laggard in list(holding.holders):
                    self._release(laggard)
                    laggard.pace.shorten(0)
        return True

    def _release(self, holder: Holder) -> None:
        if holder in self._names:
            name = self._names.pop(holder)
            holding = self._holdings[name]
            holding.holders.remove(holder)
            if not holding.holders:
                self.total -= holding.size
                del self._holdings[name]
