import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops import sampling

LOGITS = np.float32([0.5, -1, 2, 0])
DRAWS = 20_000


def follows(classes, probabilities):
    counts = np.bincount(classes, minlength=len(probabilities))
    expected = np.float64(probabilities) / np.sum(probabilities, dtype=np.float64) * len(classes)
    return stats.chisquare(counts, expected).pvalue > 0.001


@pytest.mark.parametrize(("dtype", "temperature"), [(np.float32, 0.1), (np.float32, 5), (np.float16, 1)])
def test_gumbel_softmax_argmax_follows_the_softmax(dtype, temperature, traced):
    logits = np.tile(LOGITS.astype(dtype), (DRAWS, 1))
    draws = traced(sampling.gumbel_softmax, logits, temperature=temperature, seed=1)
    assert draws.dtype == dtype
    assert_allclose(draws.sum(1), 1, atol=2e-3)
    assert follows(draws.argmax(1), special.softmax(LOGITS))


def test_gumbel_softmax_adds_gumbel_noise_before_the_temperature(traced):
    draws = traced(sampling.gumbel_softmax, np.tile([1.0, 0.0], (DRAWS, 1)), temperature=3, seed=1)
    # The difference of two Gumbel variables is logistic.
    assert stats.kstest(np.log(draws[:, 0] / draws[:, 1]), stats.logistic(1 / 3, 1 / 3).cdf).pvalue > 0.001


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_hard_gumbel_softmax_is_one_hot_with_the_soft_gradient(axis, traced, gradients, rng):
    logits, mix = rng.normal(size=(2, 2, 3, 4))
    soft = sampling.gumbel_softmax(logits, 0.7, seed=1, axis=axis).numpy()
    hard = traced(sampling.gumbel_softmax, logits, temperature=0.7, seed=1, axis=axis, hard=True)
    assert_array_equal(hard, soft == soft.max(axis, keepdims=True))
    expected = soft * (mix - np.sum(soft * mix, axis, keepdims=True)) / 0.7
    for is_hard in (False, True):
        (slope,) = gradients(
            lambda z, hard=is_hard: mix * sampling.gumbel_softmax(z, 0.7, seed=1, axis=axis, hard=hard),
            logits,
        )
        assert_allclose(slope, expected, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_gumbel_noise_is_finite_at_the_ends_of_the_uniform(dtype, extreme_uniforms):
    # The lowest noise goes to the first class. Finite noise is too small to overturn its lead.
    assert_allclose(sampling.gumbel_softmax(np.array([100, 0], dtype), 1.0, seed=0), [1, 0], atol=1e-6)


def test_an_impossible_class_gets_no_weight_and_leaves_the_temperature_learnable(gradients):
    logits = np.float32([1, -np.inf, 0])
    draw = sampling.gumbel_softmax(logits, 2.0, seed=1).numpy()
    _, slope = gradients(
        lambda z, temperature: sampling.gumbel_softmax(z, temperature, seed=1)[0], logits, 2.0
    )
    assert draw[1] == 0
    assert_allclose(slope, -draw[0] * draw[2] * np.log(draw[0] / draw[2]) / 2, rtol=1e-4)


def test_a_temperature_of_zero_is_refused_in_a_graph(traced):
    with pytest.raises(tf.errors.InvalidArgumentError, match="temperature must be positive"):
        traced(sampling.gumbel_softmax, LOGITS, 0.0, seed=1)


@pytest.mark.parametrize("offset", [0, -1000, 4e6])
def test_gumbel_max_passes_chi_square_however_large_the_logits(offset, traced):
    logits = np.tile(LOGITS[:, None] + np.float32(offset), DRAWS)
    assert follows(traced(sampling.gumbel_max, logits, seed=2, axis=0), special.softmax(LOGITS))


def test_gumbel_max_can_draw_a_class_whose_softmax_underflows(extreme_uniforms):
    logits = np.float16([0, -18.5])
    assert tf.nn.softmax(logits)[1] == 0
    assert sampling.gumbel_max(logits, seed=0) == 1


def test_only_greedy_gumbel_max_goes_without_noise_and_seed(traced):
    assert_array_equal(traced(sampling.gumbel_max, np.tile(LOGITS, (100, 1)), greedy=True), 2)
    with pytest.raises(OptionError, match="needs a seed"):
        sampling.gumbel_max(LOGITS)


def test_candidates_are_included_as_often_as_they_say():
    def draw(seed):
        return sampling.uniform_candidates([5, 1, 5], 4, 7, seed=seed)

    signature = sampling.Candidates(tf.int64, tf.float32)
    ids, inclusion = tf.function(lambda: tf.map_fn(draw, tf.range(2000), fn_output_signature=signature))()
    assert_array_equal(np.unique(ids[:, :2], axis=0), [[5, 1]])
    assert_allclose(np.unique(inclusion, axis=0), [[1, 1, 2 / 5, 2 / 5]])
    pairs = list(itertools.combinations([0, 2, 3, 4, 6], 2))
    assert follows([pairs.index(tuple(sorted(row))) for row in ids[:, 2:].numpy()], np.ones(len(pairs)))


@pytest.mark.parametrize("given", [[], [2], [2, 0, 1]])
def test_candidates_can_be_the_whole_population(given, traced):
    ids, inclusion = traced(sampling.uniform_candidates, np.int32(given), count=3, population=3, seed=0)
    assert sorted(ids) == [0, 1, 2]
    assert_array_equal(inclusion, 1)


@pytest.mark.parametrize(
    ("given", "count", "cause"),
    [([0], 6, "cannot draw"), ([0, 1, 2], 2, "more given"), ([5], 2, "outside"), ([-1], 2, "outside")],
)
def test_impossible_candidates_are_refused(given, count, cause):
    with pytest.raises((OptionError, tf.errors.InvalidArgumentError), match=cause):
        sampling.uniform_candidates(given, count, 5, seed=0)


def test_signed_uniform_passes_kolmogorov_smirnov(traced):
    def cdf(x):
        return (stats.uniform.cdf(x, -3, 2) + stats.uniform.cdf(x, 1, 2)) / 2

    assert stats.kstest(traced(lambda: sampling.signed_uniform([DRAWS], 1, 3, seed=3)), cdf).pvalue > 0.001


def test_signed_uniform_has_no_zero_sign_even_in_float16():
    # One float16 uniform in 1024 is exactly the midpoint, whose tf.sign would be 0.
    values = sampling.signed_uniform([DRAWS], 1, 3, seed=3, dtype=tf.float16).numpy()
    assert values.dtype == np.float16
    assert np.abs(values).min() >= 1


def test_complex_signed_uniform_has_one_sign_and_two_independent_magnitudes(traced):
    values = traced(lambda: sampling.signed_uniform([DRAWS], 1, 3, seed=3, dtype=tf.complex128))
    assert values.dtype == np.complex128
    assert_array_equal(np.sign(values.real), np.sign(values.imag))
    real, imaginary = np.abs(values.real), np.abs(values.imag)
    for magnitudes in (real, imaginary):
        assert stats.kstest(magnitudes, stats.uniform(1, 2).cdf).pvalue > 0.001
    assert follows(4 * (values.real > 0) + 2 * (real > 2) + (imaginary > 2), np.ones(8))


def test_latents_are_clipped_and_not_truncated(traced):
    latents = traced(lambda: sampling.clipped_normal([DRAWS], seed=4))
    end = stats.norm.cdf(-0.5)
    assert follows(1 * (latents == -0.5) + 2 * (latents == 0.5), [1 - 2 * end, end, end])
    assert stats.kstest(latents[np.abs(latents) < 0.5], stats.truncnorm(-0.5, 0.5).cdf).pvalue > 0.001


def test_each_state_is_decoded_with_its_own_latents(traced, gradients, rng):
    def decode(states):
        return sampling.decode_clipped_latents(tf.add, states, draws=5, latent_size=2, seed=4)

    states = rng.normal(size=(3, 2))
    latents = sampling.clipped_normal([15, 2], seed=4, dtype=tf.float64).numpy().reshape(3, 5, 2)
    expected = np.tanh(states[:, None] + latents)
    assert_allclose(traced(decode, states), expected)
    assert_allclose(gradients(decode, states)[0], np.sum(1 - expected**2, axis=1))


@pytest.mark.parametrize("shape", [(3, 2), (3, 4, 2)])
@pytest.mark.parametrize(("apply_tanh", "squash"), [(True, np.tanh), (False, np.positive)])
def test_given_latents_are_decoded_unclipped_with_or_without_tanh(
    shape, apply_tanh, squash, check_against, rng
):
    check_against(
        lambda states, latents: sampling.decode_clipped_latents(
            tf.multiply, states, latents=latents, apply_tanh=apply_tanh
        ),
        lambda states, latents: squash(np.einsum("sd,s...d->s...d", states, latents)),
        rng.normal(size=(3, 2)),
        rng.normal(size=shape),
    )


def test_latents_are_either_drawn_or_given_for_each_state():
    states = tf.zeros([3, 2])
    for arguments in ({"draws": 2, "latent_size": 2}, {"latents": states, "seed": 1}, {"latents": states[0]}):
        with pytest.raises(OptionError, match="latents"):
            sampling.decode_clipped_latents(tf.add, states, **arguments)
    with pytest.raises(tf.errors.InvalidArgumentError, match="number of states"):
        sampling.decode_clipped_latents(tf.add, states, latents=tf.zeros([1, 3, 2]))
