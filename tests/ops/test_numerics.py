import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops import numerics


def logsumexp(x, weights):
    return numerics.weighted_logsumexp(x, weights, -1)[0]


def test_weighted_logsumexp_matches_scipy_also_at_zero_weights(check_against, rng):
    check_against(
        logsumexp,
        lambda x, weights: special.logsumexp(x, -1, weights, return_sign=True)[0],
        rng.normal(size=(2, 4)),
        [[1, 0, 2, -0.3], [-3, 0.2, 0, 0]],
    )


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, (0, -1)])
def test_weighted_logsumexp_gives_scipys_sign_and_shape(axis, keepdims, traced, rng):
    x, weights = rng.normal(size=(2, 3, 4)), rng.normal(size=(3, 4))
    found = traced(numerics.weighted_logsumexp, x, weights, axis=axis, keepdims=keepdims)
    expected = special.logsumexp(x, axis, weights, keepdims, return_sign=True)
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("x", "weights", "expected"),
    [
        ([1000, 1000], [1, -3], (1000 + np.log(2), -1)),
        ([0, -138], [1e-30, 1e30], (np.log(1e-30 + 1e30 * np.exp(-138)), 1)),
        ([0, 0], [3e38, 3e38], (np.log(6e38), 1)),
        ([1000, 1], [0, 1], (1, 1)),
        ([np.inf, 1], [0, 1], (1, 1)),
        ([2, 2], [3, -3], (-np.inf, 0)),
        ([1, 2], [0, 0], (-np.inf, 0)),
        ([-np.inf, -np.inf], [1, 1], (-np.inf, 0)),
    ],
)
def test_weighted_logsumexp_survives_extremes_in_float32(x, weights, expected, gradients):
    x, weights = np.float32(x), np.float32(weights)
    assert_allclose(numerics.weighted_logsumexp(x, weights), expected, rtol=1e-6)
    assert np.isfinite(gradients(logsumexp, x, weights)).all()


def test_an_infinite_term_gives_an_infinite_sum_with_its_sign():
    assert_array_equal(numerics.weighted_logsumexp([np.inf, 0.0], [-1.0, 1.0]), [np.inf, -1])


BESSEL = [(numerics.bessel_i0e, special.i0e), (numerics.bessel_i1e, special.i1e)]


@pytest.mark.parametrize(("op", "oracle"), BESSEL)
def test_bessel_functions_match_scipy(op, oracle, check_against):
    check_against(op, oracle, [-30, -2, -1e-3, 0, 1e-3, 0.5, 9])


def test_the_slope_of_i1e_is_a_half_at_and_near_zero(gradients):
    assert_allclose(gradients(numerics.bessel_i1e, np.float32([0, 1e-30, -1e-12, 1e-8]))[0], 0.5, rtol=1e-6)


@pytest.mark.parametrize(("op", "oracle"), BESSEL)
def test_bessel_gradients_do_not_cancel_in_float32(op, oracle, gradients):
    x = np.array([-1e7, 1e4, 1e6])
    assert_allclose(gradients(op, np.float32(x))[0], (oracle(x + 1) - oracle(x - 1)) / 2, rtol=1e-5)


def attend_to_kept_keys(scores, values, allowed):
    output = np.zeros((*scores.shape[:3], values.shape[-1]))
    for example, head, query in np.ndindex(scores.shape[:3]):
        kept = allowed[example, query]
        if kept.any():
            weights = special.softmax(scores[example, head, query, kept])
            output[example, head, query] = weights @ values[example, head, kept]
    return output


def test_attention_is_the_softmax_over_kept_keys_and_zero_without_any(check_against, rng):
    allowed = np.array([[[1, 0, 1], [0, 0, 0]], [[1, 1, 1], [0, 1, 0]]], bool)
    check_against(
        lambda queries, keys, values: numerics.masked_attention(queries, keys, values, allowed),
        lambda q, k, values: attend_to_kept_keys(q @ k.swapaxes(-1, -2) / np.sqrt(3), values, allowed),
        rng.normal(size=(2, 2, 2, 3)),
        rng.normal(size=(2, 2, 3, 3)),
        rng.normal(size=(2, 2, 3, 2)),
    )


def test_self_attention_needs_both_tokens_of_a_pair(check_against, rng):
    tokens = np.array([[1, 0, 1], [0, 0, 0]], bool)
    pairs = np.array([np.outer(row, row) for row in tokens])
    check_against(
        lambda scores, values: numerics.masked_self_attention(scores, values, tokens),
        lambda scores, values: attend_to_kept_keys(scores, values, pairs),
        rng.normal(size=(2, 2, 3, 3)),
        rng.normal(size=(2, 2, 3, 2)),
    )


def test_no_score_is_large_enough_to_get_past_the_mask(traced):
    queries, keys, values = [[[1.0]]], [[[-1e30], [1e30]]], [[[5.0], [7.0]]]
    assert traced(numerics.masked_attention, queries, keys, values, [[True, False]]) == 5


def test_dropout_removes_attention_weights_and_rescales_the_rest(traced):
    scores, values = np.zeros((1, 64, 64)), np.eye(64)[None]
    weights = traced(numerics.masked_self_attention, scores, values, [True] * 64, dropout=0.25, seed=0)
    assert_allclose(np.unique(weights), [0, 1 / 64 / 0.75])
    assert np.mean(weights == 0) == pytest.approx(0.25, abs=0.03)


def test_attention_refuses_dropout_without_a_seed_and_a_mask_for_each_head():
    ones = tf.ones([2, 3, 3])
    with pytest.raises(OptionError, match="needs a seed"):
        numerics.masked_attention(ones, ones, ones, ones[0] > 0, dropout=0.1)
    with pytest.raises(OptionError, match="share one mask"):
        numerics.masked_attention(ones, ones, ones, ones > 0)
