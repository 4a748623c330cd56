"""Each term of the loss charges for its own fault, and for no other."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

tf = pytest.importorskip("tensorflow")

from isthmus.models.texture import features  # noqa: E402
from isthmus.models.training import objective  # noqa: E402


@pytest.fixture(scope="module")
def network():
    """ResNet-18's layers, narrow and untrained, so that nothing is fetched."""
    rng, weights = np.random.default_rng(0), {}
    layers = [("conv1", "bn1", 3, 7)]
    for block in features._BLOCKS:
        layers += [(f"{block}.conv{n}", f"{block}.bn{n}", 8, 3) for n in (1, 2)]
        layers += [(f"{block}.downsample.0", f"{block}.downsample.1", 8, 1)]
    for name, norm, inputs, side in layers:
        weights[f"{name}.weight"] = rng.normal(0, 0.5 / side, (8, inputs, side, side)).astype("f")
        parts = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
        weights |= {f"{norm}.{part}": np.full(8, value, "f") for part, value in parts.items()}
    return features.Features(weights, tf.float32)


def blurred(pixels, radius):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(radius)))


def test_the_feature_error_grows_with_blur(network, sample_photo):
    crop = sample_photo[80:144, 140:204]
    decoded = np.stack([crop, blurred(crop, 0.7), blurred(crop, 3)]).astype("f")
    same, soft, smeared = objective.feature_error(network, np.stack([crop] * 3).astype("f"), decoded)
    assert same < soft < smeared


def test_xla_compiles_the_feature_error_and_its_gradient_leads_to_the_original(network, sample_photo):
    crop = sample_photo[80:144, 140:204]
    original, decoded = (tf.constant(x[None], tf.float32) for x in (crop, blurred(crop, 2)))

    @tf.function(jit_compile=True)
    def gradient(pixels):
        return tf.gradients(objective.feature_error(network, original, pixels), pixels)[0]

    assert np.corrcoef(np.ravel(gradient(decoded)), np.ravel(decoded - original))[0, 1] > 0.2


def test_a_grid_costs_far_more_than_noise_of_the_same_strength():
    noise = np.random.default_rng(0).normal(0, 1, (128, 128, 3))
    errors = np.stack([noise, np.tile(noise[:8, :8], (16, 16, 1))]).astype("f")
    random, grid = objective.pattern_error(np.zeros_like(errors), errors)
    assert grid > 100 * random


def test_lost_colour_costs_most_in_a_light_against_the_dark():
    originals = np.stack([np.full((32, 32, 3), shade, "f") for shade in (10, 200, 10)])
    originals[:, 16, 16] = 200, 150, 100
    decoded = originals.copy()
    decoded[:2, 16, 16] = 150
    decoded[2, 16, 16] -= 50  # dimmer, in the same colour
    star, speck, dimmed = objective.colour_error(originals, decoded, tf.constant([20.0] * 3))
    assert star > 10 * speck > 0 == dimmed
