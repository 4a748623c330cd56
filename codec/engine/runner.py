"""Runs the core's operations on one picture, sharing the rows out among threads."""

from __future__ import annotations

import functools
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from isthmus import _core
from isthmus.engine.colour import to_pixel_factors
from isthmus.engine.kernels import kernel_set
from isthmus.engine.model import Model
from isthmus.engine.program import Layers, change_limit, step_feature
from isthmus.engine.schedule import OP_KINDS
from isthmus.engine.streams import MAX_STREAMS, stream_count


class Runner:
    """A context manager. With one thread, `profile` gathers the nanoseconds of each kind of operation."""

    def __init__(self, model: Model, step: int, threads: int, profile: Counter[str] | None = None) -> None:
        self.model, self.step, self.kernels = model, step, kernel_set()
        self.colour = to_pixel_factors(model.colour_axes, step)
        self._threads, self._profile = min(threads, MAX_STREAMS), profile
        self._pool = ThreadPoolExecutor(max(self._threads - 1, 1), "isthmus")  # starts threads only if used

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def share(self, work: Callable[[int, int], None], length: int, pieces: int) -> None:
        """Calls work(first, last) over 0..length, cutting only where one of `pieces` equal pieces ends."""
        threads = min(self._threads, pieces)
        # Cores differ in speed, so threads take spans as they come free. A cut costs a few rows of overlap.
        count = threads if threads == 1 else max(threads, min(pieces, 8 * threads, length // 48))
        spans = deque(pairwise(index * pieces // count * length // pieces for index in range(count + 1)))

        def take_spans() -> None:
            while True:
                try:
                    span = spans.popleft()
                except IndexError:
                    return
                work(*span)

        futures = [self._pool.submit(take_spans) for _ in range(threads - 1)]
        try:
            take_spans()
        finally:
            spans.clear()  # after an error or Ctrl-C, the other threads stop too
        for future in futures:
            future.result()

    def wavelet(self, planes: np.ndarray, inverse: bool) -> None:
        start = time.perf_counter_ns()
        _, height, width = planes.shape
        for columns in (not inverse, inverse):
            work = functools.partial(_core.wavelet, self.kernels, planes, columns, inverse)
            self.share(work, width if columns else height, stream_count(height // 4, width // 4, 0))
        if self._profile is not None:
            self._profile["wavelet"] += time.perf_counter_ns() - start

    def run(
        self,
        layers: Layers,
        planes: np.ndarray,
        level: int,
        parent: np.ndarray | None = None,
        coder: _core.Coder | None = None,
        pixels: np.ndarray | None = None,
    ) -> np.ndarray | None:
        """Runs a level's list, or with `pixels` the post-filter's. Returns its state."""
        _, height, width = planes.shape
        side = 4 if pixels is None else 2
        rows, cells = height // side, width // side
        step = self.step, step_feature(self.step), change_limit(self.step), self.colour
        clocks = None if self._profile is None else np.zeros(len(OP_KINDS), np.int64)
        whole = {} if parent is None else {"parent": parent}
        spare: list[np.ndarray] = []  # fresh memory costs a page fault for every 4 kB
        for stage in self.model.stages(layers):
            for name, stride in stage.kept.items():
                fit = next((index for index, old in enumerate(spare) if old.shape[2] == stride), None)
                whole[name] = np.empty((rows, cells + 2, stride), np.int16) if fit is None else spare.pop(fit)
            tensors = tuple(whole[tensor] if isinstance(tensor, str) else tensor for tensor in stage.tensors)
            arguments = stage.ops, tensors, planes, side, step, pixels, coder, clocks
            work = functools.partial(_core.run_stage, self.kernels, *arguments)
            self.share(work, rows, stream_count(height // 4, width // 4, level))
            spare += [whole.pop(name) for name in whole.keys() - stage.needed - {"parent"}]
        if self._profile is not None and clocks is not None:
            self._profile.update(dict(zip(OP_KINDS, clocks.tolist(), strict=True)))
        return whole.get("state")
