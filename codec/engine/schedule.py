"""Cuts a list of layers into the stages that the core runs row by row (core/stage.h)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isthmus.engine import packing
from isthmus.engine.program import FITTED_SLOPES, SOURCE_WIDTHS, WEIGHT_BITS, Layer, Layers, guides

OP_KINDS = ("contrast", "tone", "details", "slopes", "conv", "upsample", "code", "adjust", "emit", "keep")
_NONE = -1


class Op(NamedTuple):
    kind: int
    lead: int
    output: int
    add: int = _NONE
    relu: bool = False
    shift: int = 0
    inputs: tuple[tuple[int, int, int], ...] = ()  # tensor, kernel size, pairs of channels
    weights: np.ndarray | None = None
    paired_weights: np.ndarray | None = None
    biases: np.ndarray | None = None
    slots: bytes = b""
    guides: bytes = b""


@dataclass(frozen=True)
class Stage:
    ops: tuple[Op, ...]
    tensors: tuple[str | tuple[int, int], ...]  # a whole tensor's name, or a ring's rows and stride
    kept: dict[str, int]  # the whole tensors that it makes, with their strides
    needed: frozenset[str]  # the whole tensors that are read after it


class Scheduler:
    """Schedules the lists of one checked model; levels that share kernels share their packed form."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = weights
        self._packed: dict[tuple[str, ...], tuple[np.ndarray, np.ndarray | None]] = {}

    def stages(self, layers: Layers) -> list[Stage]:
        needed, stages, guided = {"state"}, [], guides(layers)
        for group in reversed(self._split(layers)):
            stages.append(self._stage(group, frozenset(needed), guided))
            needed |= {name for layer in group for name, _ in self._reads(layer)}
        return stages[::-1]

    def _reads(self, layer: Layer) -> list[tuple[str, int]]:
        """Each tensor that the layer reads, and how many rows beyond its own."""
        reaches = [len(self._weights[kernel]) // 2 for kernel in layer.kernels]
        reaches = reaches or [int(layer.op == "slopes")] * len(layer.inputs)
        pointwise = [(layer.add, 0)] if layer.add else []
        return [*zip(layer.inputs, reaches, strict=True), *pointwise]

    def _split(self, layers: Layers) -> list[list[Layer]]:
        """A stage ends where a thread would need rows that only another can make, or would disturb."""
        groups: list[list[Layer]] = [[]]
        coded: set[str] = set()  # what follows from this stage's symbols
        reads_samples = False
        for layer in layers:
            reads = self._reads(layer)
            # A stream holds pass after pass, so the rows of two must not alternate.
            is_second_pass = layer.op == "code" and bool(coded)
            reaches_coded = any(reach and name in coded for name, reach in reads)
            if is_second_pass or reaches_coded or (layer.op == "adjust" and reads_samples):
                groups.append([])
                coded, reads_samples = set(), False
            if layer.op == "code" or any(name in coded for name, _ in reads):
                coded.add(layer.output)
            reads_samples |= layer.op in SOURCE_WIDTHS
            groups[-1].append(layer)
        return groups

    def _stage(self, layers: list[Layer], needed: frozenset[str], guided: Mapping[str, list[int]]) -> Stage:
        leads: dict[str, int] = {}
        for layer in reversed(layers):
            for name, reach in self._reads(layer):
                leads[name] = max(leads.get(name, 0), leads.get(layer.output, 0) + reach)

        tensors: list[str | tuple[int, int]] = []
        places = {"": _NONE}

        def place(name: str) -> int:
            if name not in places:
                places[name] = len(tensors)
                tensors.append(name)
            return places[name]

        ops, kept = [], {}
        for layer in layers:
            lead, stride = leads.get(layer.output, 0), self._stride(layer)
            if layer.output:
                tensors[place(layer.output)] = (2 * lead + 1, stride)
            shapes = [self._weights[kernel].shape for kernel in layer.kernels] or [(1, 1, 0)] * len(
                layer.inputs
            )
            inputs = zip(layer.inputs, shapes, strict=True)
            weights, paired, biases = self._pack(layer, stride) if layer.kernels else (None, None, None)
            op = Op(
                OP_KINDS.index(layer.op),
                lead,
                place(layer.output),
                place(layer.add),
                relu=layer.relu,
                shift=layer.shift,
                inputs=tuple((place(name), shape[0], -(-shape[2] // 2)) for name, shape in inputs),
                weights=weights,
                paired_weights=paired,
                biases=biases,
                slots=bytes(layer.slots),
                guides=bytes(guided.get(layer.output, ())),
            )
            ops.append(op)
            if layer.output in needed:
                kept[layer.output] = stride
                ops.append(Op(OP_KINDS.index("keep"), 0, len(tensors), inputs=((op.output, 1, 0),)))
                tensors.append(layer.output)
        return Stage(tuple(ops), tuple(tensors), kept, needed)

    def _stride(self, layer: Layer) -> int:
        if layer.op == "slopes":
            return FITTED_SLOPES
        if not layer.kernels:
            return SOURCE_WIDTHS.get(layer.op, 2 * len(layer.slots))
        outputs = self._weights[layer.kernels[0]].shape[3]
        return packing.whole_tiles(outputs // 4 if layer.op == "upsample" else outputs)

    def _pack(self, layer: Layer, stride: int) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Both forms of the weights, and the biases with the rounding term."""
        phases = 4 if layer.op == "upsample" else 1
        key = (layer.op, *layer.kernels)
        if key not in self._packed:
            kernels = [packing.padded(self._weights[name], phases, stride) for name in layer.kernels]
            self._packed[key] = packing.direct(kernels), packing.paired(kernels)
        biases = np.full(phases * stride, 1 << (WEIGHT_BITS - 1), np.int32)
        if layer.bias:
            biases[: len(self._weights[layer.bias])] += self._weights[layer.bias]
        return *self._packed[key], biases
