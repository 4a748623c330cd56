"""What the networks train on. The library codes JPEGs and says what it showed them, so inputs have one
definition."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from isthmus import _core
from isthmus.format.models import Model
from isthmus.format.signatures import identify
from isthmus.models.jpeg import cameras
from isthmus.models.jpeg.weights import GUESSES, INPUTS, NETWORKS
from isthmus.models.training.pictures import read_rgb
from isthmus.models.training.pools import Pools, Shelf

EXAMPLE = np.dtype(
    [
        ("inputs", np.int16, INPUTS),
        ("guesses", np.int16, GUESSES),
        ("answer", np.int16),
        ("network", np.int16),
    ]
)

POOL = 1 << 16  # examples a network
KEPT = 512  # at most, for one network from one file, so that the pool spans many files
USES = 4  # of an example, on average


def read_source(path: Path, model: Model) -> np.ndarray:
    """A JPEG's own bytes, or any other picture as [height, width, 3]."""
    data = path.read_bytes()
    if identify(data) != "JPEG":
        return read_rgb(path)
    _core.jpeg_examples(model.handle, data, 0)  # refuses one that cannot be modelled
    return np.frombuffer(data, np.uint8)


def as_jpeg(source: np.ndarray, rng: np.random.Generator) -> bytes:
    return source.tobytes() if source.ndim == 1 else cameras.make_jpeg(source, rng)


class Examples:
    def __init__(self, paths: Sequence[Path], model: Model, rng: np.random.Generator) -> None:
        """Only the model's taps matter."""
        self._shelf = Shelf(paths, lambda path: read_source(path, model), rng)
        self._model, self._rng = model, rng
        self._pools = Pools(NETWORKS, POOL, EXAMPLE, rng)
        self._wanted = POOL // 4

    def _add_file(self, file: bytes) -> None:
        rng = self._rng
        found = np.frombuffer(
            _core.jpeg_examples(self._model.handle, file, int(rng.integers(1 << 30))), EXAMPLE
        )
        # Every example has the same chance, so a file counts by how much it holds for each network.
        found = found[rng.random(len(found)) * np.sum(found["network"] == 0) < KEPT]
        order = np.argsort(found["network"], kind="stable")
        ends = np.cumsum(np.bincount(found["network"], minlength=NETWORKS))
        for network, chosen in enumerate(np.split(order, ends[:-1])):
            self._pools.add(network, found[chosen])

    def draw(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """[NETWORKS, count] examples, and which networks have any."""
        self._wanted += count // USES
        while self._pools.added[0] < self._wanted:
            source = self._shelf.take()
            for _ in range(1 + round(np.sqrt(source.size) / 2048)):  # large pictures count more
                self._add_file(as_jpeg(source, self._rng))
        return self._pools.draw(count)
