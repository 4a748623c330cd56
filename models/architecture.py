"""The network as a program of layers, with starting weights that make it a working wavelet codec."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from isthmus.models.heads import grid_head_for
from isthmus.models.program import (
    CELL,
    FITTED_SLOPES,
    HEAD_SLOPES,
    LEVELS,
    LOW_SLOTS,
    SOURCE_WIDTHS,
    Layer,
    Layers,
    Program,
)

# A group takes one phase of each band, so that later groups have neighbours on every side.
PHASES = ((0, 3, 1), (3, 0, 2), (1, 2, 0), (2, 1, 3))
GROUPS = [tuple(12 * band + 3 * phase for band, phase in enumerate(phases, 1)) for phases in PHASES]
# The finest level has few chroma bits, and codes them last and together.
FINE_PASSES = [*GROUPS, tuple(slot for slot in range(LOW_SLOTS, CELL) if slot % 3)]
# Elsewhere each colour runs one pass behind the one before, which then predicts it.
COARSE_PASSES = [
    tuple(slot + colour for colour in range(3) if 0 <= index - colour < 4 for slot in GROUPS[index - colour])
    for index in range(6)
]
START_TRUST = 0.85  # in the fitted slopes

# What one unit of each plane adds to red, green and blue. Squared error wants orthogonal axes. The eye wants
# a blue and a red axis of constant luminance, so that their errors do not show as light and dark.
COLOUR_AXES = {
    "psnr": np.array([[1, 1, 1], [-1, 0, 1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]]),
    "perceptual": np.array([[3**-0.5] * 3, [-0.08, -0.11, 0.99], [0.88, -0.37, -0.29]]),
}

# Starting local steps for the three colours, finest level first. The eye minds coarse errors most.
START_STEPS = {
    "psnr": [(0.85, 0.85, 0.85)] * LEVELS,
    "perceptual": [(1.3, 2.2, 1.9), (1, 2, 1.5), (0.6, 1.35, 1), (0.46, 0.8, 0.8), (0.46, 0.7, 0.7)],
}
LOW_STEPS = {"perceptual": 136, "psnr": 224}  # of the last low band, in 256ths of a step


@dataclass(frozen=True)
class Shape:
    """Widths are given finest level first, in multiples of 16, the kernels' tile."""

    widths: tuple[int, ...] = (32, 64, 64, 64, 64)
    analysis_widths: tuple[int, ...] = (32, 64, 64, 64, 64)
    filter_width: int = 16
    filter_blocks: int = 2
    analysis_blocks: int = 1
    is_lean: bool = False  # it skips smooth blocks, and its decoder's weights take about five bits


# Width is cheap at the coarse levels, which have few cells, and in the analysis, which no decoder runs.
SIZES = {
    "fast": Shape(widths=(16, 32, 48, 48, 48), filter_blocks=0),
    "lean": Shape(widths=(16, 32, 48, 48, 48), filter_blocks=0, is_lean=True),
    "large": Shape(analysis_widths=(64,) * LEVELS, analysis_blocks=2, filter_width=32),
}


class Builder:
    """Appends layers to one list, making each weight when it is first named."""

    def __init__(self, weights: dict[str, np.ndarray], rng: np.random.Generator, net: str) -> None:
        self.weights, self.rng, self.net = weights, rng, net
        self.layers: list[Layer] = []
        self.widths: dict[str, int] = {}

    def source(self, op: str, shift: int = 0) -> str:
        self.layers.append(Layer(op, op, shift=shift))
        self.widths[op] = SOURCE_WIDTHS[op]
        return op

    def kernel(self, name: str, size: int, inputs: int, outputs: int, gain: float | np.ndarray) -> str:
        name = f"{self.net}/{name}"
        if name not in self.weights:
            noise = self.rng.normal(size=(size, size, inputs, outputs)) / (size * np.sqrt(inputs))
            self.weights[name] = (gain * noise).astype(np.float32)
        return name

    def conv(
        self,
        name: str,
        width: int,
        *taps: tuple[str, int, float],
        add: str = "",
        relu: bool = False,
        bias: tuple[str, float | np.ndarray] | None = ("bias", 0.0),
    ) -> str:
        """Each tap is (input, kernel size, starting gain)."""
        kernels = tuple(
            self.kernel(f"{name}/{index}", size, self.widths[source], width, gain)
            for index, (source, size, gain) in enumerate(taps)
        )
        bias_name = f"{self.net}/{name}/{bias[0]}" if bias else ""
        if bias:
            self.weights.setdefault(bias_name, np.full(width, bias[1], np.float32))
        inputs = tuple(tap[0] for tap in taps)
        self.layers.append(Layer("conv", name, inputs, kernels, bias_name, add, relu))
        self.widths[name] = width
        return name

    def inherit(self, parent_width: int, width: int, gain: float) -> str:
        kernel = self.kernel("parent", 1, parent_width, 4 * width, gain)
        self.layers.append(Layer("upsample", "inherited", ("parent",), (kernel,)))
        self.widths["inherited"] = width
        return "inherited"

    def block(self, name: str, state: str, size: int = 3) -> tuple[str, str]:
        width = self.widths[state]
        hidden = self.conv(f"{name}/hidden", width, (state, size, 1.1), relu=True)
        return self.conv(name, width, (hidden, 1, 0.3), add=state), hidden

    def slopes(self, contrast: str) -> str:
        self.layers.append(Layer("slopes", "slopes", (contrast,)))
        self.widths["slopes"] = FITTED_SLOPES
        return "slopes"

    def product(self, name: str, first: str, second: str) -> str:
        self.layers.append(Layer("product", name, (first, second)))
        self.widths[name] = self.widths[first]
        return name

    def code(self, name: str, head: str, slots: tuple[int, ...], shift: int) -> str:
        self.layers.append(Layer("code", name, (head,), shift=shift, slots=slots))
        self.widths[name] = 2 * len(slots)
        return name

    def finish(self, op: str, change: str) -> Layers:
        return (*self.layers, Layer(op, inputs=(change,)))


