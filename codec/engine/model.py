"""A model: its program, integer weights and tables, checked and ready for the core."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from isthmus.engine import colour
from isthmus.engine import program as spec
from isthmus.engine.checks import check_program, checked_tensor, parse_layers, require
from isthmus.engine.program import Layers, Program, up_to_last_pass
from isthmus.engine.schedule import Scheduler, Stage

# Tensors under these names do not count towards the id: a better encoder can keep it.
ENCODER_ONLY = ("analysis/", "encoder/", "training/")
LOW_STEP_BITS = spec.SAMPLE_BITS


def digest(tensors: Mapping[str, np.ndarray], names: Iterable[str]) -> str:
    total = hashlib.sha256()
    for name in sorted(names):
        tensor = np.ascontiguousarray(tensors[name], tensors[name].dtype.newbyteorder("<"))
        total.update(json.dumps([name, tensor.dtype.str, tensor.shape]).encode())
        total.update(tensor.tobytes())
    return total.hexdigest()[:12]


def _description(tensors: Mapping[str, np.ndarray], name: str, *keys: str) -> dict[str, Any]:
    description = json.loads(checked_tensor(tensors, name, np.uint8, None).tobytes())
    require(isinstance(description, dict) and set(description) == set(keys), f"{name!r} has the wrong fields")
    return description


def _lists(entries: Any) -> tuple[Layers, ...]:
    require(isinstance(entries, list), "the levels are not a list")
    return tuple(map(parse_layers, entries))


def _whole_number(description: dict[str, Any], name: str, least: int, most: int) -> int:
    value = description[name]
    require(type(value) is int and least <= value <= most, f"{name!r} is out of range")
    return value


def _curve(tensors: Mapping[str, np.ndarray], name: str, entries: int) -> np.ndarray:
    """With its ends repeated out to every int16."""
    below = spec.HEAD_FLOOR + 2**15
    return np.pad(checked_tensor(tensors, name, np.int16, entries), (below, 2**16 - below - entries), "edge")


def _check_tables(cdfs: np.ndarray, layout: np.ndarray) -> None:
    counts, offsets = layout.astype(np.int64).T
    require(np.all((counts > 1) & (offsets <= 0) & (offsets > 1 - counts)), "a table's range is wrong")
    ends = np.cumsum(counts + 1)
    require(ends[-1] == len(cdfs), "the tables have the wrong length")
    rises = np.diff(cdfs.astype(np.int64), append=0) > 0
    rises[ends - 1] = cdfs[ends - 1] == 1 << spec.TABLE_PRECISION
    require(rises.all() and not cdfs[ends - counts - 1].any(), "a table is not a cumulative distribution")


class Model:
    """A trained model, from `isthmus.load_model`. Its `id`, `name` and `tune` are public."""

    def __init__(self, tensors: Mapping[str, np.ndarray], name: str) -> None:
        """Raises ValueError, naming the flaw, unless the core can run these tensors."""
        self.tensors, self.name = tensors, name
        self.id = digest(tensors, (key for key in tensors if not key.startswith(ENCODER_ONLY)))
        decoder = _description(
            tensors, "decoder", "levels", "post_filter", "low_step", "quiet", "silent", "classes_per_shift"
        )
        encoder = _description(tensors, "encoder/description", "analysis", "tune")
        self.tune: str = encoder["tune"]
        require(self.tune in spec.TUNES, "the tune is unknown")
        self.program = Program(
            _lists(encoder["analysis"]), _lists(decoder["levels"]), parse_layers(decoder["post_filter"])
        )
        check_program(self.program, tensors)
        decoding = (layer for layers in (*self.program.levels, self.program.post_filter) for layer in layers)
        is_outside_id = (
            key.startswith(ENCODER_ONLY) for layer in decoding for key in (*layer.kernels, layer.bias)
        )
        require(not any(is_outside_id), "the decoder uses weights that the id does not cover")

        self.colour_axes = checked_tensor(tensors, "colour_axes", np.int32, 3, 3)
        require(colour.are_usable(self.colour_axes), "the colour axes are out of range")
        self.low_step = _whole_number(decoder, "low_step", 16, 4 << LOW_STEP_BITS)
        self.tables = (
            checked_tensor(tensors, "tables/cdfs", np.int32, None),
            checked_tensor(tensors, "tables/layout", np.int32, spec.TABLES, 2),
            _curve(tensors, "tables/scale_classes", spec.SCALE_ENTRIES),
            _curve(tensors, "tables/grid_classes", spec.GRID_ENTRIES),
            _curve(tensors, "tables/grids", spec.GRID_ENTRIES),
            _whole_number(decoder, "classes_per_shift", 0, 32767),
            _whole_number(decoder, "quiet", 0, spec.SCALE_CLASSES),
            _whole_number(decoder, "silent", 0, decoder["quiet"]),
        )
        _check_tables(*self.tables[:2])
        require(self.tables[4].min() > 0, "a grid size is not positive")
        self.costs = checked_tensor(
            tensors, "encoder/costs", np.uint16, 2, spec.SCALE_CLASSES, spec.COST_SYMBOLS
        )
        self._steps = checked_tensor(tensors, "encoder/steps", np.int16, 101).tolist()
        require(
            min(self._steps) >= spec.MIN_STEP and max(self._steps) <= spec.MAX_STEP, "a step is out of range"
        )
        self._stages: dict[Layers, list[Stage]] = {}

    def __repr__(self) -> str:
        return f"Model(name={self.name!r}, id={self.id!r}, tune={self.tune!r})"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Model, (self.tensors, self.name)

    def step_for(self, quality: float) -> int:
        """The step code for a quality from 0 to 100."""
        below, hundredths = divmod(round(100 * quality), 100)
        return (
            self._steps[below] * (100 - hundredths) + self._steps[min(below + 1, 100)] * hundredths
        ) // 100

    def multiply_adds(self, encoding: bool = False, paired: bool = False) -> float:
        """What the convolutions take for each pixel of a large picture; with `paired`, two cells at once."""
        program = self.program
        levels = (up_to_last_pass(program.levels[0]), *program.levels[1:]) if encoding else program.levels
        cell_areas = [16 * 4**level for level in range(spec.LEVELS)]
        lists = [*zip(levels, cell_areas, strict=True)]
        lists += zip(program.analysis, cell_areas, strict=True) if encoding else [(program.post_filter, 4)]
        shares = {1: 1, 3: 2 / 3 if paired else 1}
        return sum(
            kernel.size * shares[len(kernel)] / (4 * area if layer.op == "upsample" else area)
            for layers, area in lists
            for layer in layers
            for kernel in (self.tensors[name] for name in layer.kernels)
        )

    @functools.cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self.tensors)

    def stages(self, layers: Layers) -> list[Stage]:
        if (stages := self._stages.get(layers)) is None:
            stages = self._stages[layers] = self._scheduler.stages(layers)
        return stages
