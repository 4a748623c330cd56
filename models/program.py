"""The layer list that a model file carries, and the constants that give its numbers meaning.

Training interprets a program in floating point and the C core in integers, so a wider or deeper
model needs no new code in either (docs/photo-coding.md, section 3).
"""

from __future__ import annotations

from dataclasses import dataclass

from isthmus import _core

LEVELS = 5
CELL = 48  # a cell is 2x2 samples of 4 bands in 3 colours: slot = 12 * band + 3 * phase + colour
LOW_SLOTS = 12
SCALE_CLASSES = 64
COST_SYMBOLS = 64
LOW_CLASSES = 24
TABLE_PRECISION = 16
COUNTED_SYMBOLS = 1024
TABLES = 2 * SCALE_CLASSES + LOW_CLASSES

ACTIVATION_BITS = 7  # fraction bits of every int16 tensor
WEIGHT_BITS = 13  # of kernels; biases have both
SAMPLE_BITS = 8  # of int32 samples, which count steps
SLOPE_BITS = 9  # of an activation that is read as a slope
GRID_BITS = 12  # of a local grid size
CLASS_BITS = 6  # of a scale class before rounding
COST_BITS = 10
AXIS_BITS = 16
HEAD_FLOOR = -4 << ACTIVATION_BITS  # the head value at index 0 of the look-up tables
SCALE_ENTRIES = 16384
GRID_ENTRIES = 1024

BLOCK_CELLS = 8  # a side of a block that the finest level may skip
UNNOTICED_DETAIL = 0.5  # in steps: only what a coefficient has beyond this counts against skipping
SKIP_BELOW = 0.25  # in squared steps: the sum of those excesses that makes a block worth coding
COARSEST_SKIPPING_STEP = 32  # in pixel values: a coarser step skips no more blocks than this one

MAX_STEP = _core.MAX_STEP
STEP_BITS = 9

CELL_PIXELS = 16
NOISE_CHANNELS = 32
SOURCE_WIDTHS = {
    "contrast": LOW_SLOTS,
    "tone": 4,
    "details": CELL - LOW_SLOTS,
    "luma": CELL_PIXELS,
    "hints": 6,
    "noise": NOISE_CHANNELS,
}
FITTED_SLOPES = 4  # channels of a `slopes` layer
HEAD_SLOPES = 3  # after a head's means, scales and grids: colour 1 on 0, 2 on 0, and 2 on 1


@dataclass(frozen=True)
class Layer:
    """One operation. Each tensor is written once; "parent" is the coarser level's "state"."""

    op: str
    output: str = ""
    inputs: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()  # one for each input
    bias: str = ""
    add: str = ""  # a tensor added to the result
    relu: bool = False
    shift: int = 0  # samples are 2**shift times the size of activations
    slots: tuple[int, ...] = ()


Layers = tuple[Layer, ...]


@dataclass(frozen=True)
class Program:
    analysis: tuple[Layers, ...]  # finest level first; the encoder's alone
    levels: tuple[Layers, ...]
    post_filter: Layers
    skips: bool = False  # whether the finest level and the post-filter leave smooth blocks out


def guides(layers: Layers) -> dict[str, list[int]]:
    """For each pass and each of its slots: how many colours of that position are known, and so predict it."""
    known: set[int] = set()
    counts = {}
    for layer in layers:
        if layer.op == "code":
            counts[layer.output] = [
                next(colour for colour in range(3) if slot - slot % 3 + colour not in known)
                for slot in layer.slots
            ]
            known.update(layer.slots)
    return counts


def step_size(step: int) -> int:
    """The step in pixel units, with STEP_BITS fraction bits: 256 codes to the octave, from one half."""
    return (256 + (step & 255)) << (step >> 8)


def step_feature(step: int) -> int:
    """The activation that tells the networks the step; held to the range that training covers."""
    return (min(max(step, 384), 2112) - 1344) // 3


def change_limit(step: int) -> int:
    """The largest change that a network may make to a sample, as an activation.

    A step and a half, fading below a step of 8: near-lossless files then hardly depend on the networks'
    manners, whatever the content.
    """
    return (3 << ACTIVATION_BITS - 1) * min(step_size(step), 8 << STEP_BITS) >> (STEP_BITS + 3)
