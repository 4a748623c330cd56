"""The stage's layers and weights, and their place in a model file."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np

from isthmus.format.models import Model
from isthmus.models import export
from isthmus.models.architecture import Builder
from isthmus.models.model_file import description, serialise, tensors_of
from isthmus.models.program import CELL_PIXELS, NOISE_CHANNELS, Layers

WIDTH = 32
PREFIX = "texture"


@dataclass(frozen=True)
class Stage:
    layers: Layers
    weights: dict[str, np.ndarray]


def untrained(seed: int) -> Stage:
    """A small network looks at the decoded picture and the map, and gates two things that are then added.

    One is noise, and the other the picture's own fine detail, filtered. No bias comes after the gates, so
    the stage cannot draw a fixed pattern.
    """
    weights: dict[str, np.ndarray] = {}
    build = Builder(weights, np.random.default_rng(seed), PREFIX)
    luma, hints = build.source("luma"), build.source("hints")
    seen = build.conv("see", WIDTH, (luma, 3, 2.0), (hints, 1, 0.7), relu=True)
    state = build.conv("think", WIDTH, (seen, 1, 1.4), relu=True)
    noise_gates = build.conv("noise_gates", NOISE_CHANNELS, (state, 1, 0.1), bias=("bias", 0.5))
    detail_gates = build.conv("detail_gates", CELL_PIXELS, (state, 1, 0.1), bias=("bias", 0.5))
    grain = build.product("grain", noise_gates, build.source("noise"))
    detail = build.product("detail", detail_gates, build.conv("feel", CELL_PIXELS, (luma, 3, 0.3), bias=None))
    change = build.conv("change", CELL_PIXELS, (grain, 3, 0.4), (detail, 1, 0.0), bias=None)
    # Each of the detail's channels starts as one pixel's own.
    weights[f"{PREFIX}/feel/0"][1, 1] += 3 * np.eye(CELL_PIXELS)
    weights[f"{PREFIX}/change/1"][0, 0] += 0.4 * np.eye(CELL_PIXELS)
    return Stage(build.finish("draw", change), weights)


def with_sharpening(stage: Stage, share: float) -> Stage:
    """The stage with this multiple of what it adds of the picture's own detail, and the same noise."""
    name = f"{PREFIX}/change/1"
    return Stage(stage.layers, stage.weights | {name: share * stage.weights[name]})


def stage_of(model: Model) -> Stage | None:
    tensors = tensors_of(model)
    layers = export.layers_from(json.loads(tensors["decoder"].tobytes()).get("texture", []))
    return Stage(layers, export.float_weights(tensors, layers)) if layers else None


def with_stage(model: Model, stage: Stage) -> Model:
    """The model with this stage, in place of any that it had."""
    tensors = {name: x for name, x in tensors_of(model).items() if not name.startswith(f"{PREFIX}/")}
    decoder = json.loads(tensors["decoder"].tobytes()) | {"texture": export.entries_of(stage.layers)}
    tensors |= export.integer_weights(stage.weights, is_compact=True)
    tensors |= {"decoder": description(**decoder), "encoder/steps": export.step_codes("textured")}
    return Model(serialise(tensors, export.LEAN_VERSION), "trained")
