"""Every kernel set against the specification's arithmetic, on ordinary and extreme input."""

import itertools

import numpy as np
import pytest

from isthmus import _core
from isthmus.engine.program import COST_BITS, MAX_STEP, Layer
from isthmus.engine.schedule import Scheduler

KINDS = ["ordinary", "any", "ends", "lowest"]


def draw(rng, kind, shape, dtype):
    limits = np.iinfo(dtype)
    if kind == "ordinary":
        return rng.integers(-2000, 2000, shape, dtype)
    if kind == "any":
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return rng.choice(np.array([limits.min, limits.max, -1][: 3 if kind == "ends" else 1], dtype), shape)


def run_layer(kernels, layer, weights, whole, planes):
    (stage,) = Scheduler(weights).stages((layer,))
    _, height, width = planes.shape
    whole = {name: np.pad(x, ((0, 0), (1, 1), (0, 0))) for name, x in whole.items()}
    whole["state"] = np.empty((height // 4, width // 4 + 2, stage.kept["state"]), np.int16)
    tensors = tuple(whole.get(tensor, tensor) for tensor in stage.tensors)
    _core.run_stage(kernels, stage.ops, tensors, planes, 4, (1000, 0, 0), None, None, None, 0, height // 4)
    return whole["state"][:, 1:-1]


@pytest.mark.parametrize("kind", KINDS)
def test_convolution_is_exact_overflow_included(kernels, reference, kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for cells, outputs in itertools.product((1, 2, 3, 5, 6, 7, 12, 17), (16, 48)):
        whole = {
            name: draw(rng, kind, (3, cells, n), np.int16)
            for name, n in (("a", 6), ("b", 32), ("c", outputs))
        }
        weights = {
            "wide": draw(rng, kind, (3, 3, 6, outputs), np.int16),
            "point": draw(rng, kind, (1, 1, 32, outputs), np.int16),
            "bias": draw(rng, kind, outputs, np.int32),
        }
        add, relu = ("c" if rng.random() < 0.5 else ""), bool(rng.random() < 0.5)
        layer = Layer("conv", "state", ("a", "b"), ("wide", "point"), "bias", add, relu)
        expected = reference.convolve(
            [whole["a"], whole["b"]], [weights["wide"], weights["point"]], weights["bias"]
        )
        expected = np.clip(expected + whole.get(add, 0), 0 if relu else -32768, 32767)
        found = run_layer(kernels, layer, weights, whole, np.zeros((1, 12, 4 * cells), np.int32))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("op", ["contrast", "tone"])
def test_sample_features_are_exact(kernels, reference, tensors, op, kind):
    planes = draw(np.random.default_rng(0), kind, (3, 12, 76), np.int32)
    layers = [{"op": op, "output": "state", "shift": 2}]
    expected = reference.Decoder(tensors, 1000).run(layers, planes.astype(np.int64), 4, None, None)
    found = run_layer(kernels, Layer(op, "state", shift=2), {}, {}, planes)
    channels = 3 if op == "tone" else 12  # the step's feature is passed in, not computed
    np.testing.assert_array_equal(found[..., :channels], expected[..., :channels])


def transform(kernels, planes, inverse):
    for columns in (not inverse, inverse):
        _core.wavelet(kernels, planes, columns, inverse, 0, planes.shape[2 if columns else 1])
    return planes


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 2, 2), (3, 4, 4), (3, 12, 76), (1, 38, 6)])
def test_wavelet_is_exact(kernels, reference, shape, kind):
    planes = draw(np.random.default_rng(0), kind, shape, np.int32)
    np.testing.assert_array_equal(transform(kernels, planes.copy(), True), reference.inverse_wavelet(planes))
    np.testing.assert_array_equal(
        transform(kernels, planes.copy(), False), transform("scalar", planes, False)
    )


def test_wavelet_inverts_to_within_rounding(kernels):
    planes = np.random.default_rng(0).integers(-20000, 20000, (3, 20, 44), np.int32)
    assert np.abs(transform(kernels, transform(kernels, planes.copy(), False), True) - planes).max() <= 8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [1, 3])
def test_conversion_to_pixels_is_exact(kernels, reference, channels, kind):
    planes = draw(np.random.default_rng(0), kind, (channels, 4, 77), np.int32)
    for step, level in itertools.product((0, 255, 1301, MAX_STEP), (0, 5)):
        pixels = np.empty((4, 77, channels), np.uint8)
        _core.to_pixels(kernels, planes, pixels, step, level)
        np.testing.assert_array_equal(pixels, reference.to_pixels(planes, step, level))


@pytest.mark.parametrize("step", [0, 255, 700, 1500, 1900])
def test_colour_transform_loses_nothing(kernels, step):
    pixels = np.random.default_rng(0).choice(np.array([0, 1, 77, 128, 254, 255], np.uint8), (40, 40, 3))
    planes, back = np.empty((3, 40, 40), np.int32), np.empty_like(pixels)
    _core.to_planes(pixels, planes, step, 0, 40)
    _core.to_pixels(kernels, planes, back, step, 0)
    np.testing.assert_array_equal(back, pixels)


def test_trellis_finds_the_cheapest_path(reference):
    rng = np.random.default_rng(0)
    costs = np.broadcast_to(np.arange(64, dtype=np.uint16) * 300, (2, 64, 64)).copy()

    def cost(residuals, points, quantisers):
        return np.sum((residuals - points) ** 2 + (np.abs(points) + quantisers) // 2 * 300 / 2**COST_BITS)

    def follow(symbols):
        state = 0
        for symbol in symbols:
            yield 2 * symbol - (state & 1) * np.sign(symbol), state & 1
            state = reference.NEXT_STATE[state][symbol & 1]

    paths = [np.array(list(follow(symbols))).T for symbols in itertools.product(range(4), repeat=5)]
    for _ in range(10):
        values, quantisers = rng.integers(0, 4 * 256, 5, np.int32), np.empty(5, np.uint8)
        residuals = values / 256
        _core.quantise_rows(values, np.zeros(5, np.uint8), 5, costs, 0, quantisers)
        assert cost(residuals, values, quantisers) == pytest.approx(
            min(cost(residuals, *p) for p in paths), abs=0.01
        )


def test_core_refuses_buffers_that_do_not_fit():
    planes = np.zeros((3, 4, 4), np.int32)
    weights = {"k": np.zeros((1, 1, 32, 16), np.int16), "b": np.zeros(16, np.int32)}
    layer = Layer("conv", "state", ("a",), ("k",), "b")
    for misuse in (
        lambda: _core.wavelet("scalar", planes, True, True, 0, 5),
        lambda: _core.wavelet("scalar", planes.astype(np.int16), True, True, 0, 4),
        lambda: _core.wavelet("mmx", planes, True, True, 0, 4),
        lambda: _core.to_pixels("scalar", planes, np.zeros((5, 4, 3), np.uint8), 0, 0),
        lambda: _core.to_planes(np.zeros((4, 4, 3), np.uint8), planes, MAX_STEP + 1, 0, 4),
        lambda: run_layer("scalar", layer, weights, {"a": np.zeros((1, 1, 30), np.int16)}, planes),
        lambda: run_layer("scalar", layer, weights, {"a": np.zeros((1, 2, 32), np.int16)}, planes),
    ):
        with pytest.raises(ValueError, match="bad argument to the core"):
            misuse()
