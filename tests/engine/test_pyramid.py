from pathlib import Path

import numpy as np
import pytest
import reference_container as container
from PIL import Image, ImageDraw

import isthmus
from isthmus import _core
from isthmus.format.encoding import Encoder
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.models.model_file import serialise
from isthmus.models.program import COUNTED_SYMBOLS, MAX_STEP, SCALE_CLASSES, TABLES


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean((np.asarray(a, float) - np.asarray(b, float)) ** 2), 1e-10))


def round_trip(pixels, **options):
    return np.asarray(isthmus.decompress(isthmus.compress(pixels, **options)))


@pytest.mark.parametrize(
    ("height", "width", "channels", "quality", "level"),
    [
        (1, 1, 3, 75, 0),
        (37, 90, 3, 75, 0),
        (70, 21, 1, 30, 0),
        (50, 45, 3, 100, 0),
        (130, 200, 3, 0, 2),
        (99, 130, 3, 60, 5),
    ],
)
def test_decoder_follows_the_specification(
    model, follows_the_specification, sample_photo, height, width, channels, quality, level
):
    pixels = sample_photo[-height:, 150 : 150 + width, :channels]
    follows_the_specification(model, pixels, model.step_for(quality), level)


@pytest.mark.parametrize("kind", ["any", "ends", "even"])
def test_overflow_follows_the_specification_too(kernels, tensors, follows_the_specification, kind):
    """Even weights take the kernels that work on two cells at once, until their inputs grow too large."""
    rng = np.random.default_rng(0)
    for name, tensor in tensors.items():
        if name.startswith(("fine/", "coarse/", "filter/")):
            least, most = np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max
            drawn = rng.integers(least, most, tensor.shape, endpoint=True)
            forms = {"any": drawn, "ends": np.where(drawn < 0, least, most), "even": drawn // 16 * 2}
            tensor[...] = forms[kind]
    pixels = rng.integers(0, 256, (9, 118, 3), np.uint8)
    follows_the_specification(Model(serialise(tensors), kind), pixels, 0 if kind == "ends" else 900)


def test_a_speck_on_a_flat_picture_breaks_the_silence_and_survives(model, follows_the_specification):
    pixels = np.full((64, 96, 3), (120, 121, 120), np.uint8)
    pixels[33, 49] = 255, 0, 255
    counts = np.zeros((TABLES, COUNTED_SYMBOLS), np.int64)
    decoded = follows_the_specification(
        model, pixels, model.step_for(85), settings=settings_for(counts=counts)
    )
    assert counts[SCALE_CLASSES, COUNTED_SYMBOLS // 2 :][:2].all()  # rows with each value of the flag
    assert np.abs(decoded.astype(int) - pixels).max() < 70


def test_split_streams_follow_the_specification(follows_the_specification, tiled_photo):
    """Level 1 has 67 rows of 93 cells, and so two streams."""
    pixels = tiled_photo(530, 740)[..., :1]
    follows_the_specification(isthmus.load_model("psnr-1"), pixels, 1400, 1, settings_for(2))


@pytest.mark.slow
def test_bytes_and_pixels_do_not_depend_on_threads_or_instructions(model, tiled_photo, monkeypatch):
    pixels, results = tiled_photo(1021, 1533), set()
    best = _core.kernel_sets()[-1]
    for kernels, threads in ((best, 1), (best, 3), (best, 4), ("scalar", 4)):
        monkeypatch.setenv("ISTHMUS_SIMD", kernels)
        data = isthmus.compress(pixels, model=model, threads=threads)
        decoded = isthmus.decompress(data, threads=threads)
        results.add((data, decoded.tobytes()))
    assert len(results) == 1
    assert psnr(pixels, decoded) > 33


def small_text():
    image = Image.new("RGB", (160, 128), "white")
    for line in range(10):
        ImageDraw.Draw(image).text((2, 12 * line), "Sphinx of black quartz, judge my vow"[line:], "black")
    return np.asarray(image)


ROW, COLUMN = np.indices((128, 160, 1))[:2]
HARD_PICTURES = {
    "checkerboard": np.where((ROW + COLUMN) % 2, [255] * 3, [0] * 3),
    "shifted checkerboard": np.where((ROW + COLUMN) % 2, [0] * 3, [255] * 3),
    "colour checkerboard": np.where((ROW + COLUMN) % 2, [255, 0, 255], [0, 255, 0]),
    "red and blue columns": np.where(COLUMN % 2, [255, 0, 0], [0, 0, 255]),
    "red and blue rows": np.where(ROW % 2, [255, 0, 0], [0, 0, 255]),
    "wide stripes": np.where(COLUMN // 2 % 2, [255, 0, 0], [0, 0, 255]),
    "noise": np.random.default_rng(0).integers(0, 256, (128, 160, 3)),
    "black": np.zeros((128, 160, 3)),
    "white": np.full((128, 160, 3), 255),
    "text": small_text(),
}


@pytest.mark.parametrize("name", HARD_PICTURES)
def test_quality_keeps_rising_on_hard_pictures(model, name):
    pixels = HARD_PICTURES[name].astype(np.uint8)
    low, middle, high = (psnr(pixels, round_trip(pixels, quality=q, model=model)) for q in (30, 75, 100))
    assert 15 < low <= middle <= high
    assert high > 42


def test_quality_100_is_near_lossless(model, sample_photo):
    assert psnr(sample_photo, round_trip(sample_photo, quality=100, model=model)) >= 48


def test_both_tunes_give_about_the_same_size_without_texture(sample_photo):
    for quality in (30, 60, 90):
        first, second = (
            len(isthmus.compress(sample_photo, quality=quality, model=name))
            for name in ("perceptual-2", "psnr-1")
        )
        assert 1 / 1.6 < first / second < 1.6  # they are matched on average, not picture by picture


@pytest.mark.parametrize("step", [0, MAX_STEP])
def test_the_ends_of_the_step_range_decode(model, step):
    pixels = HARD_PICTURES["noise"].astype(np.uint8) // 128 * 255
    decoded = isthmus.decompress(Encoder(pixels).encode_at_step(model, step))
    assert psnr(pixels, decoded) > (48 if step == 0 else 4)


@pytest.mark.parametrize("segment", [b"", b"\x80", b"\xff" * 9, b"\x05abc", b"\x81\x00abc"])
def test_stream_lengths_that_are_malformed_or_overrun_the_segment_are_damage(segment):
    file = (Path(__file__).parents[1] / "conformance/psnr-1/streams.isth").read_bytes()
    segments = container.read(file).segments
    with pytest.raises(isthmus.DamagedFileError, match="its picture data"):
        isthmus.decompress(container.rewritten(file, segments=[*segments[:4], segment, segments[5]]))


def test_an_unknown_instruction_set_is_named(sample_photo, monkeypatch):
    monkeypatch.setenv("ISTHMUS_SIMD", "mmx")
    with pytest.raises(isthmus.IsthmusError, match="ISTHMUS_SIMD is 'mmx'"):
        isthmus.compress(sample_photo)
