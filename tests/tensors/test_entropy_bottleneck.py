"""The layer's mathematics: its density, gradients, quantiles and tables."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from isthmus import ModelError, OptionError

tf = pytest.importorskip("tensorflow")

from isthmus.models import EntropyBottleneck  # noqa: E402
from isthmus.models.density import lower_bound  # noqa: E402
from isthmus.tensors.tables import quantize_masses  # noqa: E402


def logistic_bottleneck(channels=1, **arguments):
    """With no biases, the starting density is a logistic of scale init_scale about zero."""
    bottleneck = EntropyBottleneck(**arguments)
    bottleneck.build((None, channels))
    for bias in bottleneck._biases:
        bias.assign(tf.zeros(bias.shape, bias.dtype))
    return bottleneck


def logistic_mass(values, scale):
    return stats.logistic.cdf(0.5 - np.abs(values), scale=scale) - stats.logistic.cdf(
        -0.5 - np.abs(values), scale=scale
    )


def gradients(loss, variables):
    with tf.GradientTape() as tape:
        value = loss()
    return tape.gradient(value, variables)


@pytest.mark.parametrize("filters", [(3, 3, 3), (2, 5), ()])
def test_each_channel_starts_as_a_logistic_of_its_init_scale(filters):
    scales = np.array([0.001, 0.3, 10, 100])
    bottleneck = logistic_bottleneck(
        4, init_scale=scales, filters=filters, likelihood_bound=0, dtype="float64"
    )
    values = np.linspace(-8, 8, 33)[:, None] * scales
    np.testing.assert_allclose(bottleneck.likelihood(values), logistic_mass(values, scales), rtol=1e-6)


def test_the_right_tail_is_as_accurate_as_the_left():
    values = np.float32([[-60], [-20], [20], [60]])
    likelihood = logistic_bottleneck(init_scale=1, likelihood_bound=0).likelihood(values)
    np.testing.assert_allclose(likelihood, logistic_mass(np.float64(values), 1), rtol=1e-3)


@pytest.mark.parametrize("escape", [True, False])
def test_the_bin_centred_on_the_median_is_not_empty(escape):
    bottleneck = logistic_bottleneck(init_scale=1, escape=escape)
    np.testing.assert_allclose(bottleneck.likelihood([[0.0]]), logistic_mass(0, 1), rtol=1e-5)
    (table,) = bottleneck.tables()
    assert np.diff(table.quantized_cdf)[-table.offset] / 2**16 == pytest.approx(logistic_mass(0, 1), rel=0.01)


def test_the_likelihoods_of_any_weights_sum_to_one(shaken):
    likelihood = shaken(likelihood_bound=0).likelihood(np.tile(np.arange(-3000, 3000)[:, None], 3))
    np.testing.assert_allclose(np.sum(likelihood, axis=0), 1, atol=1e-4)


def test_the_likelihood_follows_weights_that_change_after_tracing():
    bottleneck, wider = logistic_bottleneck(init_scale=1), logistic_bottleneck(init_scale=5)
    traced = tf.function(lambda: bottleneck.likelihood(tf.ones((1, 1))))
    np.testing.assert_allclose(traced(), logistic_mass(1, 1), rtol=1e-4)
    bottleneck.set_weights(wider.get_weights())
    np.testing.assert_allclose(traced(), logistic_mass(1, 5), rtol=1e-4)


def test_the_rate_gradient_matches_finite_differences(shaken):
    bottleneck, values = shaken(dtype="float64"), np.float64([[0.3, -1, 2], [1, 0.2, -0.7]])

    def rate():
        return -tf.reduce_sum(tf.math.log(bottleneck.likelihood(values)))

    variables = bottleneck.density_variables
    for variable, gradient in zip(variables, gradients(rate, variables), strict=True):
        start, rates = variable.numpy(), []
        direction = np.random.default_rng(0).normal(size=start.shape)
        for step in (1e-6, -1e-6, 0):
            variable.assign(start + step * direction)
            rates.append(float(rate()))
        assert (rates[0] - rates[1]) / 2e-6 == pytest.approx(np.sum(gradient * direction), rel=1e-4, abs=1e-7)


def test_below_the_bound_only_a_gradient_that_raises_the_value_passes():
    values = tf.Variable([0.5, 0.5, 1.0, 2.0])
    (gradient,) = gradients(lambda: lower_bound(values * 1, 1.0) * [-3, 3, 3, 3], [values])
    np.testing.assert_array_equal(gradient, [-3, 0, 3, 3])


def test_an_outlier_at_the_bound_is_still_pulled_in():
    bottleneck, outliers = logistic_bottleneck(init_scale=1), tf.Variable([[30.0], [-30.0]])
    np.testing.assert_array_equal(bottleneck.likelihood(outliers), np.float32([[1e-9], [1e-9]]))
    (gradient,) = gradients(lambda: -tf.math.log(bottleneck.likelihood(outliers)), [outliers])
    assert gradient[0] > 0 > gradient[1]


@pytest.mark.parametrize("training", [True, False])
def test_the_rate_trains_the_density_and_never_the_quantiles(shaken, training):
    bottleneck = shaken()
    variables = [bottleneck.quantiles, *bottleneck.density_variables]
    quantiles, *density = gradients(lambda: bottleneck(tf.ones((4, 3)), training=training)[1], variables)
    assert quantiles is None
    assert all(np.any(gradient) for gradient in density)
    assert len(variables) == len(bottleneck.trainable_variables)


def test_the_auxiliary_loss_trains_only_the_quantiles(shaken):
    bottleneck = shaken()
    variables = [bottleneck.quantiles, *bottleneck.density_variables]
    quantiles, *density = gradients(bottleneck.auxiliary_loss, variables)
    assert np.all(quantiles)
    assert all(gradient is None for gradient in density)


def test_the_quantiles_start_at_init_scale_and_converge_on_the_tails():
    bottleneck = logistic_bottleneck()
    np.testing.assert_array_equal(bottleneck.quantiles.numpy(), [[[-10, 0, 10]]])
    assert float(bottleneck.auxiliary_loss()) == pytest.approx(2 * (21.416 - 1), abs=0.01)
    bottleneck.converge_quantiles()
    expected = stats.logistic.ppf([0.5e-9, 0.5, 1 - 0.5e-9], scale=10)
    np.testing.assert_allclose(bottleneck.quantiles.numpy()[0, 0], expected, atol=1e-3)


def test_the_quantiles_converge_at_every_scale_and_then_stay(shaken):
    bottleneck = shaken(init_scale=[0.001, 1, 1e6])
    bottleneck.converge_quantiles()
    assert bottleneck.auxiliary_loss() < 1e-3
    converged = bottleneck.quantiles.numpy()
    bottleneck.converge_quantiles()
    np.testing.assert_array_equal(bottleneck.quantiles.numpy(), converged)


def test_training_adds_uniform_noise_and_passes_the_gradient():
    tf.random.set_seed(0)
    bottleneck, values = logistic_bottleneck(), tf.Variable(tf.fill((4000, 1), 3.0))
    noisy, likelihood = bottleneck(values * 1, training=True)
    assert stats.kstest(noisy.numpy().ravel(), stats.uniform(2.5, 1).cdf).pvalue > 1e-3
    np.testing.assert_array_equal(likelihood, bottleneck.likelihood(noisy))
    assert np.all(gradients(lambda: bottleneck(values * 1, training=True)[0], [values])[0] == 1)


@pytest.mark.parametrize(
    ("integer_offset", "median", "expected"),
    [(True, 1.25, [1.25, 3.25, 2.25, 1.25]), (False, 1, [2, 3, 2, 2])],
)
def test_evaluation_rounds_about_the_median_with_ties_to_even(integer_offset, median, expected):
    bottleneck = logistic_bottleneck(integer_offset=integer_offset)
    bottleneck.quantiles.assign([[[-10, 1.25, 10]]])
    assert bottleneck.medians() == median
    np.testing.assert_array_equal(bottleneck(tf.constant([[1.75], [2.75], [2.5], [1.5]]))[0][:, 0], expected)


def test_channels_first_is_channels_last_transposed(shaken):
    last, first = shaken((None, 4, 5, 3)), shaken((None, 3, 4, 5), channel_axis=1)
    values = tf.random.normal((2, 4, 5, 3), stddev=3)
    for expected, found in zip(last(values), first(tf.transpose(values, (0, 3, 1, 2))), strict=True):
        np.testing.assert_allclose(tf.transpose(found, (0, 2, 3, 1)), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (np.zeros((1, 1, 3), "f4"), "2 axes"),
        (np.zeros((3, 4), "f4"), "3 channels"),
        (np.zeros((1, 3)), "float64"),
    ],
)
def test_a_later_change_of_rank_channels_or_dtype_is_rejected(later, message):
    bottleneck = EntropyBottleneck()
    bottleneck(tf.zeros((2, 3)))
    with pytest.raises(OptionError, match=message):
        bottleneck(later)


@pytest.mark.parametrize(
    "arguments",
    [
        {"init_scale": 0},
        {"init_scale": [[1]]},
        {"init_scale": [1, 2]},
        {"filters": (3, 0)},
        {"tail_mass": 0},
        {"likelihood_bound": -1},
        {"precision": 17},
        {"channel_axis": 2},
        {"dtype": "float16"},
    ],
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(OptionError, match=next(iter(arguments))):
        EntropyBottleneck(**arguments).build((None, 3))


@pytest.mark.parametrize("shape", [(3,), (4, None)])
def test_building_needs_a_batch_axis_and_a_channel_count(shape):
    with pytest.raises(OptionError, match="known channel count"):
        EntropyBottleneck().build(shape)


def test_there_are_no_tables_without_sound_weights():
    with pytest.raises(ModelError, match="no weights yet"):
        EntropyBottleneck().tables()
    bottleneck = logistic_bottleneck()
    bottleneck._biases[-1].assign([[[np.nan]]])
    with pytest.raises(ModelError, match="NaN"):
        bottleneck.tables()


@pytest.mark.parametrize("precision", [1, 2, 9, 16])
def test_tables_of_any_width_rise_strictly_to_their_total(precision):
    scales = np.geomspace(1e-3, 1e7, 35)[::-1] if precision < 16 else [1e-3, 1, 100, 1e7]
    for table in logistic_bottleneck(len(scales), init_scale=scales, precision=precision).tables():
        assert table.quantized_cdf.dtype == np.int32
        assert (table.quantized_cdf[0], table.quantized_cdf[-1]) == (0, 2**precision)
        assert np.diff(table.quantized_cdf).min() >= 1


def test_each_table_spans_its_own_quantiles_and_reports_its_overhead():
    scales = np.geomspace(0.2, 20, 40)
    bottleneck = logistic_bottleneck(
        40, init_scale=scales, tail_mass=0.01, precision=14, integer_offset=False
    )
    for table, scale in zip(bottleneck.tables(), scales, strict=True):
        reach = np.ceil(scale * special.logit(0.995))
        assert (table.offset, table.shift) == (-reach, 0)
        masses = logistic_mass(np.arange(-reach, reach + 1), scale)
        masses, counts = np.append(masses, 1 - masses.sum()), np.diff(table.quantized_cdf)
        np.testing.assert_allclose(counts, masses * 2**14, atol=1.5)
        assert table.overhead_bits == pytest.approx(stats.entropy(masses, counts, base=2), rel=0.01)


def test_symbols_too_rare_to_earn_a_count_are_left_to_the_escape():
    (table,) = logistic_bottleneck(init_scale=100).tables()
    assert 700 < -table.offset < 1000  # The quantiles lie at 2142.
    assert table.overhead_bits < 0.005


def test_classic_tables_share_one_range_and_fold_the_tails_into_its_ends():
    tables = logistic_bottleneck(2, init_scale=[0.5, 2], tail_mass=0.2, escape=False).tables()
    for table, scale in zip(tables, [0.5, 2], strict=True):
        assert table.offset == -5
        expected = [0, *stats.logistic.cdf(np.arange(-4.5, 5), scale=scale), 1]
        np.testing.assert_allclose(table.quantized_cdf, np.multiply(expected, 2**16), atol=3)


def test_a_classic_table_that_outgrows_its_precision_is_an_error():
    with pytest.raises(ModelError, match="431 symbols"):
        logistic_bottleneck(precision=8, escape=False).tables()


def test_no_other_counts_cost_less_than_the_quantized_ones():
    candidates = np.array([np.diff([0, *cuts, 16]) for cuts in itertools.combinations(range(1, 16), 3)])
    for masses in np.random.default_rng(0).dirichlet([0.5] * 4, 200):
        best = np.min(-np.log2(candidates) @ masses)
        assert -np.log2(np.diff(quantize_masses(masses, 4))) @ masses == pytest.approx(best, abs=0.01)
