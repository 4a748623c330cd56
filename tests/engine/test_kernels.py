"""Every kernel set against the specification's arithmetic, on ordinary and extreme input."""

import itertools

import numpy as np
import pytest

from isthmus import _core
from isthmus.engine import colour, packing
from isthmus.engine.program import COST_BITS, MAX_STEP, Layer
from isthmus.engine.schedule import Scheduler
from isthmus.models.architecture import COLOUR_AXES

AXES = [np.rint(axes * 2**colour.AXIS_BITS).astype(np.int32) for axes in COLOUR_AXES.values()]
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
    _core.run_stage(
        kernels, stage.ops, tensors, planes, 4, (1000, 0, 0, AXES[0]), None, None, None, 0, height // 4
    )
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
@pytest.mark.parametrize("largest", [2**14 - 1, 2**14, 2**15 - 1])
def test_convolving_two_cells_at_once_is_exact(kernels, reference, largest, kind):
    """Inputs from 2^14 up would overflow its sums, and must send just their block the direct way."""
    rng = np.random.default_rng(KINDS.index(kind))
    for cells, (a, b, c) in itertools.product((12, 25, 47), ((6, 4, 36), (32, 18, 2), (12, 16, 16))):
        whole = {
            n: draw(rng, kind, (3, cells, width), np.int16)
            for n, width in zip("abcd", (a, b, c, 32), strict=True)
        }
        for x in whole.values():
            x.clip(-largest, largest, out=x)
            x[:, 14:] = x[:, 14:].clip(1 - 2**14, 2**14 - 1)
        weights = {
            "a": draw(rng, kind, (3, 3, a, 32), np.int16) // 4 * 2,
            "b": draw(rng, kind, (1, 1, b, 32), np.int16),
            "c": draw(rng, kind, (3, 3, c, 32), np.int16) // 4 * 2,
        }
        assert packing.paired(list(weights.values())) is not None
        bias = draw(rng, kind, 32, np.int32)
        expected = reference.convolve([whole[name] for name in weights], weights.values(), bias)
        layer = Layer("conv", "state", tuple(weights), tuple(weights), "bias", "d", True)
        found = run_layer(
            kernels, layer, weights | {"bias": bias}, whole, np.zeros((1, 12, 4 * cells), np.int32)
        )
        np.testing.assert_array_equal(found, np.clip(expected + whole["d"], 0, 32767))


@pytest.mark.parametrize("taps", [(1, 0, 0), (32766, 32766, 4), (-32768, 32766, -32768)])
def test_taps_whose_half_sums_are_not_int16_are_not_paired(taps):
    assert packing.paired([np.broadcast_to(np.array(taps, np.int16)[:, None, None], (3, 3, 2, 16))]) is None


@pytest.mark.parametrize("kind", KINDS)
def test_slopes_are_exact(kernels, reference, kind):
    rng = np.random.default_rng(0)
    for cells, shift in itertools.product((1, 2, 19, 70), (0, 7)):
        contrast = draw(rng, kind, (4, cells, 12), np.int16) >> shift
        planes = np.zeros((3, 16, 4 * cells), np.int32)
        found = run_layer(kernels, Layer("slopes", "state", ("a",)), {}, {"a": contrast}, planes)
        np.testing.assert_array_equal(found, reference.slopes(contrast))


def test_slopes_recover_the_proportions_of_the_colours(kernels):
    luma, own = np.random.default_rng(0).integers(-2000, 2000, (2, 3, 3, 4))
    contrast = np.stack([luma, luma // 2 + own // 4, -luma // 4], -1).reshape(3, 3, 12).astype(np.int16)
    planes = np.zeros((3, 12, 12), np.int32)
    found = run_layer(kernels, Layer("slopes", "state", ("a",)), {}, {"a": contrast}, planes)[1, 1] / 512
    assert found[0] == pytest.approx(0.5, abs=0.15) and found[1:] == pytest.approx(
        [-0.25, -0.25, 0], abs=0.02
    )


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
    for axes, step, level in itertools.product(AXES, (0, 255, 1301, MAX_STEP), (0, 5)):
        pixels = np.empty((4, 77, channels), np.uint8)
        _core.to_pixels(kernels, planes, pixels, colour.to_pixel_factors(axes, step), step, level)
        np.testing.assert_array_equal(pixels, reference.to_pixels(planes, axes, step, level))


@pytest.mark.parametrize("step", [0, 255, 700, 1500, 1900])
@pytest.mark.parametrize("axes", AXES)
def test_colour_transform_loses_nothing(kernels, axes, step):
    pixels = np.random.default_rng(0).choice(np.array([0, 1, 77, 128, 254, 255], np.uint8), (40, 40, 3))
    planes, back = np.empty((3, 40, 40), np.int32), np.empty_like(pixels)
    _core.to_planes(kernels, pixels, planes, colour.to_sample_factors(axes, step), 0, 40)
    _core.to_pixels(kernels, planes, back, colour.to_pixel_factors(axes, step), step, 0)
    np.testing.assert_array_equal(back, pixels)


def test_trellis_finds_the_cheapest_path(kernels, reference):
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


def test_core_refuses_buffers_that_do_not_fit():
    planes = np.zeros((3, 4, 4), np.int32)
    weights = {"k": np.zeros((1, 1, 32, 16), np.int16), "b": np.zeros(16, np.int32)}
    layer = Layer("conv", "state", ("a",), ("k",), "b")
    for misuse in (
        lambda: _core.wavelet("scalar", planes, True, True, 0, 5),
        lambda: _core.wavelet("scalar", planes.astype(np.int16), True, True, 0, 4),
        lambda: _core.wavelet("mmx", planes, True, True, 0, 4),
        lambda: _core.to_pixels("scalar", planes, np.zeros((5, 4, 3), np.uint8), AXES[0], 0, 0),
        lambda: _core.to_planes("scalar", np.zeros((4, 4, 3), np.uint8), planes, AXES[0][:2], 0, 4),
        lambda: run_layer("scalar", layer, weights, {"a": np.zeros((1, 1, 30), np.int16)}, planes),
        lambda: run_layer("scalar", layer, weights, {"a": np.zeros((1, 2, 32), np.int16)}, planes),
    ):
        with pytest.raises(ValueError, match="bad argument to the core"):
            misuse()
