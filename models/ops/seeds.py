"""Seeds, and the uniform noise that the samplers start from."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from isthmus.models.ops.precision import working_dtype

# An integer, or a pair of them, fixes the result. A generator advances at each call, in a graph too.
Seed: TypeAlias = int | Sequence[int] | tf.Tensor | tf.random.Generator
Shape: TypeAlias = Sequence[int] | tf.TensorShape | tf.Tensor


def stateless_seed(seed: Seed) -> tf.Tensor:
    """The pair of integers that TensorFlow's stateless random ops take."""
    if isinstance(seed, tf.random.Generator):
        return seed.make_seeds(1)[:, 0]
    pair = tf.cast(tf.convert_to_tensor(seed, dtype_hint=tf.int64), tf.int64)
    return tf.stack([pair, 0]) if pair.shape.rank == 0 else pair


def open_uniform(shape: Shape, seed: Seed, dtype: tf.DType) -> tf.Tensor:
    """Uniform on the open interval (0, 1), in at least float32 whatever `dtype` is."""
    dtype = working_dtype(dtype)
    # TensorFlow draws multiples of epsilon in [0, 1). Half a step up is exact, and misses both ends.
    half_step = float(np.finfo(dtype.as_numpy_dtype).eps) / 2
    return tf.random.stateless_uniform(shape, stateless_seed(seed), dtype=dtype) + half_step
