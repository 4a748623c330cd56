import numpy as np
import pytest
from PIL import Image, ImageDraw

import isthmus
from isthmus import _core, engine
from isthmus.engine import streams
from isthmus.engine.program import COUNTED_SYMBOLS, SCALE_CLASSES, TABLES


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
    model, reference, sample_photo, height, width, channels, quality, level
):
    step = model.step_for(quality)
    segments = engine.encode(model, sample_photo[-height:, 150 : 150 + width, :channels], step, 1)
    np.testing.assert_array_equal(
        engine.decode(model, segments, width, height, channels, step, 2**level, 1),
        reference.Decoder(model.tensors, step).decode(segments, width, height, channels, level),
    )


def test_a_speck_on_a_flat_picture_breaks_the_silence_and_survives(model, reference):
    pixels, step = np.full((64, 96, 3), 120, np.uint8), model.step_for(85)
    pixels[33, 49] = 255, 0, 255
    counts = np.zeros((TABLES, COUNTED_SYMBOLS), np.int64)
    segments = engine.encode(model, pixels, step, 1, counts=counts)
    assert counts[SCALE_CLASSES, COUNTED_SYMBOLS // 2 :][:2].all()  # rows with each value of the flag
    decoded = engine.decode(model, segments, 96, 64, 3, step, 1, 1)
    np.testing.assert_array_equal(decoded, reference.Decoder(model.tensors, step).decode(segments, 96, 64, 3))
    assert np.abs(decoded.astype(int) - pixels).max() < 70


def test_split_streams_follow_the_specification(reference, tiled_photo):
    model, (height, width) = engine.default_model("psnr"), (530, 740)
    assert streams.stream_count(67, 93, 1) == 2
    segments = engine.encode(model, tiled_photo(height, width)[..., :1], 1400, 2)
    np.testing.assert_array_equal(
        engine.decode(model, segments, width, height, 1, 1400, 2, 2),
        reference.Decoder(model.tensors, 1400).decode(segments, width, height, 1, 1),
    )


@pytest.mark.slow
def test_bytes_and_pixels_do_not_depend_on_threads_or_instructions(model, tiled_photo, monkeypatch):
    pixels, results = tiled_photo(1533, 2301), set()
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


def test_both_tunes_give_about_the_same_size(sample_photo):
    for quality in (30, 60, 90):
        first, second = (
            len(isthmus.compress(sample_photo, quality=quality, tune=tune)) for tune in engine.TUNES
        )
        assert 1 / 1.6 < first / second < 1.6  # they are matched on average, not picture by picture


@pytest.mark.parametrize("step", [engine.MIN_STEP, engine.MAX_STEP])
def test_the_ends_of_the_step_range_decode(model, step):
    pixels = HARD_PICTURES["noise"].astype(np.uint8) // 128 * 255
    decoded = engine.decode(model, engine.encode(model, pixels, step, 1), 160, 128, 3, step, 1, 1)
    assert psnr(pixels, decoded) > (48 if step == engine.MIN_STEP else 4)


@pytest.mark.parametrize("segment", [b"", b"\x80", b"\xff" * 9, b"\x05abc", b"\x81\x00abc"])
def test_stream_lengths_that_are_malformed_or_overrun_the_segment_are_damage(segment):
    with pytest.raises(isthmus.DamagedFileError):
        streams.split(segment, 2)


def test_an_unknown_instruction_set_is_named(sample_photo, monkeypatch):
    monkeypatch.setenv("ISTHMUS_SIMD", "mmx")
    with pytest.raises(isthmus.IsthmusError, match="ISTHMUS_SIMD is 'mmx'"):
        isthmus.compress(sample_photo)
