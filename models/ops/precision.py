"""Which floating-point type an op works in."""

import tensorflow as tf


def as_floats(*values: tf.Tensor | float) -> list[tf.Tensor]:
    """Convert to tensors of one type: that of the first value with a float type, or else float32.

    Python numbers go straight to that type. `tf.cast` would round them to float32 on the way.
    """
    dtypes = (tf.as_dtype(value.dtype) for value in values if hasattr(value, "dtype"))
    dtype = next((dtype for dtype in dtypes if dtype.is_floating), tf.float32)
    return [tf.convert_to_tensor(value, dtype) for value in values]


def working_dtype(dtype: tf.DType) -> tf.DType:
    """float64 for float64, and float32 for every narrower type."""
    return tf.float64 if dtype == tf.float64 else tf.float32


def widen(values: tf.Tensor) -> tf.Tensor:
    """The values in at least float32, since float16 sums overflow at 65504."""
    values = tf.convert_to_tensor(values)
    return tf.cast(values, working_dtype(values.dtype))


def full_matmul(a: tf.Tensor, b: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """A product that keeps all of float32's bits. While TF32 is on, as by default, a GPU would keep ten."""
    a, b = as_floats(a, b)
    if a.dtype != tf.float32 or not tf.config.experimental.tensor_float_32_execution_enabled():
        return tf.matmul(a, b, **transposes)
    return tf.cast(tf.matmul(tf.cast(a, tf.float64), tf.cast(b, tf.float64), **transposes), tf.float32)
