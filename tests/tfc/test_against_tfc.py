"""Our range coder, density and quantized CDFs against the real tensorflow-compression."""

import numpy as np
import pytest

from isthmus import _range_coder


def random_tables(random, has_escape):
    """The same tables as the library's lookup and as ours, and how many plain symbols each has."""
    lookup, cdfs, fields = [], [], []
    for precision in random.integers(1, 17, random.integers(1, 5)):
        cuts = np.unique(random.integers(1, 2**precision, random.integers(1, 60)))
        if random.random() < 0.3:  # A near-certain last symbol.
            cuts = np.arange(1, len(cuts) + 1)
        cdf = [0, *cuts, 2**precision]
        lookup.append([-precision if has_escape else precision, *cdf] + [2**precision] * (64 - len(cdf)))
        cdfs += cdf
        fields.append([len(cdf) - 1, 0, precision, has_escape])
    fields = np.int32(fields)
    return np.int32(lookup), _range_coder.prepare(np.int32(cdfs), fields), fields[:, 0] - has_escape


def their_decoding(tfc, lookup, data, indexes):
    handle = tfc.create_range_decoder(data, lookup)
    handle, values = tfc.entropy_decode_index(handle, indexes, indexes.shape, np.int32)
    return values.numpy().tolist(), bool(tfc.entropy_decode_finalize(handle))


def our_decoding(tables, data, indexes):
    values = np.empty_like(indexes)
    ended_well = _range_coder.decode(tables, data, values, indexes)
    return values.tolist(), ended_well


@pytest.mark.parametrize("has_escape", [False, True])
def test_the_range_coder_matches_byte_for_byte_in_both_directions(tfc, has_escape):
    random = np.random.default_rng(0)
    for _ in range(400):
        lookup, tables, counts = random_tables(random, has_escape)
        indexes = random.integers(len(counts), size=random.choice([1, 2, 3, 10, 1000]), dtype=np.int32)
        values = random.integers(counts[indexes], dtype=np.int32)
        if has_escape:
            outliers = random.integers(1 - 2**30, 2**30, len(values)) >> random.integers(0, 30, len(values))
            values = np.where(random.random(len(values)) < 0.2, outliers, values).astype(np.int32)
        handle = tfc.entropy_encode_index(tfc.create_range_encoder([], lookup), indexes, values)
        theirs, ours = (
            tfc.entropy_encode_finalize(handle).numpy(),
            _range_coder.encode(tables, values, indexes),
        )
        assert ours == theirs
        assert our_decoding(tables, theirs, indexes) == (values.tolist(), True)
        assert their_decoding(tfc, lookup, ours, indexes) == (values.tolist(), True)


def test_arbitrary_bytes_decode_to_the_same_values_and_the_same_verdict(tfc):
    random, verdicts = np.random.default_rng(1), set()
    for _ in range(400):
        # No escapes: on a damaged one the library's decoder may never return.
        lookup, tables, counts = random_tables(random, False)
        indexes = random.integers(len(counts), size=random.integers(1, 12), dtype=np.int32)
        data = random.bytes(random.integers(0, 7))
        ours = our_decoding(tables, data, indexes)
        assert ours == their_decoding(tfc, lookup, data, indexes)
        verdicts.add(ours[1])
    assert verdicts == {True, False}


@pytest.mark.parametrize("filters", [(3, 3, 3), (2, 4)])
def test_the_density_matches_noisy_deep_factorized_with_the_same_weights(tfc, tf, filters):
    from isthmus.models import EntropyBottleneck

    theirs = tfc.NoisyDeepFactorized(batch_shape=[5], num_filters=filters, dtype=tf.float64)
    ours = EntropyBottleneck(filters=filters, likelihood_bound=0, dtype="float64")
    ours.build((None, 5))
    for their_start, our_start in zip(theirs.base._matrices, ours._matrices, strict=True):
        np.testing.assert_allclose(our_start.numpy(), their_start.numpy(), rtol=1e-6)
    their_weights = [*theirs.base._matrices, *theirs.base._biases, *theirs.base._factors]
    for their_weight, our_weight in zip(their_weights, ours.density_variables, strict=True):
        our_weight.assign(their_weight.assign_add(tf.random.normal(their_weight.shape, 0, 0.5, tf.float64)))

    values = tf.random.normal((400, 5), 0, 40, tf.float64)
    cumulative = tf.sigmoid(ours._density().logits(tf.transpose(values)[:, None]))
    np.testing.assert_allclose(tf.transpose(cumulative[:, 0]), theirs.base.cdf(values), rtol=1e-9)
    np.testing.assert_allclose(ours.likelihood(values), theirs.prob(values), rtol=1e-8)
    with tf.GradientTape(persistent=True) as tape:
        our_rate, their_rate = tf.math.log(ours.likelihood(values)), theirs.log_prob(values)
    our_gradients = tape.gradient(our_rate, ours.density_variables)
    for found, expected in zip(our_gradients, tape.gradient(their_rate, their_weights), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("precision", [7, 12, 16])
def test_quantized_cdfs_equal_pmf_to_quantized_cdf(tfc, precision):
    from isthmus.tensors.tables import quantize_masses

    random = np.random.default_rng(2)
    for _ in range(100):
        masses = random.dirichlet(np.full(random.integers(2, 128), random.choice([0.3, 1, 20])))
        masses = np.float32(masses * random.choice([0.98, 1, 1.02]))
        np.testing.assert_array_equal(
            quantize_masses(masses, precision), tfc.pmf_to_quantized_cdf(masses, precision)
        )


def test_where_masses_tie_the_counts_differ_only_in_order(tfc):
    from isthmus.tensors.tables import quantize_masses

    masses = np.float32(np.exp(-np.abs(np.arange(-40, 41)) / 5) / 10.03)
    ours, theirs = np.diff(quantize_masses(masses, 10)), np.diff(tfc.pmf_to_quantized_cdf(masses, 10))
    np.testing.assert_array_equal(
        np.sort([ours, ours[::-1]], axis=0), np.sort([theirs, theirs[::-1]], axis=0)
    )
