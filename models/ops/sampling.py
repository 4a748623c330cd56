"""Samplers for classes, candidate ids, signed magnitudes and latent vectors."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops.precision import as_floats, widen, working_dtype
from isthmus.models.ops.seeds import Seed, Shape, open_uniform, stateless_seed

_LATENT_LIMIT = 0.5


def gumbel_softmax(
    logits: tf.Tensor, temperature: tf.Tensor | float, *, seed: Seed, hard: bool = False, axis: int = -1
) -> tf.Tensor:
    """A relaxed one-hot draw from softmax(logits). A logit of -inf is never drawn.

    With `hard` the value is exactly one-hot, and the gradient is still the relaxed draw's.
    """
    logits, temperature = as_floats(logits, temperature)
    tf.debugging.assert_positive(temperature, message="the temperature must be positive")
    perturbed = _perturb(logits, seed, axis)
    # -inf stays out of the division, where it would make a learned temperature's gradient 0·inf.
    impossible = perturbed == -math.inf
    scaled = tf.where(impossible, tf.zeros_like(perturbed), perturbed) / widen(temperature)
    draw = tf.nn.softmax(tf.where(impossible, perturbed, scaled), axis)
    if hard:
        winner = tf.argmax(perturbed, axis)
        one_hot = tf.one_hot(winner, tf.shape(draw)[axis], axis=axis % draw.shape.rank, dtype=draw.dtype)
        draw = one_hot + (draw - tf.stop_gradient(draw))
    return tf.cast(draw, logits.dtype)


def gumbel_max(
    logits: tf.Tensor, *, seed: Seed | None = None, greedy: bool = False, axis: int = -1
) -> tf.Tensor:
    """An int64 class drawn from softmax(logits), or with `greedy` the likeliest, which needs no seed."""
    if greedy:
        return tf.argmax(logits, axis)
    if seed is None:
        raise OptionError("drawing a class needs a seed, unless greedy is set")
    return tf.argmax(_perturb(logits, seed, axis), axis)


def _perturb(logits: tf.Tensor, seed: Seed, axis: int) -> tf.Tensor:
    """The logits plus Gumbel noise, less a constant for each row, in at least float32."""
    logits = widen(logits)
    noise = -tf.math.log(-tf.math.log(open_uniform(tf.shape(logits), seed, logits.dtype)))
    # Noise added to large logits would be rounded away.
    return logits - tf.stop_gradient(tf.reduce_max(logits, axis, keepdims=True)) + noise


class Candidates(NamedTuple):
    """Distinct int64 ids, and the float32 probability that each had of being included."""

    ids: tf.Tensor
    inclusion: tf.Tensor


def uniform_candidates(given: tf.Tensor, count: int, population: int, *, seed: Seed) -> Candidates:
    """The distinct `given` ids, in order, then others from [0, population), `count` in all.

    Time and memory are linear in `population`.
    """
    if not 0 <= count <= population:
        raise OptionError(f"cannot draw {count} distinct candidates from {population} ids")
    given = tf.unique(tf.reshape(tf.cast(given, tf.int64), [-1])).y
    given_count = tf.size(given)
    tf.debugging.assert_less_equal(given_count, count, message="more given ids than candidates")
    in_range = tf.reduce_all((given >= 0) & (given < population))
    tf.debugging.assert_equal(in_range, True, message="a given id is outside the population")

    # The largest keys win. They are float64 because top_k settles ties in favour of low ids.
    keys = open_uniform([population], seed, tf.float64)
    keys = tf.tensor_scatter_nd_update(keys, given[:, None], tf.zeros_like(given, tf.float64))
    others = tf.cast(tf.math.top_k(keys, count - given_count).indices, tf.int64)

    chance = tf.cast((count - given_count) / tf.maximum(population - given_count, 1), tf.float32)
    inclusion = tf.where(tf.range(count) < given_count, 1.0, chance)
    return Candidates(tf.ensure_shape(tf.concat([given, others], 0), [count]), inclusion)


def signed_uniform(
    shape: Shape, low: float, high: float, *, seed: Seed, dtype: tf.DType = tf.float32
) -> tf.Tensor:
    """A fair sign times U(low, high). A complex value has two magnitudes, which share one sign."""
    if low > high:
        raise OptionError(f"low ({low}) is above high ({high})")
    sign_seed, *magnitude_seeds = tf.unstack(tf.random.split(stateless_seed(seed), 3))
    real_dtype = working_dtype(dtype.real_dtype)
    sign = tf.cast(2 * tf.random.stateless_uniform(shape, sign_seed, 0, 2, tf.int32) - 1, real_dtype)

    def part(index: int) -> tf.Tensor:
        return sign * tf.random.stateless_uniform(shape, magnitude_seeds[index], low, high, real_dtype)

    return tf.complex(part(0), part(1)) if dtype.is_complex else tf.cast(part(0), dtype)


def clipped_normal(shape: Shape, *, seed: Seed, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """N(0, 1) clipped to ±½. It is not truncated: 31% of the draws lie exactly on each end."""
    normal = tf.random.stateless_normal(shape, stateless_seed(seed), dtype=working_dtype(dtype))
    return tf.cast(tf.clip_by_value(normal, -_LATENT_LIMIT, _LATENT_LIMIT), dtype)


def decode_clipped_latents(
    decoder: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    states: tf.Tensor,
    *,
    draws: int | None = None,
    latent_size: int | None = None,
    seed: Seed | None = None,
    latents: tf.Tensor | None = None,
    apply_tanh: bool = True,
) -> tf.Tensor:
    """tanh(decoder(state, latent)) for several clipped normal latents a state, as [states, draws, ...].

    `latents`, [states, draws, size], take the place of the draw and are not clipped. With [states, size]
    the result has no axis of draws either. The decoder is called once, with a row for each latent.
    """
    (states,) = as_floats(states)
    state_count = tf.shape(states)[0]
    if latents is None:
        if draws is None or latent_size is None or seed is None:
            raise OptionError("drawing latents needs draws, latent_size and seed")
        latents = clipped_normal([state_count, draws, latent_size], seed=seed, dtype=states.dtype)
    elif draws is not None or latent_size is not None or seed is not None:
        raise OptionError("given latents take no draws, latent_size or seed")
    states, latents = as_floats(states, latents)
    if latents.shape.rank not in (2, 3):
        raise OptionError(f"latents must be [states, size] or [states, draws, size], not {latents.shape}")
    shape = tf.shape(latents)
    tf.debugging.assert_equal(shape[0], state_count, message="the latents are for another number of states")

    rows = tf.reshape(latents, [tf.reduce_prod(shape[:-1]), latents.shape[-1] or shape[-1]])
    decoded = decoder(tf.repeat(states, tf.reduce_prod(shape[1:-1]), axis=0), rows)
    decoded = tf.reshape(decoded, tf.concat([shape[:-1], tf.shape(decoded)[1:]], 0))
    return tf.tanh(decoded) if apply_tanh else decoded
