"""What makes a program meaningful (docs/picture-coding.md, section 7). Each check raises ValueError."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from isthmus.engine.program import (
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

MAX_LAYERS = 128  # in one list
MAX_WIDTH = 512
MAX_INPUTS = 4
MAX_SHIFT = 8

_ANALYSIS_OPS = {"contrast", "tone", "details", "slopes", "conv"}
_FILTER_OPS = {"contrast", "tone", "slopes", "conv", "upsample"}
_LEVEL_OPS = _FILTER_OPS | {"code"}


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def checked_tensor(
    tensors: Mapping[str, np.ndarray], name: str, dtype: type, *shape: int | None
) -> np.ndarray:
    """The tensor of this name, type and shape. None stands for any length but zero."""
    require(name in tensors, f"the tensor {name!r} is missing")
    tensor = tensors[name]
    fits = tensor.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, tensor.shape, strict=True))
    require(
        tensor.dtype == dtype and tensor.size and fits, f"the tensor {name!r} has the wrong type or shape"
    )
    return tensor


def parse_layers(entries: list[dict[str, object]]) -> Layers:
    require(
        isinstance(entries, list) and 0 < len(entries) <= MAX_LAYERS, f"a list needs 1 to {MAX_LAYERS} layers"
    )
    return tuple(map(_parse_layer, entries))


def _parse_layer(entry: dict[str, object]) -> Layer:
    require(isinstance(entry, dict) and "op" in entry, "a layer has no operation")
    template, fields = vars(Layer("")), {}
    for name, value in entry.items():
        if isinstance(value, list):
            kind, value = int if name == "slots" else str, tuple(value)
            require(all(type(item) is kind for item in value), f"a layer's {name!r} has the wrong type")
        require(name in template and type(value) is type(template[name]), f"a layer has a bad field {name!r}")
        fields[name] = value
    return Layer(**fields)  # type: ignore[arg-type]


def check_program(program: Program, weights: Mapping[str, np.ndarray]) -> None:
    require(len(program.analysis) == len(program.levels) == LEVELS, f"a model needs {LEVELS} levels")
    for layers in program.analysis:
        _check_layers(layers, weights, _ANALYSIS_OPS, "adjust", 0)
    parent = 0
    for layers in reversed(program.levels):
        parent = _check_layers(layers, weights, _LEVEL_OPS, "adjust", parent)
        slots = sorted(slot for layer in layers if layer.op == "code" for slot in layer.slots)
        require(slots == list(range(LOW_SLOTS, CELL)), "a level must code each detail once")
    _check_layers(program.post_filter, weights, _FILTER_OPS, "emit", parent)


def _check_layers(
    layers: Layers, weights: Mapping[str, np.ndarray], ops: set[str], ending: str, parent: int
) -> int:
    """Returns the width of the list's state, or 0 if it has none."""
    widths: dict[str, int] = {}
    for layer in layers[:-1]:
        require(layer.op in ops, f"the operation {layer.op!r} is unknown or out of place")
        require(layer.output not in ("", "parent", *widths), "a layer needs an output of its own")
        require(0 <= layer.shift <= MAX_SHIFT, "a shift is out of range")
        width = _output_width(layer, {"parent": parent} if layer.op == "upsample" else widths, weights)
        require(0 < width <= MAX_WIDTH, f"a layer is wider than {MAX_WIDTH} channels")
        widths[layer.output] = width
        if layer.op == "slopes":
            makers = [other.op for other in layers if other.output in layer.inputs]
            require(makers == ["contrast"], "slopes must be fitted to a contrast layer")
    last = layers[-1]
    require(
        len(last.inputs) == 1 and last == Layer(ending, inputs=last.inputs), f"a list must end in {ending!r}"
    )
    require(
        widths.get(last.inputs[0]) == (CELL if ending == "adjust" else LOW_SLOTS),
        "a change has the wrong width",
    )
    return widths.get("state", 0)


def _output_width(layer: Layer, widths: dict[str, int], weights: Mapping[str, np.ndarray]) -> int:
    problem = f"the layer {layer.output!r} does not fit its inputs"
    require(all(widths.get(name) for name in layer.inputs), problem)
    if layer.op in SOURCE_WIDTHS:
        require(layer == Layer(layer.op, layer.output, shift=layer.shift), problem)
        return SOURCE_WIDTHS[layer.op]
    if layer.op == "slopes":
        require(layer == Layer("slopes", layer.output, layer.inputs[:1]), problem)
        return FITTED_SLOPES
    if layer.op == "code":
        require(
            layer == Layer("code", layer.output, layer.inputs, shift=layer.shift, slots=layer.slots), problem
        )
        require([widths[name] for name in layer.inputs] == [3 * len(layer.slots) + HEAD_SLOPES], problem)
        return 2 * len(layer.slots)

    require(0 < len(layer.inputs) == len(layer.kernels) <= MAX_INPUTS and not layer.slots, problem)
    outputs = checked_tensor(weights, layer.kernels[0], np.int16, None, None, None, None).shape[3]
    for name, kernel in zip(layer.inputs, layer.kernels, strict=True):
        size = checked_tensor(weights, kernel, np.int16, None, None, widths[name], outputs).shape[:2]
        require(size == (1, 1) or (size == (3, 3) and layer.op == "conv"), problem)
    if layer.op == "upsample":
        require(
            layer == Layer("upsample", layer.output, ("parent",), layer.kernels) and outputs % 4 == 0, problem
        )
        return outputs // 4
    checked_tensor(weights, layer.bias, np.int32, outputs)
    require(not layer.add or widths.get(layer.add) == outputs, problem)
    return outputs
