"""The network as a program of layers, with starting weights that make it a working wavelet codec."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from isthmus.engine.program import CELL, LEVELS, LOW_SLOTS, SOURCE_WIDTHS, Layer, Layers, Program
from isthmus.models.heads import grid_head_for

# Each luma pass takes one phase of each band, so that later passes have neighbours on every side.
LUMA_PHASES = ((0, 3, 1), (3, 0, 2), (1, 2, 0), (2, 1, 3))
LUMA_PASSES = [tuple(12 * band + 3 * phase for band, phase in enumerate(phases, 1)) for phases in LUMA_PHASES]
CHROMA_PASS = tuple(slot for slot in range(LOW_SLOTS, CELL) if slot % 3)

# Starting local steps for the three colours, finest level first. The eye minds coarse errors most.
START_STEPS = {
    "psnr": [(0.85, 0.85, 0.85)] * LEVELS,
    "perceptual": [(1.4, 1.25, 1.1), (1, 1.1, 0.85), (0.62, 0.66, 0.5), (0.5, 0.45, 0.36), (0.45, 0.4, 0.33)],
}


@dataclass(frozen=True)
class Shape:
    """Widths are multiples of 16, the kernels' tile."""

    fine: int = 32
    coarse: int = 64
    filter_width: int = 16
    filter_blocks: int = 2
    analysis_blocks: int = 1
    refine_blocks: int = 0


class _Builder:
    """Appends layers to one list, making each weight when it is first named."""

    def __init__(self, weights: dict[str, np.ndarray], rng: np.random.Generator, net: str) -> None:
        self.weights, self.rng, self.net = weights, rng, net
        self.layers: list[Layer] = []
        self.widths: dict[str, int] = {}

    def source(self, op: str, shift: int) -> str:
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
        bias: tuple[str, float | np.ndarray] = ("bias", 0.0),
    ) -> str:
        """Each tap is (input, kernel size, starting gain)."""
        kernels = tuple(
            self.kernel(f"{name}/{index}", size, self.widths[source], width, gain)
            for index, (source, size, gain) in enumerate(taps)
        )
        bias_name = f"{self.net}/{name}/{bias[0]}"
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

    def code(self, name: str, head: str, slots: tuple[int, ...], shift: int) -> str:
        self.layers.append(Layer("code", name, (head,), shift=shift, slots=slots))
        self.widths[name] = 2 * len(slots)
        return name

    def finish(self, op: str, change: str) -> Layers:
        return (*self.layers, Layer(op, inputs=(change,)))


def _growth(level: int) -> int:
    """Coefficients about double from level to level; this shift lets the coarse levels share weights."""
    return max(0, level - 1)


def _analysis(build: _Builder, shape: Shape, level: int) -> Layers:
    shift = _growth(level)
    state = build.conv(
        "see",
        shape.coarse if level else shape.fine,
        (build.source("contrast", shift + 2), 3, 0.8),
        (build.source("details", shift + 1), 3, 1.0),
        (build.source("tone", level + 1), 1, 0.05),
        bias=(f"bias{level}", 0.0),
    )
    for index in range(shape.analysis_blocks):
        state, hidden = build.block(f"block{index}", state)
    return build.finish("adjust", build.conv("change", CELL, (state, 1, 0.002), (hidden, 1, 0.002)))


def _level(build: _Builder, shape: Shape, level: int, steps: tuple[float, ...]) -> Layers:
    shift, width, own_bias = _growth(level), shape.coarse if level else shape.fine, f"bias{level}"
    state = build.conv(
        "see",
        width,
        (build.source("contrast", shift + 2), 3, 0.8),
        (build.source("tone", level + 1), 1, 0.05),
        add=build.inherit(shape.coarse, width, 0.3) if level < LEVELS - 1 else "",
        bias=(own_bias, 0.0),
    )
    state, _ = build.block("start", state)
    for index, slots in enumerate([*LUMA_PASSES, CHROMA_PASS]):
        name, size = f"pass{index}", 1 if slots is CHROMA_PASS else 3
        state, hidden = build.block(name, state, size)
        start = [
            [0.0] * len(slots),
            [-0.8 if slots is CHROMA_PASS else -0.25] * len(slots),
            [grid_head_for(steps[slot % 3]) for slot in slots],
        ]
        taps = (state, 1, 0.01), (hidden, 1, 0.01)
        head = build.conv(f"{name}/head", 3 * len(slots), *taps, bias=(own_bias, np.ravel(start)))
        news = build.code(f"{name}/news", head, slots, shift)
        last = slots is CHROMA_PASS and not shape.refine_blocks
        state = build.conv("state" if last else f"{name}/absorb", width, (news, size, 0.5), add=state)
    for index in range(shape.refine_blocks):
        state, _ = build.block("state" if index == shape.refine_blocks - 1 else f"refine{index}", state)
    hidden = build.conv("refine", width, (state, 1, 1.1), relu=True)
    return build.finish("adjust", build.conv("change", CELL, (hidden, 1, 0.005), (state, 1, 0.002)))


def _post_filter(build: _Builder, shape: Shape) -> Layers:
    inherited = build.inherit(shape.fine, shape.filter_width, 0.1)
    state = build.conv("see", shape.filter_width, (build.source("contrast", 0), 3, 1.0), add=inherited)
    for index in range(shape.filter_blocks):
        state, _ = build.block(f"block{index}", state)
    return build.finish("emit", build.conv("change", LOW_SLOTS, (state, 3, 0.005)))


def design(tune: str, shape: Shape = Shape(), seed: int = 0) -> tuple[Program, dict[str, np.ndarray]]:
    """The finest level has most of the samples, so narrow nets of its own; the rest share wide ones."""
    weights: dict[str, np.ndarray] = {}
    rng = np.random.default_rng(seed)

    def builder(net: str) -> _Builder:
        return _Builder(weights, rng, net)

    nets = ["fine"] + ["coarse"] * (LEVELS - 1)
    program = Program(
        tuple(_analysis(builder(f"analysis/{net}"), shape, level) for level, net in enumerate(nets)),
        tuple(_level(builder(net), shape, level, START_STEPS[tune][level]) for level, net in enumerate(nets)),
        _post_filter(builder("filter"), shape),
    )
    return program, weights
