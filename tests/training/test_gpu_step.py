"""What a GPU would run, as far as a CPU can show it."""

import os

import numpy as np
import pytest

# Optimising the machine code would take minutes, and show nothing.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes")
tf = pytest.importorskip("tensorflow")

from isthmus.models import EntropyBottleneck, export, heads, quantiser, trellis, wavelet  # noqa: E402
from isthmus.models.architecture import SIZES  # noqa: E402
from isthmus.models.training import objective  # noqa: E402
from isthmus.models.training.trainer import Trainer  # noqa: E402


def cosine(a, b):
    a, b = np.ravel(a).astype(float), np.ravel(b).astype(float)
    return a @ b / np.sqrt((a @ a) * (b @ b))


@pytest.fixture
def with_tf32(monkeypatch):
    """Calls a function while float32 matrix products keep ten bits of each input, as a GPU's do."""
    from tensorflow.python.ops import gen_math_ops

    def rounded(x):
        x = tf.convert_to_tensor(x)
        if x.dtype != tf.float32:
            return x
        short = tf.bitcast(tf.bitcast(x, tf.int32) + 0x1000 & ~0x1FFF, tf.float32)
        return x + tf.stop_gradient(short - x)

    def rounding(product):
        return lambda a, b, *more, **options: product(rounded(a), rounded(b), *more, **options)

    def call(function):
        with monkeypatch.context() as patch:
            for name in "mat_mul", "batch_mat_mul", "batch_mat_mul_v2", "batch_mat_mul_v3":
                patch.setattr(gen_math_ops, name, rounding(getattr(gen_math_ops, name)))
            return function()

    assert tf.config.experimental.tensor_float_32_execution_enabled()
    return call


def test_tf32_changes_neither_the_loss_nor_its_gradient(sample_photo, with_tf32, monkeypatch):
    original = tf.constant(sample_photo[None, :128, :128], tf.float32)
    decoded = original + np.random.default_rng(0).normal(0, 2, original.shape).astype("f")

    def gradient():
        with tf.GradientTape() as tape:
            tape.watch(decoded)
            loss = objective.loss("perceptual", original, decoded, tf.zeros(1), tf.constant([20.0]))
        return tape.gradient(loss, decoded)

    true = gradient()
    assert cosine(with_tf32(gradient), true) > 0.9999
    monkeypatch.setattr(objective, "full_matmul", tf.matmul)
    assert cosine(with_tf32(gradient), true) < 0.9  # so the emulation does bite


def test_tf32_changes_neither_the_wavelet_nor_the_densities(sample_photo, with_tf32):
    pixels = sample_photo[None, :64, :64].astype("f")
    assert np.abs(with_tf32(lambda: wavelet.from_cells(wavelet.to_cells(pixels))) - pixels).max() < 1e-3
    bottleneck, values = EntropyBottleneck(init_scale=300), np.arange(-900, 900, dtype="f")[:, None]
    bottleneck.build(values.shape)
    assert np.array_equal(with_tf32(lambda: bottleneck.likelihood(values)), bottleneck.likelihood(values))


def test_the_scan_finds_paths_as_cheap_as_the_cores():
    rng, bits = np.random.default_rng(0), quantiser.symbol_bits(quantiser.starting_prior()).numpy()
    classes = rng.integers(0, 45, (2, 8, 16, 3), np.int32)
    residuals = rng.laplace(0, heads.SMALLEST_SCALE * np.exp(classes / 10)).astype("f")

    def cost(points, quantisers):
        magnitudes = (np.abs(points).astype(int) + 1) // 2
        return np.sum((residuals - points) ** 2 + bits[quantisers, classes, magnitudes] / heads.ERROR_WEIGHT)

    ours = [
        x.numpy()
        for x in trellis.search(tf.constant(residuals), classes, bits[..., :64] / heads.ERROR_WEIGHT)
    ]
    cores = quantiser._search(residuals, classes.astype(np.uint8), quantiser.search_costs(bits))
    assert np.mean((ours[0] == cores[0]) & (ours[1] == cores[1])) > 0.95
    assert cost(*ours) == pytest.approx(cost(*cores), rel=2e-4)


@pytest.mark.slow
def test_the_compiled_step_gives_the_cpus_loss_and_gradient(sample_photo):
    # Untrained, since a trained model's gradient is mostly the noise of which path the search took.
    start = export.untrained("perceptual", 0, SIZES["lean"])
    trainer = Trainer(start, tf.distribute.OneDeviceStrategy("CPU:0"), compiled=True)
    crops = np.stack([sample_photo[40:104, 100:164], sample_photo[99:163, 150:214]])
    arguments = (
        trainer.variables[0].read_value(),
        tf.constant(crops),
        tf.constant([1300, 1100]),
        tf.constant(0.0),
    )
    compiled = trainer._replica_step(*arguments).numpy()
    plain = Trainer(start, tf.distribute.OneDeviceStrategy("CPU:0"))._replica_step(*arguments).numpy()
    assert compiled[-2] == pytest.approx(plain[-2], rel=0.003)
    assert cosine(compiled[:-2], plain[:-2]) > 0.97
