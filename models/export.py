"""Between the weights that training changes and the integer model that the runtime reads."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isthmus.errors import ModelError
from isthmus.format.models import Model
from isthmus.models import architecture, compact, heads
from isthmus.models import program as spec
from isthmus.models.model_file import description, serialise, tensors_of
from isthmus.models.program import Layer, Layers, Program
from isthmus.models.quantiser import search_costs, starting_prior, symbol_bits

WEIGHT_LIMIT = 32767 / 2**spec.WEIGHT_BITS  # training holds every kernel within it
LEAN_VERSION = 3  # of a model file that skips blocks, is compact or has a texture stage
_PRIOR = "training/prior"

# The step in pixel units at these qualities. On photographs a perceptual or textured model then scores about
# its quality in SSIMULACRA 2 from 30 to 90, and the psnr tune's files are the size of the perceptual one's.
_QUALITIES = (0, 10, 30, 50, 60, 70, 75, 80, 85, 90, 95, 100)
_STEPS = {
    "perceptual": (195, 156, 103, 63, 46.5, 31.7, 25, 18.8, 13.1, 7.9, 4.2, 1.2),
    "textured": (216, 194, 127, 86.5, 65.3, 47.1, 36.9, 28.3, 20.2, 12.2, 4.9, 1.2),
    "psnr": (220, 176, 123, 79, 59, 41, 32.7, 24.7, 17.3, 10.4, 4.5, 1),
}

Table = tuple[np.ndarray, int]  # a quantized CDF with the escape last, and the value of its first symbol


@dataclass(frozen=True)
class FloatModel:
    program: Program
    weights: dict[str, np.ndarray]  # kernels, biases and "prior"
    tune: str
    is_compact: bool = False  # see compact.py


def untrained(tune: str, seed: int, shape: architecture.Shape | None = None) -> FloatModel:
    shape = shape or architecture.Shape()
    program, weights = architecture.design(tune, shape, seed)
    return FloatModel(program, weights | {"prior": starting_prior()}, tune, shape.is_lean)


def reshaped(parent: FloatModel, shape: architecture.Shape, seed: int) -> FloatModel:
    """The parent, widened and deepened, if it fits inside this shape. Else only its prior and analysis."""
    fresh = untrained(parent.tune, seed, shape)
    fitting = {
        name: _widened(name, weight, fresh.weights[name])
        for name, weight in parent.weights.items()
        if name in fresh.weights and np.less_equal(weight.shape, fresh.weights[name].shape).all()
    }
    added = fresh.weights.keys() - fitting.keys()
    if fitting.keys() == parent.weights.keys() and all("/block" in name for name in added):
        fitting |= {name: 0 * fresh.weights[name] for name in added if "/hidden/" not in name}
    else:
        fitting = {
            name: weight for name, weight in fitting.items() if name.startswith(("analysis/", "prior"))
        }
    return replace(fresh, weights=fresh.weights | fitting)


def _widened(name: str, weight: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """New channels start at random, and nothing old listens to them yet."""
    groups = 4 if name.endswith("/parent") else 1  # an upsampling layer's quarters
    old, new = (x.reshape(*x.shape[:-1], groups, -1).copy() for x in (weight, fresh))
    new[..., : old.shape[-1]] = 0
    new[tuple(map(slice, old.shape))] = old
    return new.reshape(fresh.shape)


def _fraction_bits(weight: np.ndarray) -> int:
    return spec.WEIGHT_BITS + (spec.ACTIVATION_BITS if weight.ndim == 1 else 0)


def float_weights(tensors: Mapping[str, np.ndarray], layers: Iterable[Layer]) -> dict[str, np.ndarray]:
    names = sorted({name for layer in layers for name in (*layer.kernels, layer.bias) if name})
    whole = {name: tensors[name] * tensors.get(f"{name}/scales", 1) for name in names}
    return {name: np.ldexp(x, -_fraction_bits(x)).astype(np.float32) for name, x in whole.items()}


def to_float(model: Model, tune: str) -> FloatModel:
    """The integer weights are fine enough to go on training from. Any texture stage is left out."""
    tensors = tensors_of(model)
    decoder, encoder = (json.loads(tensors[name].tobytes()) for name in ("decoder", "encoder/description"))
    program = Program(
        tuple(map(layers_from, encoder["analysis"])),
        tuple(map(layers_from, decoder["levels"])),
        layers_from(decoder["post_filter"]),
        decoder.get("skips", False),
    )
    weights = float_weights(tensors, itertools.chain(*program.analysis, *program.levels, program.post_filter))
    is_compact = any(f"{name}/scales" in tensors for name in weights)
    weights["prior"] = tensors.get(_PRIOR, starting_prior()).astype(np.float32)
    return FloatModel(program, weights, tune, is_compact)


def _fixed(values: np.ndarray, bits: int, dtype: type[np.signedinteger] = np.int16) -> np.ndarray:
    limits = np.iinfo(dtype)
    return np.rint(np.ldexp(values.astype(np.float64), bits)).clip(limits.min, limits.max).astype(dtype)


def _fixed_kernel(kernel: np.ndarray) -> np.ndarray:
    """Each row of three taps gets an even sum, which lets the core save a third of the multiplications."""
    fixed = _fixed(kernel, spec.WEIGHT_BITS)
    if len(kernel) == 3:
        middle = fixed[:, 1]
        is_odd = fixed.sum(axis=1) % 2 == 1
        is_low = (np.ldexp(kernel, spec.WEIGHT_BITS) - fixed).sum(axis=1) > 0
        goes_up = np.where(np.abs(middle.astype(np.int32)) < 32767, is_low, middle < 0)
        middle += is_odd * np.where(goes_up, 1, -1).astype(np.int16)
    return fixed


def _head_curves() -> dict[str, np.ndarray]:
    head = (np.arange(spec.SCALE_ENTRIES) + spec.HEAD_FLOOR) / 2**spec.ACTIVATION_BITS
    log_scale = np.log(np.logaddexp(0, heads.SCALE_SHARPNESS * head) / heads.SMALLEST_SCALE)
    log_grid = heads.LOG_GRID_CENTRE + heads.LOG_GRID_REACH * np.tanh(head[: spec.GRID_ENTRIES])
    return {
        "tables/scale_classes": _fixed(heads.CLASSES_PER_NAT * log_scale, spec.CLASS_BITS),
        "tables/grid_classes": _fixed(heads.CLASSES_PER_NAT * log_grid, spec.CLASS_BITS),
        "tables/grids": _fixed(np.exp(log_grid), spec.GRID_BITS),
    }


def step_codes(tune: str) -> np.ndarray:
    sizes = [spec.step_size(step) / 2**spec.STEP_BITS for step in range(spec.MAX_STEP + 1)]
    wanted = np.interp(np.arange(101), _QUALITIES, np.log(_STEPS[tune]))
    return np.searchsorted(np.log(sizes), wanted).astype(np.int16)


def entries_of(layers: Layers) -> list[dict[str, Any]]:
    defaults = vars(Layer(""))
    return [
        {name: value for name, value in vars(layer).items() if value != defaults[name]} for layer in layers
    ]


def layers_from(entries: list[dict[str, Any]]) -> Layers:
    fields: list[dict[str, Any]] = [
        {name: tuple(value) if isinstance(value, list) else value for name, value in entry.items()}
        for entry in entries
    ]
    return tuple(Layer(**layer) for layer in fields)


def integer_weights(weights: Mapping[str, np.ndarray], *, is_compact: bool) -> dict[str, np.ndarray]:
    tensors: dict[str, np.ndarray] = {}
    for name, weight in weights.items():
        if not np.isfinite(weight).all():
            raise ModelError(
                "training has diverged: the weights hold NaN or infinity, so no model is written"
            )
        if is_compact and compact.is_compacted(name, weight.ndim):
            numbers, scales = compact.factors(name, weight)
            tensors |= {name: np.asarray(numbers, np.int8), f"{name}/scales": np.asarray(scales, np.int16)}
        elif weight.ndim > 1:
            tensors[name] = _fixed_kernel(weight)
        elif name != "prior":
            unused = compact.UNUSED_BIAS_BITS if is_compact else 0
            tensors[name] = _fixed(weight, _fraction_bits(weight) - unused, np.int32) << unused
    return tensors


def _table_tensors(tables: Sequence[Table], is_compact: bool) -> dict[str, np.ndarray]:
    tensors = {"tables/layout": np.array([(len(cdf) - 1, offset) for cdf, offset in tables], np.int32)}
    if is_compact:
        counts = np.concatenate([np.diff(cdf, prepend=0) for cdf, _ in tables])
        return tensors | {"tables/counts": counts.astype(np.uint16)}
    return tensors | {"tables/cdfs": np.concatenate([cdf for cdf, _ in tables]).astype(np.int32)}


def to_integer(model: FloatModel, tables: Sequence[Table]) -> Model:
    program, prior = model.program, model.weights["prior"]
    tensors = integer_weights(model.weights, is_compact=model.is_compact)
    tensors |= _table_tensors(tables, model.is_compact)
    tensors |= _head_curves() | {
        "decoder": description(
            levels=[entries_of(layers) for layers in program.levels],
            post_filter=entries_of(program.post_filter),
            low_step=architecture.LOW_STEPS[model.tune],
            quiet=heads.QUIET_CLASSES,
            silent=heads.SILENT_CLASSES,
            classes_per_shift=round(heads.CLASSES_PER_NAT * math.log(2) * 2**spec.CLASS_BITS),
            **({"skips": True} if program.skips else {}),
        ),
        "colour_axes": _fixed(architecture.COLOUR_AXES[model.tune], spec.AXIS_BITS, np.int32),
        "encoder/description": description(
            analysis=[entries_of(layers) for layers in program.analysis], tune=model.tune
        ),
        "encoder/costs": search_costs(symbol_bits(prior).numpy()),
        "encoder/steps": step_codes(model.tune),
        _PRIOR: prior,
    }
    return Model(serialise(tensors, LEAN_VERSION if model.is_compact or program.skips else 1), "trained")
