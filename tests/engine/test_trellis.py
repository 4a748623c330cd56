"""The encoder's search, which training calls too."""

import itertools

import numpy as np
import pytest
import reference

from isthmus import _core
from isthmus.models.program import COST_BITS


def test_trellis_finds_the_cheapest_path(kernels):
    rng = np.random.default_rng(0)
    costs = np.broadcast_to(np.arange(64, dtype=np.uint16) * 300, (2, 64, 64)).copy()

    def cost(residuals, points, quantisers):
        return np.sum((residuals - points) ** 2 + (np.abs(points) + quantisers) // 2 * 300 / 2**COST_BITS, 0)

    def follow(symbols):
        state = 0
        for symbol in symbols:
            yield 2 * symbol - (state & 1) * np.sign(symbol), state & 1
            state = reference.next_state(state, symbol)

    # Eight symbols are enough to reach every state by two paths.
    paths = np.array([list(follow(symbols)) for symbols in itertools.product(range(3), repeat=8)]).T
    for _ in range(10):
        values, quantisers = rng.integers(0, 3 * 256, 8, np.int32), np.empty(8, np.uint8)
        residuals = values / 256
        _core.quantise_rows(kernels, values, np.zeros(8, np.uint8), 8, costs, 0, quantisers)
        assert cost(residuals, values, quantisers) == pytest.approx(
            cost(residuals[:, None], *paths).min(), abs=0.03
        )


def test_trellis_chooses_alike_in_every_kernel_set(kernels):
    rng = np.random.default_rng(0)
    for costs in (rng.integers(0, top, (2, 64, 64), np.uint16) for top in (1, 3000, 65535)):
        residuals, classes = rng.integers(-3000, 3000, 4000, np.int32), rng.integers(0, 64, 4000, np.uint8)
        points = {name: residuals.copy() for name in ("scalar", kernels)}
        for name, values in points.items():
            _core.quantise_rows(name, values, classes, 2000, costs, 12, np.empty(4000, np.uint8))
        np.testing.assert_array_equal(points[kernels], points["scalar"])
        assert np.abs(points[kernels] - residuals / 256).max() <= 4


@pytest.mark.parametrize(
    "change",
    [
        {0: "mmx"},
        {1: np.zeros(8, np.int16)},
        {1: np.zeros(7, np.int32)},
        {2: np.full(8, 64, np.uint8)},
        {3: 3},
    ],
)
def test_arrays_that_do_not_fit_are_refused(change):
    classes, costs = np.zeros(8, np.uint8), np.zeros((2, 64, 64), np.uint16)
    arguments = dict(enumerate(["scalar", np.zeros(8, np.int32), classes, 4, costs, 0, classes.copy()]))
    _core.quantise_rows(*arguments.values())
    with pytest.raises(ValueError, match="bad argument to the core"):
        _core.quantise_rows(*(arguments | change).values())
