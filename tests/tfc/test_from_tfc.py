"""from_tfc against the entropy models that it converts."""

import numpy as np
import pytest

from isthmus import DamagedFileError, ModelError, OptionError, TensorCoder
from isthmus.models import from_tfc


@pytest.fixture
def convert(tmp_path):
    """Goes through the table file, as someone leaving the library would."""

    def through_a_file(entropy_model):
        from_tfc(entropy_model).save(tmp_path / "tables")
        return TensorCoder.load(tmp_path / "tables")

    return through_a_file


def values_with_ties_and_outliers(shape, dtype):
    values = np.random.default_rng(0).normal(0, 6, shape)
    values.flat[:7] = [0.5, 1.5, -2.5, 300, -4000, 60_000, -60_000]
    if dtype != np.float16:
        values.flat[7:9] = [1e9, -123456789]
    return values.astype(dtype)


def assert_interchangeable(entropy_model, coder, shape):
    """`shape` is that of one stream, and three are coded."""
    values = values_with_ties_and_outliers((3, *shape), entropy_model.bottleneck_dtype.as_numpy_dtype)
    theirs, ours = entropy_model.compress(values).numpy(), [coder.compress(item) for item in values]
    assert ours == theirs.tolist()
    expected = entropy_model.decompress(ours, shape[: len(shape) - entropy_model.prior_shape.rank]).numpy()
    np.testing.assert_array_equal([coder.decompress(data, shape) for data in theirs], expected, strict=True)


def test_a_deep_factorized_model_and_its_deserialised_copy_convert(tfc, tf, convert):
    prior = tfc.NoisyDeepFactorized(batch_shape=[4], num_filters=(2,), init_scale=1)
    model = tfc.ContinuousBatchedEntropyModel(prior, 3, compression=True)
    assert np.all(model.quantization_offset)
    assert_interchangeable(model, convert(model), (5, 6, 4))

    copy = type(model)(**model.get_config())
    with pytest.raises(ModelError, match="restore its weights"):
        from_tfc(copy)
    del model.prior  # The copy has no prior, and so takes only the other weights.
    copy.set_weights(model.get_weights())
    assert_interchangeable(model, convert(copy), (5, 6, 4))


@pytest.mark.parametrize(
    ("prior_shape", "shape", "arguments"),
    [
        ((), (40,), {}),
        ((2, 3), (7, 2, 3), {}),
        ((12,), (12,), {"stateless": True}),
        ((3,), (9, 3), {"offset_heuristic": False, "range_coder_precision": 16}),
        ((3,), (9, 3), {"quantization_offset": 0.25, "tail_mass": 1e-6}),
        ((3,), (9, 3), {"bottleneck_dtype": "float64"}),
        ((3,), (9, 3), {"bottleneck_dtype": "float16"}),
    ],
)
def test_a_batched_model_writes_and_reads_the_same_bytes(tfc, convert, prior_shape, shape, arguments):
    loc, scale = np.random.default_rng(1).uniform(0.2, 5, (2, *prior_shape)).astype(np.float32)
    prior = tfc.NoisyLogistic(loc=loc, scale=scale)
    model = tfc.ContinuousBatchedEntropyModel(prior, len(shape), compression=True, **arguments)
    assert_interchangeable(model, convert(model), shape)


def test_padded_tables_given_by_hand_convert(tfc, convert):
    cdf = [[-4, 0, 9, 15, 16, 16], [-6, 0, 10, 40, 60, 64]]
    model = tfc.ContinuousBatchedEntropyModel(
        prior_shape=[2],
        coding_rank=2,
        compression=True,
        stateless=True,
        cdf=cdf,
        cdf_offset=[0, -1],
        offset_heuristic=False,
    )
    assert_interchangeable(model, convert(model), (10, 2))


@pytest.mark.parametrize("has_loc", [False, True])
def test_a_location_scale_model_writes_and_reads_the_same_bytes(tfc, tf, convert, has_loc):
    model = tfc.LocationScaleIndexedEntropyModel(
        tfc.NoisyNormal, 16, lambda index: 0.11 * tf.exp(index / 3), coding_rank=2, compression=True
    )
    coder, random = convert(model), np.random.default_rng(2)
    values = values_with_ties_and_outliers((50, 6), np.float32)
    indexes = random.uniform(-2, 18, values.shape).astype(np.float32)
    loc = random.normal(0, 3, values.shape).astype(np.float32) if has_loc else None
    theirs = model.compress(tf.constant(values), indexes, loc).numpy()  # It would change an array in place.
    ours = coder.compress(values, indexes=indexes, loc=loc)
    assert ours == theirs
    restored = coder.decompress(theirs, values.shape, indexes=indexes, loc=loc)
    np.testing.assert_array_equal(restored, model.decompress(ours, indexes, loc).numpy(), strict=True)
    with pytest.raises(DamagedFileError):
        coder.decompress(theirs + b"more bytes", values.shape, indexes=indexes, loc=loc)


def test_a_model_that_cannot_be_converted_says_why(tfc):
    prior = tfc.NoisyNormal(loc=0.0, scale=1.0)
    with pytest.raises(ModelError, match="compression=True"):
        from_tfc(tfc.ContinuousBatchedEntropyModel(prior, 1))
    with pytest.raises(ModelError, match="bfloat16"):
        from_tfc(tfc.ContinuousBatchedEntropyModel(prior, 1, compression=True, bottleneck_dtype="bfloat16"))


def test_anything_else_is_refused_by_name():
    with pytest.raises(OptionError, match="not dict"):
        from_tfc({})
