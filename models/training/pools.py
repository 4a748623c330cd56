"""Pictures and examples that wait to be drawn at random, in bounded memory."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from isthmus.errors import IsthmusError, OptionError
from isthmus.system.terminal import say

HELD_BYTES = 1 << 30  # of pictures; the rest are read when they are drawn


class Shelf:
    def __init__(
        self, paths: Sequence[Path], read: Callable[[Path], np.ndarray], rng: np.random.Generator
    ) -> None:
        self._paths, self._read, self._rng = list(paths), read, rng
        self._held: dict[Path, np.ndarray] = {}

    def take(self) -> np.ndarray:
        while self._paths:
            path = self._paths[self._rng.integers(len(self._paths))]
            if path in self._held:
                return self._held[path]
            try:
                picture = self._read(path)
            except (IsthmusError, OSError):
                say(f"{path}: skipped: it has changed or gone since training began")
                self._paths.remove(path)
                continue
            if sum(held.nbytes for held in self._held.values()) < HELD_BYTES:
                self._held[path] = picture
            return picture
        raise OptionError("none of the training pictures can be read any more")


class Pools:
    """One for each network, in which new examples take the place of the oldest."""

    def __init__(self, networks: int, size: int, example: np.dtype, rng: np.random.Generator) -> None:
        self._pools, self._size, self._rng = np.zeros((networks, size), example), size, rng
        self.added = np.zeros(networks, np.int64)

    def add(self, network: int, examples: np.ndarray) -> None:
        self._pools[network, (self.added[network] + np.arange(len(examples))) % self._size] = examples
        self.added[network] += len(examples)

    def draw(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """[networks, count] examples, and which networks have any."""
        networks = len(self.added)
        places = self._rng.integers(self.added.clip(1, self._size)[:, None], size=(networks, count))
        return self._pools.ravel().take(places + self._size * np.arange(networks)[:, None]), self.added > 0
