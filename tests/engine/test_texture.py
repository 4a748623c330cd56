"""What a lean model adds to the photo coding: skipped blocks, synthetic texture, and small decoders."""

import gzip

import numpy as np
import pytest
import reference_container as container
from PIL import Image, ImageDraw

import isthmus
from isthmus import _core
from isthmus.format.models import Model
from isthmus.models.model_file import serialise, tensors_of

TEXTURE = 13


def patchwork(height, width, seed=0):
    """A smooth slope, with grain in about half of its blocks."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((height, width, 1))[:2]
    grain = rng.choice([0, 0, 3, 14], (height // 32 + 1, width // 32 + 1))[y // 32, x // 32]
    slope = [60, 90, 120] + 90 * (x / width + y / height / 3)
    return np.rint(slope + grain * rng.normal(size=grain.shape)).clip(0, 255).astype(np.uint8)


def round_trip(pixels, model, **options):
    return isthmus.decompress_array(isthmus.compress(pixels, model=model, **options), model=model)


def roughness(pixels):
    return np.abs(np.diff(np.asarray(pixels, float)[..., 1], 2)).mean()


@pytest.mark.parametrize(("height", "width", "channels"), [(130, 197, 3), (97, 33, 1), (3, 290, 3)])
def test_skipped_blocks_and_texture_follow_the_specification(
    kernels, lean, follows_the_specification, height, width, channels
):
    pixels = patchwork(height, width)[..., :channels]
    decoded = follows_the_specification(lean, pixels, lean.step_for(70))
    plain = np.atleast_3d(round_trip(pixels.squeeze(), lean, quality=70, texture=False))
    assert 0.1 < np.mean(decoded != plain) < 0.8


def test_overflow_in_the_texture_stage_follows_the_specification(kernels, lean, follows_the_specification):
    rng, tensors = np.random.default_rng(0), tensors_of(lean)
    for name, tensor in tensors.items():
        if name.startswith("texture/"):
            tensor[...] = rng.integers(np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max, tensor.shape)
    follows_the_specification(Model(serialise(tensors, 3), "wild"), patchwork(40, 100), lean.step_for(30))


def test_threads_change_nothing_at_the_edges_of_skipped_blocks(lean):
    pixels, results = patchwork(1000, 900), set()
    for threads in (1, 3, 7):
        data = isthmus.compress(pixels, model=lean, threads=threads)
        results.add((data, isthmus.decompress(data, model=lean, threads=threads).tobytes()))
    assert len(results) == 1


def test_texture_can_be_left_out_on_either_side(lean):
    pixels = patchwork(96, 128)
    full, bare = (isthmus.compress(pixels, model=lean, texture=texture) for texture in (True, False))
    assert TEXTURE in container.read(full).chunks and TEXTURE not in container.read(bare).chunks
    assert container.read(full).segments == container.read(bare).segments
    plain = isthmus.decompress_array(bare, model=lean)
    assert np.array_equal(isthmus.decompress_array(full, model=lean, texture=False), plain)
    assert roughness(plain) < roughness(isthmus.decompress(full, model=lean)) < roughness(pixels)
    assert isthmus.decompress(full, model=lean, scale=2) == isthmus.decompress(bare, model=lean, scale=2)


def test_nothing_is_drawn_in_a_clean_sky_beside_grain(lean):
    pixels = patchwork(128, 256)
    pixels[:64] = np.rint(np.linspace((90, 140, 220), (150, 180, 235), 64))[:, None]
    drawn, plain = (round_trip(pixels, lean, texture=texture) for texture in (True, False))
    assert np.array_equal(drawn[:32], plain[:32])
    assert np.abs(drawn[:56] - plain[:56].astype(int)).mean() < 0.1
    assert not np.array_equal(drawn[64:], plain[64:])


@pytest.mark.parametrize("quality", [40, 75, 90])
def test_grain_does_not_build_up_over_ten_generations(lean, sample_photo, quality):
    pixels = original = sample_photo[:192, 100:356]
    for _ in range(10):
        pixels = round_trip(pixels, lean, quality=quality)
        assert roughness(pixels) < roughness(original)


def test_grain_has_no_grid(lean):
    pixels = np.random.default_rng(0).normal(128, 3, (384, 384)).astype(np.uint8)
    added = round_trip(pixels, lean).astype(float) - round_trip(pixels, lean, texture=False)
    phases = added.reshape(96, 4, 96, 4)
    assert added.std() > 0.5
    assert np.abs(phases.mean((0, 2))).max() < 0.1 * added.std()
    assert np.ptp(phases.std((0, 2))) < 0.25 * added.std()


def test_thin_red_text_stays_red(lean, sample_photo):
    image = Image.fromarray(sample_photo[:128, :256])
    ImageDraw.Draw(image).rectangle((10, 40, 240, 80), "white")
    ImageDraw.Draw(image).text((16, 50), "Reduced: this week only", (220, 20, 20), font_size=16)
    ink = np.abs(np.asarray(image, int) - (220, 20, 20)).max(-1) < 25
    assert np.abs(round_trip(image, lean)[ink].mean(0) - np.asarray(image)[ink].mean(0)).max() < 15


def test_a_damaged_map_is_an_error_only_where_it_is_used(lean):
    file = isthmus.compress(patchwork(64, 64), model=lean)
    damaged = container.rewritten(file, container.Chunk(TEXTURE, 5, b"\xff" * 40))
    with pytest.raises(isthmus.DamagedFileError):
        isthmus.decompress(damaged, model=lean)
    ours, right = (isthmus.decompress(data, model=lean, texture=False) for data in (damaged, file))
    assert ours == right


def test_a_decoders_model_is_small_and_decodes_but_cannot_encode(lean):
    encoders = "analysis/", "encoder/", "training/"
    data = serialise({name: x for name, x in tensors_of(lean).items() if not name.startswith(encoders)}, 3)
    decoder, pixels = Model(data, "decoder"), patchwork(64, 64)
    assert (decoder.id, decoder.tune) == (lean.id, "decoder") and len(gzip.compress(data)) <= 260_000
    file = isthmus.compress(pixels, model=lean)
    assert _core.texture_map(file)
    assert isthmus.decompress(file, model=decoder) == isthmus.decompress(file, model=lean)
    with pytest.raises(isthmus.ModelError, match="only a decoder"):
        isthmus.compress(pixels, model=decoder)
