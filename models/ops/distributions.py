"""Categorical, Laplace and diagonal Gaussian distributions. Logarithms are natural."""

import math

import tensorflow as tf

from isthmus.models.ops.precision import as_floats
from isthmus.models.ops.seeds import Seed, Shape, open_uniform

# exp(-800) is zero even in float64.
_LAPLACE_REACH = 800.0


def categorical_log_probability(logits: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """ln softmax(logits) at one index per row: [..., classes] and [...] give [...]."""
    return -tf.nn.sparse_softmax_cross_entropy_with_logits(labels=indices, logits=logits)


def categorical_entropy(logits: tf.Tensor) -> tf.Tensor:
    """The entropy of softmax(logits) over the last axis. A logit of -inf is an impossible class."""
    log_p = tf.nn.log_softmax(*as_floats(logits))
    return -tf.reduce_sum(tf.exp(log_p) * _zero_if_impossible(log_p), axis=-1)


def categorical_kl(logits_p: tf.Tensor, logits_q: tf.Tensor) -> tf.Tensor:
    """KL(p ‖ q) in nats over the last axis: the extra cost of coding symbols from p with q's table.

    A logit of -inf is an impossible class. The result is inf where q rules out a class that p allows.
    """
    log_p, log_q = (tf.nn.log_softmax(logits) for logits in as_floats(logits_p, logits_q))
    terms = tf.exp(log_p) * (_zero_if_impossible(log_p) - _zero_if_impossible(log_q))
    uncodable = (log_p > -math.inf) & (log_q == -math.inf)
    return tf.reduce_sum(tf.where(uncodable, tf.constant(math.inf, terms.dtype), terms), axis=-1)


def _zero_if_impossible(log_probability: tf.Tensor) -> tf.Tensor:
    # Replacing the factor, and not the product, keeps 0·inf out of the gradient as well.
    return tf.where(log_probability == -math.inf, tf.zeros_like(log_probability), log_probability)


def laplace_cdf(x: tf.Tensor, location: tf.Tensor | float = 0.0, scale: tf.Tensor | float = 1.0) -> tf.Tensor:
    """The Laplace CDF, with full relative precision in the left tail. `x` may be infinite."""
    x, location, scale = as_floats(x, location, scale)
    # Changes no value, but keeps an infinite x from making the scale's gradient 0·inf.
    reach = _LAPLACE_REACH * tf.stop_gradient(scale)
    z = tf.minimum(tf.maximum(x - location, -reach), reach) / scale
    # tf.abs would give slope 0 at the centre.
    tail = 0.5 * tf.exp(tf.where(z < 0, z, -z))
    return tf.where(z < 0, tail, 1 - tail)


def laplace_from_uniform(
    uniform: tf.Tensor, location: tf.Tensor | float = 0.0, scale: tf.Tensor | float = 1.0
) -> tf.Tensor:
    """Map values that are uniform on the open interval (-1, 1) to Laplace values."""
    uniform, location, scale = as_floats(uniform, location, scale)
    sign = tf.where(uniform < 0, -tf.ones_like(uniform), tf.ones_like(uniform))
    return location - scale * sign * tf.math.log1p(-sign * uniform)


def laplace_sample(
    shape: Shape, location: tf.Tensor | float = 0.0, scale: tf.Tensor | float = 1.0, *, seed: Seed
) -> tf.Tensor:
    """Draw Laplace values, differentiable in `location` and `scale`, which broadcast to `shape`."""
    location, scale = as_floats(location, scale)
    standard = laplace_from_uniform(2 * open_uniform(shape, seed, location.dtype) - 1)
    # Parameters wider than `shape` would share one draw between elements, so they are refused.
    location, scale = tf.broadcast_to(location, shape), tf.broadcast_to(scale, shape)
    return location + scale * tf.cast(standard, location.dtype)


def diagonal_gaussian_log_density(
    x: tf.Tensor, mean: tf.Tensor | float, log_scale: tf.Tensor | float
) -> tf.Tensor:
    """ln density of independent Gaussians along the last axis, in the type of the arguments."""
    x, mean, log_scale = as_floats(x, mean, log_scale)
    z = (x - mean) * tf.exp(-log_scale)
    # Summed after broadcasting, so that a shared scale counts once for each dimension.
    return -tf.reduce_sum(log_scale + 0.5 * tf.square(z) + 0.5 * math.log(2 * math.pi), axis=-1)
