"""The layer as its users meet it: trained, saved, exported, and in the examples."""

import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from isthmus import ModelError, TensorCoder

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

from isthmus.models import EntropyBottleneck  # noqa: E402

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
# Each source is an even mixture of its parts.
SOURCES = {
    "narrow Laplace": [stats.laplace(0.3, 0.4)],
    "Laplace": [stats.laplace(-2, 3)],
    "wide Laplace": [stats.laplace(0, 60)],
    "narrow Gaussian": [stats.norm(0, 0.6)],
    "Gaussian": [stats.norm(5.4, 4)],
    "two-peaked": [stats.norm(-6, 1), stats.norm(5, 2)],
}


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


@pytest.mark.slow
def test_a_custom_loop_codes_within_one_percent_of_the_true_entropy():
    random, count = np.random.default_rng(0), 60_000

    def sample(levels):
        columns = [[part.ppf(levels(count // len(parts))) for part in parts] for parts in SOURCES.values()]
        return np.float32([random.permutation(np.concatenate(column)) for column in columns]).T

    # The test values are evenly spaced quantiles, so that the luck of a draw plays no part.
    training_set, test_set = tf.constant(sample(random.random)), sample(lambda n: (np.arange(n) + 0.5) / n)
    # From the default scale, the narrow Gaussian is still a logistic after this many steps: 1.1% over.
    bottleneck = EntropyBottleneck(init_scale=[1 if name == "narrow Gaussian" else 10 for name in SOURCES])
    bottleneck.build(training_set.shape)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.02, 2500))

    @tf.function(autograph=False)
    def train():
        batch = tf.gather(training_set, tf.random.uniform([256], 0, count, tf.int32))
        with tf.GradientTape() as tape:
            _, likelihood = bottleneck(batch, training=True)
            loss = -tf.reduce_mean(tf.math.log(likelihood)) + sum(bottleneck.losses)
        variables = bottleneck.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    for _ in range(2500):
        train()

    # Each source is sized alone, by a layer that holds just its channel.
    for channel, (name, values) in enumerate(zip(SOURCES, test_set.T, strict=True)):
        alone = EntropyBottleneck()
        alone.build((None, 1))
        alone.set_weights([weight[channel : channel + 1] for weight in bottleneck.get_weights()])
        bits = 8 * len(alone.coder().compress(values[:, None])) / count
        edges = np.arange(-2000.5, 2001) + alone.medians().numpy()
        entropy = stats.entropy(sum(np.diff(part.cdf(edges)) for part in SOURCES[name]), base=2)
        assert bits == pytest.approx(entropy, rel=0.01), name


def test_fit_trains_the_density_and_the_quantiles_and_the_model_saves(tmp_path):
    inputs, bottleneck = keras.Input((2,)), EntropyBottleneck(init_scale=[3, 4], tail_mass=0.01, name="neck")
    model = keras.Model(inputs, bottleneck(inputs)[1])
    model.compile(keras.optimizers.Adam(0.1), lambda _, likelihood: -tf.math.log(likelihood))
    values = np.random.default_rng(0).normal([2, -1], 1, (8000, 2)).astype(np.float32)
    model.fit(values, values, batch_size=200, epochs=5, verbose=0)
    assert -np.log2(bottleneck(values)[1]).mean() < 2.2  # The entropy is 2.10 bits.
    np.testing.assert_allclose(
        bottleneck.quantiles.numpy()[:, 0], [[-0.6, 2, 4.6], [-3.6, -1, 1.6]], atol=0.7
    )

    keras.Model(inputs, model.output).save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras").get_layer("neck")
    assert loaded.get_config() == bottleneck.get_config()
    assert loaded.coder().compress(values) == bottleneck.coder().compress(values)


def test_under_mixed_precision_the_layer_still_computes_in_float32():
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        _, likelihood = EntropyBottleneck()(keras.layers.Dense(2)(tf.fill((1, 2), 5000.0)), training=True)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert likelihood.dtype == tf.float32
    assert np.all(likelihood > 0)


@pytest.mark.parametrize(
    "arguments", [{}, {"integer_offset": False}, {"channel_axis": 1}, {"dtype": "float64"}, {"precision": 4}]
)
def test_a_saved_coder_decodes_exactly_what_evaluation_returns(shaken, tmp_path, arguments):
    values = np.random.default_rng(0).normal(0, 5, (50, 3, 3)).astype(np.float32)
    values[0] = [[0.5, 1.5, -2.5], [1e4, -1e6, 1e9], [-1e9, 2**23 + 1, 777.7]]
    bottleneck = shaken(values.shape, **arguments)
    bottleneck.coder().save(tmp_path / "tables")
    coder = TensorCoder.load(tmp_path / "tables")
    restored = coder.decompress(coder.compress(values), values.shape)
    np.testing.assert_array_equal(restored, bottleneck(values)[0].numpy(), strict=True)


def test_the_classic_form_clips_outliers_and_nothing_else(shaken):
    bottleneck, values = shaken(escape=False), np.float32([[0.2, -3, 4], [1e6, 1e6, 1e6]])
    coder = bottleneck.coder()
    inlier, outlier = coder.decompress(coder.compress(values), values.shape)
    np.testing.assert_array_equal(inlier, bottleneck(values)[0][0])
    np.testing.assert_allclose(outlier, [table.shift - table.offset for table in bottleneck.tables()])


@pytest.mark.parametrize("changed", [0, -1], ids=["density", "quantiles"])
def test_a_coder_goes_stale_with_its_weights_but_still_reads_its_own_streams(shaken, tmp_path, changed):
    bottleneck, values = shaken(), np.ones((4, 3), np.float32)
    coder = bottleneck.coder()
    data, expected = coder.compress(values), bottleneck(values)[0]
    weight = [*bottleneck.density_variables, bottleneck.quantiles][changed]
    weight.assign(weight + 1e-3)
    with pytest.raises(ModelError, match="stale"):
        coder.compress(values)
    with pytest.raises(ModelError, match="stale"):
        coder.save(tmp_path / "tables")
    assert not list(tmp_path.iterdir())
    np.testing.assert_array_equal(coder.decompress(data, values.shape), expected)


def test_tables_and_streams_from_before_more_training_are_refused(shaken, tmp_path):
    bottleneck = shaken()
    coder = bottleneck.coder()
    coder.save(tmp_path / "tables")
    data = coder.compress(np.ones((4, 3)))
    bottleneck._biases[0].assign(bottleneck._biases[0] + 1e-3)
    with pytest.raises(ModelError, match="stale"):
        bottleneck.load_coder(tmp_path / "tables")
    with pytest.raises(ModelError, match="needs tables"):
        bottleneck.coder().decompress(data, (4, 3))


def test_a_checkpoint_from_before_the_export_takes_on_the_files_medians(shaken, tmp_path):
    shaken().coder().save(tmp_path / "tables")
    restored, values = shaken(), np.ones((4, 3), np.float32)
    coder = restored.load_coder(tmp_path / "tables")
    np.testing.assert_array_equal(coder.decompress(coder.compress(values), (4, 3)), restored(values)[0])


def test_a_pickled_coder_leaves_the_layer_behind(shaken):
    assert type(pickle.loads(pickle.dumps(shaken().coder(checksum=False)))) is TensorCoder


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


@pytest.mark.slow
def test_the_autoencoder_example_learns_and_decodes_what_it_evaluates(run_example, tmp_path):
    Image.radial_gradient("L").resize((75, 70)).save(tmp_path / "photo.png")
    example = run_example("factorized_prior.py", "photo.png", "--steps", "80", "--width", "8")
    model, picture = example["model"], example["picture"]
    np.testing.assert_allclose(example["decoded"], model(picture[None])[0, :70, :75], atol=1e-5)
    assert example["psnr"] > 10  # Untrained, it gives black: 4 dB.
    _, likelihood = model.bottleneck(example["latents"])
    assert 8 * len(example["data"]) == pytest.approx(-np.log2(likelihood).sum(), rel=0.03)