def _growth(level: int) -> int:
    """Coefficients about double from level to level; this shift lets the coarse levels share weights."""
    return max(0, level - 1)


def _analysis(build: Builder, shape: Shape, level: int) -> Layers:
    shift = _growth(level)
    state = build.conv(
        "see",
        shape.analysis_widths[level],
        (build.source("contrast", shift + 2), 3, 0.8),
        (build.source("details", shift + 1), 3, 1.0),
        (build.source("tone", level + 1), 1, 0.05),
        bias=(f"bias{level}", 0.0),
    )
    for index in reversed(range(shape.analysis_blocks)):  # block0 stays last, so that a model can be deepened
        state, hidden = build.block(f"block{index}", state)
    return build.finish("adjust", build.conv("change", CELL, (state, 1, 0.002), (hidden, 1, 0.002)))


def _head(
    build: Builder, name: str, level: int, slots: tuple[int, ...], steps: tuple[float, ...], *inputs: str
) -> str:
    """Starts out with no opinion: a mean from the fitted slopes alone, one scale, and the starting steps."""
    start = [
        *(0.0 for _ in slots),
        *(-0.8 if slot % 3 else -0.25 for slot in slots),
        *(grid_head_for(steps[slot % 3]) for slot in slots),
        *[0.0] * HEAD_SLOPES,
    ]
    taps = [(source, 1, 0.01) for source in inputs]
    has_chroma = any(slot % 3 for slot in slots)
    if has_chroma:
        taps.append(("slopes", 1, 0.0))
    head = build.conv(name, len(start), *taps, bias=(f"bias{level}", np.array(start)))
    if has_chroma:
        from_slopes = build.weights[build.layers[-1].kernels[-1]][0, 0]
        from_slopes[(0, 2, 3) if level else (0, 1, 3), range(-HEAD_SLOPES, 0)] = START_TRUST
    return head


def _level(build: Builder, shape: Shape, level: int, steps: tuple[float, ...]) -> Layers:
    shift, width = _growth(level), shape.widths[level]
    contrast = build.source("contrast", shift + 2)
    state = build.conv(
        "see",
        width,
        (contrast, 3, 0.8),
        (build.source("tone", level + 1), 1, 0.05),
        (build.slopes(contrast), 1, 0.05),
        add=build.inherit(shape.widths[level + 1], width, 0.3) if level < LEVELS - 1 else "",
        bias=(f"bias{level}", 0.0),
    )
    state, _ = build.block("start", state)
    passes = COARSE_PASSES if level else FINE_PASSES
    for index, slots in enumerate(passes):
        name, size = f"pass{index}", 3 if index < len(GROUPS) else 1
        state, hidden = build.block(name, state, size)
        head = _head(build, f"{name}/head", level, slots, steps, state, hidden)
        news = build.code(f"{name}/news", head, slots, shift)
        state = build.conv(
            "state" if slots is passes[-1] else f"{name}/absorb", width, (news, size, 0.5), add=state
        )
    hidden = build.conv("refine", width, (state, 1, 1.1), relu=True)
    return build.finish("adjust", build.conv("change", CELL, (hidden, 1, 0.005), (state, 1, 0.002)))


def _post_filter(build: Builder, shape: Shape) -> Layers:
    inherited = build.inherit(shape.widths[0], shape.filter_width, 0.1)
    contrast = build.source("contrast", 0)
    # With no block, the filter would otherwise be linear.
    state = build.conv(
        "see", shape.filter_width, (contrast, 3, 1.0), add=inherited, relu=not shape.filter_blocks
    )
    for index in range(shape.filter_blocks):
        state, _ = build.block(f"block{index}", state)
    return build.finish("emit", build.conv("change", LOW_SLOTS, (state, 3, 0.005)))


def _net(widths: tuple[int, ...], level: int) -> str:
    """The two finest levels have most of the samples, and may have nets of their own; the rest share one."""
    return "fine" if level == 0 else "coarse" if widths[level] == widths[-1] else "middle"


def design(tune: str, shape: Shape = Shape(), seed: int = 0) -> tuple[Program, dict[str, np.ndarray]]:
    weights: dict[str, np.ndarray] = {}
    rng = np.random.default_rng(seed)

    def builder(net: str) -> Builder:
        return Builder(weights, rng, net)

    levels = range(LEVELS)
    program = Program(
        tuple(
            _analysis(builder(f"analysis/{_net(shape.analysis_widths, level)}"), shape, level)
            for level in levels
        ),
        tuple(
            _level(builder(_net(shape.widths, level)), shape, level, START_STEPS[tune][level])
            for level in levels
        ),
        _post_filter(builder("filter"), shape),
        skips=shape.is_lean,
    )
    return program, weights
