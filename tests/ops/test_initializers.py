import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops import initializers


@pytest.mark.parametrize("shape", [(5, 5), (7, 3), (3, 7), (3, 3, 2, 4), (2, 2, 9)])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(tf.float16, 1e-2), (tf.float32, 1e-5), (tf.float64, 1e-12)]
)
def test_the_gram_matrix_is_the_squared_gain(shape, dtype, tolerance, traced):
    kernel = traced(lambda: initializers.orthogonal(shape, 1.7, seed=0, dtype=dtype))
    assert (kernel.shape, kernel.dtype) == (shape, dtype.as_numpy_dtype)
    matrix = np.float64(kernel).reshape(-1, shape[-1])
    gram = matrix.T @ matrix if len(matrix) >= shape[-1] else matrix @ matrix.T
    assert_allclose(gram, 1.7**2 * np.eye(len(gram)), atol=tolerance)


def test_orthogonal_matrices_are_distributed_like_scipys():
    def draw(seed):
        return initializers.orthogonal([3, 3], seed=seed)

    ours = tf.function(lambda: tf.map_fn(draw, tf.range(1000), fn_output_signature=tf.float32))().numpy()
    theirs = stats.ortho_group.rvs(3, size=1000, random_state=0)
    for statistic in (lambda q: q[:, 0, 0], lambda q: q[:, 2, 1], lambda q: np.einsum("nii->n", q)):
        assert stats.ks_2samp(statistic(ours), statistic(theirs)).pvalue > 0.001
    assert stats.binomtest(int(np.sum(np.linalg.det(ours) > 0)), 1000).pvalue > 0.001


def test_a_zero_on_the_diagonal_of_r_erases_no_column(traced):
    q = traced(initializers.orthonormal_columns, np.float32([[1, 0], [2, 0], [2, 0]]))
    assert_allclose(q.T @ q, np.eye(2), atol=1e-6)
    assert_allclose(q[:, 0], [1 / 3, 2 / 3, 2 / 3], atol=1e-6)


@pytest.mark.parametrize("shape", [(3, 2, 2), (4, 3, 2, 5), (3, 2, 5, 3, 4)])
def test_a_delta_orthogonal_convolution_scales_norms_by_the_gain(shape, traced, rng):
    kernel = traced(lambda: initializers.delta_orthogonal(shape, 3.0, seed=0))
    signal = np.float32(rng.normal(size=(2, *[6] * (len(shape) - 2), shape[-2])))
    output = tf.nn.convolution(signal, kernel, padding="SAME")
    assert_allclose(np.linalg.norm(output, axis=-1), 3 * np.linalg.norm(signal, axis=-1), rtol=1e-5)
    assert_array_equal(np.argwhere(kernel.any(axis=(-2, -1))), [[(size - 1) // 2 for size in shape[:-2]]])


@pytest.mark.parametrize(
    ("initializer", "shape", "cause"),
    [
        (initializers.orthogonal, [4], "rank 2 or more"),
        (initializers.delta_orthogonal, [4, 4], "rank 3 to 5"),
        (initializers.delta_orthogonal, [1] * 6, "rank 3 to 5"),
        (initializers.delta_orthogonal, [3, 4, 2], "cannot keep norms"),
    ],
)
def test_unusable_shapes_are_refused(initializer, shape, cause):
    with pytest.raises(OptionError, match=cause):
        initializer(shape, seed=0)
