import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus import OptionError
from isthmus.models.ops import losses


def sample(true_ids, sampled_ids, rng):
    return {
        "true_ids": np.int64(true_ids),
        "true_expected_counts": np.float32(rng.uniform(0.1, 1, np.shape(true_ids))),
        "sampled_ids": np.int64(sampled_ids),
        "sampled_expected_counts": np.float32(rng.uniform(0.1, 1, np.shape(sampled_ids))),
    }


@pytest.fixture
def layer(rng):
    """Inputs, class weights and class biases."""
    return [np.float32(rng.normal(size=shape)) for shape in [(3, 4), (9, 4), (9,)]]


@pytest.mark.parametrize("true_ids", [[[1], [4], [8]], [[1, 2], [4, 0], [8, 7]]])
def test_sampled_softmax_matches_tensorflow_with_accidental_hits(true_ids, layer, traced, gradients, rng):
    drawn = sample(true_ids, [0, 4, 5, 1], rng)

    def ours(*layer):
        return losses.sampled_softmax_loss(*layer, **drawn)

    def theirs(inputs, weights, biases, mask_hits=True):
        fixed = drawn["sampled_ids"], drawn["true_expected_counts"], drawn["sampled_expected_counts"]
        labels = drawn["true_ids"]
        return tf.nn.sampled_softmax_loss(
            weights, biases, labels, inputs, 4, 9, labels.shape[1], fixed, mask_hits
        )

    assert not np.allclose(theirs(*layer), theirs(*layer, mask_hits=False), rtol=1e-2)
    assert_allclose(traced(ours, *layer), theirs(*layer), rtol=1e-5)
    for found, expected in zip(gradients(ours, *layer), gradients(theirs, *layer), strict=True):
        assert_allclose(found, expected, atol=1e-5)


def test_sampled_softmax_without_the_correction_is_cross_entropy_over_the_ids(layer, check_against, rng):
    ids = {"true_ids": [[1], [4], [8]], "sampled_ids": [0, 5]}

    def oracle(inputs, weights, biases):
        logits = np.take_along_axis(
            inputs @ weights.T + biases, np.array([[1, 0, 5], [4, 0, 5], [8, 0, 5]]), 1
        )
        return -special.log_softmax(logits, axis=1)[:, 0]

    check_against(
        lambda *layer: losses.sampled_softmax_loss(*layer, **ids, subtract_log_q=False), oracle, *layer
    )
    with_counts = losses.sampled_softmax_loss(*layer, **sample(**ids, rng=rng), subtract_log_q=False)
    assert_allclose(with_counts, oracle(*layer), rtol=1e-4)
    with pytest.raises(OptionError, match="expected counts"):
        losses.sampled_softmax_loss(*layer, **ids)


def test_sampled_softmax_does_not_train_the_expected_counts(layer, gradients):
    def loss(true, sampled):
        ids = {"true_ids": [[1], [4], [8]], "sampled_ids": [0, 5]}
        return losses.sampled_softmax_loss(
            *layer, **ids, true_expected_counts=true, sampled_expected_counts=sampled
        )

    for slope in gradients(loss, np.float32([[0.1], [0.2], [0.3]]), np.float32([0.4, 0.5])):
        assert_array_equal(slope, 0)


def test_sampled_softmax_gives_the_class_weights_a_sparse_gradient(layer, rng):
    inputs, weights, biases = map(tf.Variable, layer)
    with tf.GradientTape() as tape:
        loss = losses.sampled_softmax_loss(inputs, weights, biases, **sample([[1], [4], [8]], [0], rng))
    assert sorted(tape.gradient(loss, weights).indices.numpy()) == [0, 1, 4, 8]


def cosines(features, weights):
    return features @ weights.T / np.outer(np.linalg.norm(features, axis=1), np.linalg.norm(weights, axis=1))


def test_arcface_matches_numpy(check_against, rng):
    labels = np.array([0, 3, 1])

    def oracle(features, weights):
        angles = np.arccos(cosines(features, weights)) + 0.5 * np.eye(4)[labels]
        assert angles.max() < np.pi
        return -special.log_softmax(64 * np.cos(angles), axis=1)[range(3), labels]

    features, weights = rng.normal(size=(3, 6)), rng.normal(size=(4, 6))
    check_against(lambda *arrays: losses.arcface_loss(*arrays, labels), oracle, features, weights)


def test_arcface_without_a_margin_is_cross_entropy_of_scaled_cosines(check_against, rng):
    check_against(
        lambda features, weights: losses.arcface_loss(features, weights, [2, 0], margin=0, scale=10),
        lambda features, weights: -special.log_softmax(10 * cosines(features, weights), 1)[[0, 1], [2, 0]],
        rng.normal(size=(2, 3)),
        rng.normal(size=(4, 3)),
    )


