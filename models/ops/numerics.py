"""Functions whose obvious forms overflow, cancel, or have NaN gradients."""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops.precision import as_floats
from isthmus.models.ops.seeds import Seed, stateless_seed


def weighted_logsumexp(
    x: tf.Tensor,
    weights: tf.Tensor | float,
    axis: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
) -> tuple[tf.Tensor, tf.Tensor]:
    """ln|Σ w·exp(x)| and the sign of the sum. A zero sum gives (-inf, 0), and a gradient of zero."""
    x, weights = as_floats(x, weights)
    absent = weights == 0
    magnitudes = tf.stop_gradient(tf.where(absent, tf.ones_like(weights), tf.abs(weights)))
    log_magnitudes = tf.math.log(magnitudes)
    minus_infinity = tf.constant(-math.inf, x.dtype)

    shift = tf.reduce_max(tf.where(absent, minus_infinity, x + log_magnitudes), axis, keepdims=True)
    shift = tf.stop_gradient(tf.where(tf.math.is_finite(shift), shift, tf.zeros_like(shift)))
    exponents = x - shift + log_magnitudes
    # A term of weight zero stays in the sum, for its weight's gradient. The shift does not bound it.
    exponents = tf.where(absent, tf.minimum(exponents, math.log(x.dtype.max) - 1), exponents)
    total = tf.reduce_sum(weights / magnitudes * tf.exp(exponents), axis, keepdims=True)

    vanishes = total == 0
    logarithm = tf.math.log(tf.where(vanishes, tf.ones_like(total), tf.abs(total))) + shift
    logarithm, sign = tf.where(vanishes, minus_infinity, logarithm), tf.sign(total)
    return (logarithm, sign) if keepdims else (tf.squeeze(logarithm, axis), tf.squeeze(sign, axis))


def bessel_i0e(x: tf.Tensor) -> tf.Tensor:
    """exp(-|x|)·I₀(x), whose derivative is i1e - sign(x)·i0e."""
    return _in_float64(tf.math.bessel_i0e, x)


def bessel_i1e(x: tf.Tensor) -> tf.Tensor:
    """exp(-|x|)·I₁(x), whose derivative is i0e - i1e·(sign(x) + 1/x), and ½ at zero."""
    return _in_float64(tf.math.bessel_i1e, x)


def _in_float64(bessel: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    # TensorFlow's gradients are the right formulas, but their terms cancel to one part in 2|x|.
    (x,) = as_floats(x)
    return tf.cast(bessel(tf.cast(x, tf.float64)), x.dtype)


def masked_attention(
    queries: tf.Tensor,
    keys: tf.Tensor,
    values: tf.Tensor,
    allowed: tf.Tensor,
    *,
    dropout: float = 0.0,
    seed: Seed | None = None,
) -> tf.Tensor:
    """Scaled dot-product attention over the allowed keys. A query with none gives zeros.

    `queries`, `keys` and `values` are [..., heads, tokens, depth]. `allowed` is boolean, broadcasts
    to [..., queries, keys], and is shared by the heads.
    """
    queries, keys, values = as_floats(queries, keys, values)
    depth = tf.cast(tf.shape(queries)[-1], queries.dtype)
    scores = tf.matmul(queries * tf.math.rsqrt(depth), keys, transpose_b=True)
    return _attend(scores, values, tf.convert_to_tensor(allowed, tf.bool), dropout, seed)


def masked_self_attention(
    pair_scores: tf.Tensor,
    values: tf.Tensor,
    token_mask: tf.Tensor,
    *,
    dropout: float = 0.0,
    seed: Seed | None = None,
) -> tf.Tensor:
    """Attention within a sequence, by scores that the caller has learned. A masked token gives zeros.

    `pair_scores` is [..., heads, tokens, tokens], `values` is [..., heads, tokens, depth], and the
    boolean `token_mask` is [..., tokens].
    """
    pair_scores, values = as_floats(pair_scores, values)
    token_mask = tf.convert_to_tensor(token_mask, tf.bool)
    return _attend(pair_scores, values, token_mask[..., :, None] & token_mask[..., None, :], dropout, seed)


def _attend(
    scores: tf.Tensor, values: tf.Tensor, allowed: tf.Tensor, dropout: float, seed: Seed | None
) -> tf.Tensor:
    if allowed.shape.rank >= scores.shape.rank:
        raise OptionError(f"the heads share one mask, so its rank is too high for scores {scores.shape}")
    allowed = allowed[..., None, :, :]
    has_keys = tf.reduce_any(allowed, axis=-1, keepdims=True)
    zero, minus_infinity = (tf.constant(value, scores.dtype) for value in (0.0, -math.inf))
    # A row of -inf alone would give NaN, so an empty row goes through the softmax as zeros.
    weights = tf.nn.softmax(tf.where(allowed, scores, tf.where(has_keys, minus_infinity, zero)))
    weights = tf.where(has_keys, weights, zero)
    if dropout:
        if seed is None:
            raise OptionError("attention with dropout needs a seed")
        weights = tf.nn.experimental.stateless_dropout(weights, dropout, stateless_seed(seed))
    return tf.matmul(weights, values)
