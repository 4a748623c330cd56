"""Orthogonal starting weights. Kernels are [..., inputs, outputs], as in TensorFlow."""

import math
from collections.abc import Sequence

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops.precision import working_dtype
from isthmus.models.ops.seeds import Seed, stateless_seed


def orthonormal_columns(matrix: tf.Tensor) -> tf.Tensor:
    """Q of a tall matrix's QR factors, with R's diagonal made non-negative.

    Without that choice of signs, Q of a normal matrix is not uniform over the orthogonal matrices.
    """
    q, r = tf.linalg.qr(matrix)
    # tf.sign would erase the column wherever the diagonal is 0.
    return tf.where(tf.linalg.diag_part(r) < 0, -q, q)


def orthogonal(
    shape: Sequence[int], gain: float = 1.0, *, seed: Seed, dtype: tf.DType = tf.float32
) -> tf.Tensor:
    """`gain` times a uniformly drawn orthogonal matrix, whose rows run over all axes but the last.

    Its columns are orthogonal if it is tall, and its rows if it is wide.
    """
    if len(shape) < 2:
        raise OptionError(f"an orthogonal kernel needs rank 2 or more, not shape {tuple(shape)}")
    rows, columns = math.prod(shape[:-1]), shape[-1]
    tall_shape = [max(rows, columns), min(rows, columns)]
    normal = tf.random.stateless_normal(tall_shape, stateless_seed(seed), dtype=working_dtype(dtype))
    tall = orthonormal_columns(normal)
    return tf.cast(gain * tf.reshape(tf.transpose(tall) if rows < columns else tall, shape), dtype)


def delta_orthogonal(
    shape: Sequence[int], gain: float = 1.0, *, seed: Seed, dtype: tf.DType = tf.float32
) -> tf.Tensor:
    """A 1-, 2- or 3-D convolution kernel that scales the norm of every input by `gain`.

    It is zero except at the centre tap, (size - 1) // 2 on each axis, where its rows are orthogonal.
    """
    if not 3 <= len(shape) <= 5:
        raise OptionError(f"a delta-orthogonal kernel needs rank 3 to 5, not shape {tuple(shape)}")
    *sizes, inputs, outputs = shape
    if inputs > outputs:
        raise OptionError(f"a kernel with {inputs} inputs and only {outputs} outputs cannot keep norms")
    centre = [(size - 1) // 2 for size in sizes]
    return tf.scatter_nd([centre], orthogonal([inputs, outputs], gain, seed=seed, dtype=dtype)[None], shape)