def test_arcface_loss_rises_with_the_angle_all_the_way_to_pi_without_a_jump(traced):
    angles = np.linspace(0, np.pi, 400)
    features = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    rises = np.diff(traced(losses.arcface_loss, features, np.eye(3)[[0, 2]], [0] * 400, scale=1.0))
    assert 0 < rises.min() < rises.max() < angles[1]


def test_arcface_is_finite_for_parallel_and_opposite_vectors(traced, gradients, rng):
    def loss(features, weights):
        return losses.arcface_loss(features, weights, np.tile(np.arange(30), 2))

    weights = np.float32(rng.normal(size=(30, 7)))
    features = np.concatenate([weights, -weights])
    assert np.isfinite(traced(loss, features, weights)).all()
    for slope in gradients(loss, features, weights):
        assert np.abs(slope).max() < 1000


def test_arcface_puts_zero_vectors_at_right_angles_and_does_not_move_them(traced, gradients):
    def loss(features, weights):
        return losses.arcface_loss(features, weights, [0, 1])

    vectors = np.float32([[0, 0], [1, 2]]), np.float32([[2, -1], [0, 0]])
    assert_allclose(traced(loss, *vectors), np.logaddexp(0, 64 * np.sin(0.5)), rtol=1e-5)
    feature_slopes, weight_slopes = gradients(loss, *vectors)
    assert_array_equal([feature_slopes[0], weight_slopes[1]], 0)


@pytest.mark.parametrize("length", [1e-25, 1e25])
def test_arcface_ignores_length_even_where_its_square_leaves_float32(length, layer):
    features, weights, _ = layer
    expected = losses.arcface_loss(features, weights, [0, 1, 2])
    assert_allclose(
        losses.arcface_loss(features * np.float32(length), weights, [0, 1, 2]), expected, rtol=1e-4
    )


@pytest.mark.parametrize("label", [-1, 9])
def test_a_label_outside_the_classes_is_refused_in_a_graph(label, layer, traced):
    features, weights, _ = layer
    with pytest.raises(tf.errors.InvalidArgumentError, match="outside the classes"):
        traced(losses.arcface_loss, features, weights, [0, 1, label])
    with pytest.raises(tf.errors.InvalidArgumentError, match="outside the classes"):
        traced(losses.sharded_softmax_loss, features @ weights.T, [0, 1, label])


def test_pointer_sentinel_loss_matches_numpy(check_against, rng):
    # The targets are in the window twice, in the vocabulary only, and in the window only.
    windows, targets = np.array([[1, 2, 1], [0, 2, 2], [7, 0, 3]]), np.array([1, 3, 7])

    def oracle(vocabulary_logits, pointer_logits):
        shares = special.softmax(pointer_logits, axis=1)
        gate, copied = shares[:, -1], np.sum(shares[:, :-1] * (windows == targets[:, None]), axis=1)
        vocabulary = np.pad(special.softmax(vocabulary_logits, axis=1), [(0, 0), (0, 4)])[range(3), targets]
        return -np.log(gate * vocabulary + copied) - np.log(gate + copied)

    check_against(
        lambda *logits: losses.pointer_sentinel_loss(*logits, windows, targets),
        oracle,
        rng.normal(size=(3, 4)),
        rng.normal(size=(3, 4)),
    )


def test_the_pointer_sentinel_mixture_sums_to_one(traced, rng):
    rows = rng.normal(size=4), [0.3, -1, 2, -np.inf, 0.5], [1, 6, 1, 0]
    repeated = [np.tile(row, (9, 1)) for row in rows]
    log_probabilities = traced(losses.pointer_sentinel_log_probability, *repeated, np.arange(-1, 8))
    assert np.exp(log_probabilities).sum() == pytest.approx(1, abs=1e-12)


def test_pointer_sentinel_has_no_floor_and_keeps_its_second_term_without_a_match(traced):
    # ln g = -200 and ln p_vocabulary = -300, both far below what float32 holds as a probability.
    assert_allclose(traced(losses.pointer_sentinel_loss, [[0.0, -300]], [[0.0, -200]], [[0]], [1]), [700])


def test_a_target_that_cannot_be_produced_has_infinite_loss_but_no_nan_gradient(gradients):
    def loss(vocabulary_logits, pointer_logits):
        return losses.pointer_sentinel_loss(vocabulary_logits, pointer_logits, [[0]], [5])

    logits = np.zeros((2, 1, 2), np.float32)
    assert loss(*logits) == np.inf
    assert_allclose(gradients(loss, *logits), [[[0, 0]], [[0.5, -0.5]]])
