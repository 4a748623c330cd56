"""The range coder's tables: entropy bottlenecks trained on the symbols that the integer encoder makes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from isthmus.format.encoding import Encoder
from isthmus.format.settings import settings_for
from isthmus.models.entropy_bottleneck import EntropyBottleneck
from isthmus.models.export import FloatModel, Table, to_integer
from isthmus.models.program import COUNTED_SYMBOLS, LOW_CLASSES, SCALE_CLASSES, TABLE_PRECISION, TABLES
from isthmus.models.quantiser import MAGNITUDES, symbol_bits

FIT_STEPS = 1500
_PRIOR_COUNT = 300  # symbols' worth of the prior in each table, for classes that the pictures hardly use
_TAIL_MASS = 2e-5  # about one count
_PASS_TABLES = 2 * SCALE_CLASSES
_VALUES = np.arange(1 - MAGNITUDES, MAGNITUDES)


def _prior_masses(model: FloatModel) -> np.ndarray:
    """[table, value]: what training assumed, and Laplacians for the low band."""
    passes = 2.0 ** -symbol_bits(model.weights["prior"]).numpy().reshape(_PASS_TABLES, -1)
    scales = np.tile(0.35 * 1.45 ** np.arange(LOW_CLASSES // 2), 2)
    masses = np.concatenate([passes, np.exp(-np.arange(MAGNITUDES) / scales[:, None])])[:, np.abs(_VALUES)]
    return masses / masses.sum(axis=1, keepdims=True)


def provisional_tables(model: FloatModel) -> list[Table]:
    """Straight from the prior: quick, and good enough to count symbols and watch training. Never saved."""
    tables, total = [], 1 << TABLE_PRECISION
    for masses in _prior_masses(model):
        reach = np.abs(_VALUES[masses * total > 0.5]).max()
        kept = np.append(masses[np.abs(_VALUES) <= reach], 0)
        counts = 1 + (kept * (total - len(kept))).astype(np.int32)
        counts[counts.argmax()] += total - counts.sum()
        tables.append((np.cumsum([0, *counts]), -int(reach)))
    return tables


def _observed_masses(model: FloatModel, samples: Iterable[tuple[np.ndarray, int]]) -> np.ndarray:
    counter = to_integer(model, provisional_tables(model))
    counts = np.zeros((TABLES, COUNTED_SYMBOLS), np.int64)
    for pixels, step in samples:
        Encoder(pixels, settings=settings_for(counts=counts)).encode_at_step(counter, int(step))
    seen = counts[:, COUNTED_SYMBOLS // 2 + _VALUES]
    masses = (seen + seen[:, ::-1]) / 2 + _PRIOR_COUNT * _prior_masses(model)
    return masses / masses.sum(axis=1, keepdims=True)


def _fit(masses: np.ndarray, steps: int) -> list[Table]:
    """Maximum likelihood, one channel a table. A step takes one value from each bin of a coarse ladder."""
    edges = np.unique(np.rint(np.geomspace(1, MAGNITUDES, 30))).astype(np.int32)
    edges = np.concatenate([1 - edges[::-1], edges])
    weights = np.add.reduceat(masses, edges[:-1] - _VALUES[0], axis=1).T.astype(np.float32)
    spreads = np.sqrt(masses @ _VALUES**2)
    bottleneck = EntropyBottleneck(
        init_scale=0.55 * spreads + 0.05, tail_mass=_TAIL_MASS, likelihood_bound=1e-12, integer_offset=False
    )
    bottleneck.build((None, len(masses)))
    variables = bottleneck.density_variables
    rng = np.random.default_rng(0)
    for variable in variables:  # Keras's own random start is unseeded
        if "bias" in variable.name:
            variable.assign(rng.uniform(-0.5, 0.5, variable.shape))
    schedule = tf.keras.optimizers.schedules.CosineDecay(0.08, steps)
    optimiser = tf.keras.optimizers.Adam(schedule, beta_2=0.99, epsilon=1e-10)
    optimiser.build(variables)

    @tf.function(autograph=False)
    def improve(values: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            nats = -tf.reduce_sum(weights * tf.math.log(bottleneck.likelihood(values)))
        optimiser.apply_gradients(zip(tape.gradient(nats, variables), variables, strict=True))

    for _ in range(steps):
        improve(np.tile(rng.integers(edges[:-1], edges[1:])[:, None], len(masses)).astype(np.float32))
    return [(table.quantized_cdf, table.offset) for table in bottleneck.tables()]


def trained_tables(model: FloatModel, samples: Iterable[tuple[np.ndarray, int]]) -> list[Table]:
    """One bottleneck for the passes and one for the last low band. A sample is a picture and a step."""
    masses = _observed_masses(model, samples)
    return _fit(masses[:_PASS_TABLES], FIT_STEPS) + _fit(masses[_PASS_TABLES:], FIT_STEPS // 2)
