import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops import estimators


@pytest.mark.parametrize("baseline", [0.0, 0.8])
def test_reinforce_averages_to_the_gradient_of_the_expected_reward(baseline, rng):
    logits = tf.Variable(rng.normal(size=(2, 3)))
    episodes = np.array(list(itertools.product(range(3), repeat=2)))
    correct = episodes.sum(axis=1) == 2
    with tf.GradientTape(persistent=True) as tape:
        log_policy = tf.transpose(tf.gather(tf.nn.log_softmax(logits), episodes.T, batch_dims=1))
        chances = tf.exp(tf.reduce_sum(log_policy, axis=1))
        expected_reward = tf.reduce_sum(chances * np.float64(correct))
        average_loss = sum(
            chance * estimators.reinforce_loss(log_policy[n : n + 1], [baseline], correct[n : n + 1])
            for n, chance in enumerate(chances.numpy())
        )
    assert_allclose(tape.gradient(average_loss, logits), -tape.gradient(expected_reward, logits), atol=1e-12)


def test_the_baseline_learns_from_its_squared_error_alone(traced, gradients, rng):
    def loss(log_policy, baseline, task_loss):
        return estimators.reinforce_loss(log_policy, baseline, [True, False], task_loss)

    log_policy, baseline = -rng.exponential(size=(2, 3)), np.array([0.3, 0.6])
    arrays = log_policy, baseline, np.array([1.0, 2.0])
    advantage = [1, 0] - baseline
    assert_allclose(traced(loss, *arrays), np.mean(advantage**2 - log_policy.sum(1) * advantage) + 1.5)
    policy_slopes, baseline_slopes, task_slopes = gradients(loss, *arrays)
    assert_allclose(policy_slopes, np.tile(-advantage[:, None] / 2, 3))
    assert_allclose(baseline_slopes, -advantage)
    assert_allclose(task_slopes, 0.5)


def test_reinforce_accepts_episodes_of_no_steps(traced):
    assert traced(estimators.reinforce_loss, np.zeros((1, 0), np.float32), [0.5], [True]) == 0.25


def test_reinforce_refuses_a_baseline_that_would_broadcast():
    with pytest.raises(ValueError, match="rank"):
        estimators.reinforce_loss(tf.zeros([2, 3]), tf.zeros([2, 1]), [True, False])


def mean_outer_product(vectors):
    return np.mean([np.outer(row, row) for row in vectors.reshape(-1, vectors.shape[-1])], axis=0)


@pytest.mark.parametrize("positions", [(), (2, 3)])
def test_kfac_factors_undo_the_batch_mean_and_the_loss_scale(positions, traced, rng):
    inputs, own_gradients = rng.normal(size=(5, *positions, 3)), rng.normal(size=(5, *positions, 2))
    with_ones = np.concatenate([inputs, np.ones_like(inputs[..., :1])], axis=-1)
    expected = mean_outer_product(with_ones), mean_outer_product(own_gradients)
    arrays = inputs, own_gradients * 128 / 5
    full = traced(estimators.kfac_factors, *arrays, loss_scale=128)
    diagonal = traced(estimators.kfac_factors, *arrays, loss_scale=128, diagonal=True)
    for matrix, vector, oracle in zip(full, diagonal, expected, strict=True):
        assert_allclose(matrix, oracle)
        assert vector.ndim == 1
        assert_allclose(vector, np.diag(oracle))


def test_curvature_of_float16_values_is_summed_in_float32(traced):
    values = np.full((4096, 1), 300, np.float16)
    inputs, gradients = traced(estimators.kfac_factors, values, values, bias=False)
    assert_allclose([inputs.item(), gradients.item()], [300**2, (300 * 4096) ** 2], rtol=1e-4)
    assert_allclose(traced(estimators.batch_norm_fisher, values, values, scale=False), gradients, rtol=1e-4)


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("bias", [False, True])
def test_the_kfac_step_is_the_dense_kronecker_solve(bias, diagonal, check_against, rng):
    # Three examples, so that A is singular.
    factors = estimators.kfac_factors(
        rng.normal(size=(3, 4)), rng.normal(size=(3, 2)), bias=bias, diagonal=diagonal
    )
    system = np.kron(*(np.diag(factor) if diagonal else factor for factor in factors))
    system += 0.5 * np.eye(len(system))

    def step(kernel_gradient, bias_gradient=None):
        typed = estimators.KroneckerFactors(*(tf.cast(factor, kernel_gradient.dtype) for factor in factors))
        kernel_step, bias_step = estimators.kfac_step(typed, kernel_gradient, bias_gradient, damping=0.5)
        assert kernel_step.shape.rank == 3
        return tf.concat([tf.reshape(kernel_step, [-1]), *([bias_step] if bias else [])], axis=0)

    def oracle(*gradients):
        return np.linalg.solve(system, np.concatenate([gradient.ravel() for gradient in gradients]))

    check_against(step, oracle, rng.normal(size=(2, 2, 2)), *([rng.normal(size=2)] if bias else []))


