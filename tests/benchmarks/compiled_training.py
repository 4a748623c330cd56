"""Whether the step that a GPU runs, compiled by XLA, trains as well as the CPU's does at equal steps.

Usage: python tests/benchmarks/compiled_training.py TRAINING_FOLDER VALIDATION_FOLDER [STEPS]
Both start from the same weights, see the same crops, and are scored by the CPU's step.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from isthmus.models import export
from isthmus.models.architecture import SIZES
from isthmus.models.network import STEP_SIZES, Network
from isthmus.models.training import objective, pictures
from isthmus.models.training.run import FRESH_RATE
from isthmus.models.training.trainer import Trainer, choose_strategy

SIDE, BATCH = 64, 4


def batches(folder, count, size):
    rng = np.random.default_rng(0)
    crops = iter(pictures.Crops(pictures.survey([Path(folder)], SIDE, print), SIDE, rng, print))
    return [
        (np.stack(list(itertools.islice(crops, size))), rng.integers(1000, 1900, size)) for _ in range(count)
    ]


def held_out_loss(model, pixels, steps):
    bits, decoded = Network(model.program, model.weights, model.tune, steps)(pixels.astype("f"))
    return float(objective.loss(model.tune, pixels.astype("f"), decoded, bits, tf.gather(STEP_SIZES, steps)))


if not tf.config.list_logical_devices("GPU"):
    tf.config.experimental.enable_tensor_float_32_execution(False)
training = batches(sys.argv[1], int(sys.argv[3]) if len(sys.argv) > 3 else 300, BATCH)
(validation,) = batches(sys.argv[2], 1, 256)
start, losses = export.untrained("perceptual", 0, SIZES["lean"]), []
print(f"untrained: {held_out_loss(start, *validation):.4f}")
for compiled in False, True:
    trainer = Trainer(start, choose_strategy(), compiled=compiled)
    for index, (pixels, steps) in enumerate(training):
        trainer.step(pixels[None], steps[None], FRESH_RATE, index / len(training))
    losses.append(held_out_loss(trainer.model(), *validation))
    print(
        f"{'compiled' if compiled else 'plain'}: {losses[-1]:.4f}, {losses[-1] / losses[0] - 1:+.2%}",
        flush=True,
    )
