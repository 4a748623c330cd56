"""Ways to run an op, and to check its gradient. TensorFlow is imported late, since it is an extra."""

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def traced():
    """Call an op under tf.function, with its arrays as graph inputs of unknown size; returns NumPy."""
    import tensorflow as tf

    def call(op, *arrays, **options):
        tensors = [tf.convert_to_tensor(array) for array in arrays]
        signature = [tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype) for tensor in tensors]
        # No AutoGraph: it is slow, and this also shows that the op does not rely on it.
        function = tf.function(lambda *inputs: op(*inputs, **options), signature, autograph=False)
        return tf.nest.map_structure(lambda t: None if t is None else t.numpy(), function(*tensors))

    return call


@pytest.fixture
def gradients(traced):
    """The gradients of sum(op(*arrays)) for each array, taken under tf.function; zeros if cut off."""
    import tensorflow as tf

    def differentiate(op, *arrays):
        def backward(*inputs):
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                total = tf.reduce_sum(op(*inputs))
            found = tape.gradient(total, inputs, unconnected_gradients="zero")
            return [tf.convert_to_tensor(gradient) for gradient in found]

        return traced(backward, *arrays)

    return differentiate


def central_differences(function, arrays, which, step=1e-6):
    slopes = np.zeros_like(arrays[which])
    for index in np.ndindex(slopes.shape):
        moved = [array.copy() for array in arrays]
        moved[which][index] += step
        above = function(*moved)
        moved[which][index] -= 2 * step
        slopes[index] = (above - function(*moved)) / (2 * step)
    return slopes


@pytest.fixture
def check_against(traced, gradients):
    """Check an op against a NumPy oracle: its value in float64, eager and traced, and in float32, and
    its gradients in both types against float64 finite differences of the oracle."""

    def check(op, oracle, *arrays):
        arrays = [np.array(array, np.float64) for array in arrays]
        narrow = [array.astype(np.float32) for array in arrays]
        expected = np.asarray(oracle(*arrays))
        value = traced(op, *arrays)
        assert (value.shape, value.dtype) == (expected.shape, np.float64)
        np.testing.assert_allclose(value, expected, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(op(*arrays), expected, rtol=1e-9, atol=1e-12)
        value = np.asarray(op(*narrow))
        assert value.dtype == np.float32
        np.testing.assert_allclose(value, expected, rtol=1e-4, atol=1e-5)

        # Uneven weights, since a plain sum of a softmax has no gradient to get wrong.
        mix = np.random.default_rng(1).uniform(0.5, 1.5, expected.shape)
        wide_slopes = gradients(lambda *inputs: op(*inputs) * mix, *arrays)
        narrow_slopes = gradients(lambda *inputs: op(*inputs) * mix.astype(np.float32), *narrow)
        for which in range(len(arrays)):
            slopes = central_differences(lambda *inputs: np.sum(oracle(*inputs) * mix), arrays, which)
            np.testing.assert_allclose(wide_slopes[which], slopes, rtol=1e-5, atol=1e-6)
            np.testing.assert_allclose(narrow_slopes[which], slopes, rtol=1e-3, atol=1e-4)

    return check


@pytest.fixture
def extreme_uniforms(monkeypatch):
    """Make TensorFlow's uniform sampler alternate between the two ends of its range, [0, 1)."""
    import tensorflow as tf

    def extremes(shape, seed, dtype):
        ends = np.array([0, 1 - np.finfo(dtype.as_numpy_dtype).eps], dtype.as_numpy_dtype)
        return tf.constant(np.resize(ends, np.asarray(shape)))

    monkeypatch.setattr(tf.random, "stateless_uniform", extremes)