def test_a_slightly_negative_eigenvalue_does_not_cancel_the_damping():
    factors = estimators.KroneckerFactors(tf.constant([[-1e-7]]), tf.constant([[1.0]]))
    assert_allclose(estimators.kfac_step(factors, [[1.0]], damping=1e-7)[0], [[1e7]], rtol=1e-5)


@pytest.mark.parametrize(
    ("shapes", "damping", "cause"),
    [([(2,), (2, 2)], 1.0, "both be"), ([(3,), (2,)], 1.0, "have a bias"), ([(2,), (2,)], 0.0, "damping")],
)
def test_kfac_refuses_factors_that_do_not_fit_and_zero_damping(shapes, damping, cause):
    with pytest.raises((OptionError, tf.errors.InvalidArgumentError), match=cause):
        estimators.kfac_step(estimators.KroneckerFactors(*map(tf.ones, shapes)), tf.eye(2), damping=damping)


@pytest.mark.parametrize("shape", [(4, 3), (4, 2, 5, 3)])
def test_the_batch_norm_fisher_matches_per_example_autodiff(shape, traced, rng):
    normalized, wanted = rng.normal(size=(2, *shape))
    parameters = tf.Variable(rng.normal(size=6))
    with tf.GradientTape(persistent=True) as tape:
        outputs = parameters[:3] * normalized + parameters[3:]
        example_losses = [tf.reduce_sum(errors**2) for errors in tf.unstack(tf.tanh(outputs) - wanted)]
        scaled_loss = 8 * tf.reduce_mean(example_losses)
    expected = mean_outer_product(np.array([tape.gradient(loss, parameters) for loss in example_losses]))

    def fisher(**halves):
        output_gradients = tape.gradient(scaled_loss, outputs)
        return traced(estimators.batch_norm_fisher, normalized, output_gradients, loss_scale=8, **halves)

    assert_allclose(fisher(), expected)
    assert_allclose(fisher(center=False), expected[:3, :3])
    assert_allclose(fisher(scale=False), expected[3:, 3:])


def test_the_batch_norm_fisher_refuses_rank_three_and_no_parameters():
    with pytest.raises(OptionError, match="rank 2 or 4"):
        estimators.batch_norm_fisher(tf.ones([2, 2, 2]), tf.ones([2, 2, 2]))
    with pytest.raises(OptionError, match="neither"):
        estimators.batch_norm_fisher(tf.eye(2), tf.eye(2), scale=False, center=False)


@pytest.fixture
def statistics():
    """A batch norm's moving mean and variance, holding stale values."""
    return tf.Variable([7.0, 7.0]), tf.Variable([7.0, 7.0])


@pytest.mark.parametrize("in_graph", [False, True])
def test_refreshed_statistics_pool_uneven_batches_with_different_means(in_graph, statistics, rng):
    # The offset of 10,000 would swamp a float32 mean of squares.
    sizes_and_means = [(0, 0), (40, 10_000), (1, 10_020), (0, 0), (7, 9_995)]
    batches = [np.float32(rng.normal(mean, 1, (size, 3, 2))) for size, mean in sizes_and_means]
    if in_graph:
        dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=tf.TensorSpec([None] * 3))
        tf.function(estimators.refresh_batch_norm)(dataset, *statistics)
    else:
        estimators.refresh_batch_norm(iter(batches), *statistics)
    everything = np.concatenate(batches, dtype=np.float64)
    assert_allclose(statistics, [everything.mean((0, 1)), everything.var((0, 1))], rtol=1e-6)


@pytest.mark.parametrize(("shape", "cause"), [((0, 2), "empty"), ((3, 4), "number of channels")])
def test_a_failed_refresh_leaves_the_statistics_alone(shape, cause, statistics):
    dataset = tf.data.Dataset.from_tensor_slices(tf.ones(shape)).batch(2)
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        tf.function(estimators.refresh_batch_norm)(dataset, *statistics)
    assert_array_equal(statistics, 7)
