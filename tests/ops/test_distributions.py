import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

pytest.importorskip("tensorflow")

from isthmus.models.ops import distributions


def softmax(logits):
    return special.softmax(logits, axis=-1)


def test_entropy_matches_scipy(check_against, rng):
    check_against(
        distributions.categorical_entropy,
        lambda logits: stats.entropy(softmax(logits), axis=-1),
        rng.normal(size=(2, 3, 4)),
    )


def test_kl_matches_scipy_and_broadcasts(check_against, rng):
    check_against(
        distributions.categorical_kl,
        lambda p, q: stats.entropy(softmax(p), np.broadcast_to(softmax(q), p.shape), axis=-1),
        rng.normal(size=(2, 3, 4)),
        rng.normal(size=(3, 4)),
    )


def test_lookup_uses_the_softmax_and_not_the_share_of_the_sum(check_against, rng):
    indices = rng.integers(4, size=(2, 3))
    check_against(
        lambda logits: distributions.categorical_log_probability(logits, indices),
        lambda logits: np.log(np.take_along_axis(softmax(logits), indices[..., None], -1)[..., 0]),
        rng.uniform(1, 3, size=(2, 3, 4)),
    )


@pytest.mark.parametrize(
    "op",
    [
        lambda p, q: distributions.categorical_entropy(p),
        lambda p, q: distributions.categorical_kl(p, q),
        lambda p, q: distributions.categorical_log_probability(p, [1]),
    ],
    ids=["entropy", "kl", "lookup"],
)
def test_an_impossible_class_changes_neither_value_nor_gradient(op, traced, gradients):
    short = np.float32([[0.5, 2]]), np.float32([[1, -1]])
    padded = [np.append(logits, np.float32([[-np.inf]]), axis=1) for logits in short]
    assert_allclose(traced(op, *padded), op(*short), rtol=1e-6)
    for found, expected in zip(gradients(op, *padded), gradients(op, *short), strict=True):
        assert_allclose(found, np.append(expected, [[0]], axis=1), atol=1e-6)


def test_kl_is_infinite_only_where_q_rules_out_what_p_allows(traced):
    p = np.float32([[0, 0], [0, -200], [0, -np.inf]])
    q = np.float32([[0, -np.inf], [0, -np.inf], [0, 0]])
    assert_allclose(traced(distributions.categorical_kl, p, q), [np.inf, np.inf, np.log(2)], rtol=1e-6)


def test_laplace_cdf_matches_scipy(check_against, rng):
    check_against(distributions.laplace_cdf, stats.laplace.cdf, 3 * rng.normal(size=(4, 2)), [0.3, -1], 1.7)


def test_laplace_cdf_keeps_its_left_tail_in_float32(traced):
    x = np.float32([-20, -50, -80])
    assert_allclose(traced(distributions.laplace_cdf, x), stats.laplace.cdf(x), rtol=1e-5)


def test_laplace_cdf_has_the_density_as_its_slope_at_the_centre(gradients):
    assert_allclose(gradients(distributions.laplace_cdf, 1.0, 1.0, 2.0), [0.25, -0.25, 0])


def test_laplace_cdf_is_flat_far_out_and_at_infinity(traced, gradients):
    arguments = np.float32([-np.inf, -1e30, 1e30, np.inf]), 0.0, 0.5
    assert_array_equal(traced(distributions.laplace_cdf, *arguments), [0, 0, 1, 1])
    for slope in gradients(distributions.laplace_cdf, *arguments):
        assert_array_equal(slope, 0)


def test_laplace_samples_pass_kolmogorov_smirnov(traced):
    samples = traced(lambda: distributions.laplace_sample([20_000], 1.5, 0.7, seed=1))
    assert stats.kstest(samples, stats.laplace(1.5, 0.7).cdf).pvalue > 0.001


def test_laplace_samples_are_differentiable_in_location_and_scale(gradients):
    standard = distributions.laplace_sample([5], seed=1)
    slopes = gradients(lambda *parameters: distributions.laplace_sample([5], *parameters, seed=1), 1.5, 0.7)
    assert_allclose(slopes, [5, np.sum(standard)], rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_laplace_samples_are_finite_and_symmetric_at_the_ends_of_the_noise(dtype, extreme_uniforms):
    low, high = distributions.laplace_sample([2], dtype(0), seed=0).numpy()
    assert low.dtype == dtype
    assert 15 < high == -low < 40


def test_laplace_from_uniform_is_scipys_quantile_function(check_against):
    check_against(
        distributions.laplace_from_uniform,
        lambda uniform, location, scale: stats.laplace.ppf((uniform + 1) / 2, location, scale),
        [-0.9, -0.2, 0, 0.6],
        0.3,
        2,
    )


def test_laplace_from_uniform_keeps_tiny_values():
    uniform = np.float32([-1e-10, 1e-10])
    assert_allclose(distributions.laplace_from_uniform(uniform), uniform, rtol=1e-6)


@pytest.mark.parametrize("scale_shape", [(2, 3), (2, 1), ()])
def test_gaussian_log_density_matches_scipy_in_float64(scale_shape, check_against, rng):
    check_against(
        distributions.diagonal_gaussian_log_density,
        lambda x, mean, log_scale: stats.norm.logpdf(x, mean, np.exp(log_scale)).sum(-1),
        rng.normal(size=(2, 3)),
        rng.normal(size=3),
        rng.normal(size=scale_shape),
    )


def test_python_numbers_are_not_rounded_to_float32():
    found = distributions.diagonal_gaussian_log_density([0.7], np.float64(0.3), 0.1)
    assert_allclose(found, stats.norm.logpdf(0.7, 0.3, np.exp(0.1)), rtol=1e-14)
