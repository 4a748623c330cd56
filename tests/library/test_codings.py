"""Which coding a picture gets, and what every coding must offer."""

import io

import numpy as np
import pytest
from PIL import Image
from raster_cases import photograph, screenshot

import isthmus
from isthmus.pictures.delivery import Rendition

DEEP = np.random.default_rng(0).integers(0, 65536, (9, 11, 4), np.uint16)


def coding_of(picture, **options):
    return isthmus.info(isthmus.compress(picture, **options)).coding


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"max_error": 2}])
def test_the_coding_follows_the_content(options, sample_photo):
    assert coding_of(screenshot(300, 200), **options) == "graphics"
    assert coding_of(sample_photo, **options) == coding_of(sample_photo[..., 1], **options) == "photo"


@pytest.mark.parametrize("options", [{"coding": "photo"}, {"tune": "psnr"}, {"model": "perceptual-1"}])
def test_naming_a_model_or_tune_means_photo(options):
    assert coding_of(screenshot(60, 40), **options) == "photo"


def test_a_mask_keeps_its_labels_at_any_quality():
    mask = np.kron(np.random.default_rng(0).integers(0, 200, (12, 16), np.uint8), np.ones((9, 9), np.uint8))
    assert np.array_equal(isthmus.decompress_array(isthmus.compress(mask, quality=5)), mask)


def test_a_palette_png_keeps_its_indices_even_where_colours_repeat():
    image = Image.fromarray(photograph(30, 20)[..., 0] % 5)
    image.putpalette([9, 9, 9] * 2 + [200, 0, 0] * 3)
    data = isthmus.compress(saved(image, "PNG"), lossless=True)
    for back in isthmus.decompress(data), Image.open(io.BytesIO(data)):
        assert (back.mode, back.tobytes(), back.getpalette()) == ("P", image.tobytes(), image.getpalette())


def test_a_map_of_repeated_tiles_beats_png():
    rng = np.random.default_rng(0)
    tiles = rng.integers(0, 256, (12, 16, 16, 3), np.uint8)
    picture = Image.fromarray(tiles[rng.integers(12, size=(24, 24))].swapaxes(1, 2).reshape(384, 384, 3))
    assert len(isthmus.compress(picture, lossless=True)) < len(saved(picture, "PNG", optimize=True))


@pytest.mark.parametrize("zoom", [2, 3, 4, 8, 16])
def test_enlarged_pixel_art_is_graphics_and_no_larger_for_being_lossy(zoom):
    y, x = np.mgrid[: 256 // zoom, : 256 // zoom] * zoom
    grain = np.random.default_rng(0).integers(-2, 3, y.shape) * 14 * (y > 120)
    art = np.dstack([70 + y // 2 + grain, 150 + x // 8 + grain, 200 - y // 4 - x // 12]).astype(np.uint8)
    picture = Image.fromarray(art).resize((256 // zoom * zoom,) * 2, Image.Resampling.NEAREST)
    lossy, exact = isthmus.compress(picture), isthmus.compress(picture, lossless=True)
    assert isthmus.info(lossy).coding == isthmus.info(exact).coding == "graphics"
    assert len(lossy) <= len(exact) <= len(saved(picture, "WEBP", lossless=True))


def test_a_black_and_white_scan_beats_group_4(tiled_photo):
    scan = Image.fromarray(tiled_photo(300, 450)[..., 1] > 110)
    data = isthmus.compress(scan)
    assert np.array_equal(isthmus.decompress(data), scan.convert("L"))
    assert len(data) < len(saved(scan, "TIFF", compression="group4"))


@pytest.mark.parametrize("coding", ["photo", "graphics"])
def test_hidden_colours_are_kept_unless_they_may_be_dropped(coding):
    picture = np.dstack([photograph(80, 60), np.zeros((60, 80), np.uint8)])
    picture[20:30, 20:30, 3] = 255
    kept, dropped = (
        isthmus.compress(picture, lossless=True, coding=coding, drop_hidden=x) for x in (False, True)
    )
    assert np.array_equal(isthmus.decompress_array(kept), picture) and len(dropped) < len(kept) / 4
    assert np.array_equal(isthmus.decompress_array(dropped)[20:30, 20:30], picture[20:30, 20:30])


@pytest.mark.parametrize("format", ["png", "tiff", "ppm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_go_out_whole(format, channels):
    if format == "tiff":
        pytest.importorskip("tifffile")
    file = Rendition(format).deliver(isthmus.compress(DEEP[..., :channels], lossless=True)).file
    again = isthmus.decompress_array(isthmus.compress(file, lossless=True))
    assert np.array_equal(np.atleast_3d(again), DEEP[..., :channels])


def test_decompress_says_when_it_gives_fewer_bits():
    with pytest.warns(isthmus.IsthmusWarning, match="16-bit to 8-bit"):
        image = isthmus.decompress(isthmus.compress(DEEP, lossless=True))
    assert np.array_equal(image, np.rint(DEEP / 257))


@pytest.mark.parametrize("source", [np.zeros((4, 4), np.float32), Image.new("CMYK", (4, 4))])
def test_what_cannot_be_kept_exactly_is_an_error(source):
    with pytest.raises(isthmus.UnsupportedFormatError, match="exactly"):
        isthmus.compress(source, lossless=True)


@pytest.mark.parametrize("coding", ["photo", "graphics"])
def test_scales_and_prefixes_work_on_an_exact_file(coding, full_picture):
    data = isthmus.compress(full_picture, lossless=True, coding=coding)
    for scale, size in isthmus.info(data).prefix_sizes.items():
        with pytest.warns(isthmus.IsthmusWarning, match="stops before its EXIF"):
            found = isthmus.decompress_array(data[:size], scale=scale, partial=True)
        assert np.array_equal(found, isthmus.decompress_array(data, scale=scale))
        assert found.shape[:2] == (-(-36 // scale), -(-40 // scale))


def test_a_target_size_is_met_by_graphics_and_refused_where_nothing_may_be_lost():
    picture = screenshot(120, 90)
    picture[:40, :40] = photograph(40, 40)
    exact = len(isthmus.compress(picture, lossless=True))
    assert len(isthmus.compress(picture, target_size=exact * 2 // 3, coding="graphics")) <= exact * 2 // 3
    with pytest.raises(isthmus.OptionError, match=f"smallest size possible is {exact} bytes"):
        isthmus.compress(picture, lossless=True, target_size=exact - 1)


def test_the_pillow_plugin_honours_or_refuses_each_option():
    image = Image.fromarray(photograph(20, 20))
    assert np.array_equal(
        Image.open(io.BytesIO(saved(image, "ISTHMUS", lossless=True, save_all=True))), image
    )
    deep = Image.fromarray(DEEP[..., 0])
    assert np.array_equal(Image.open(io.BytesIO(saved(deep, "ISTHMUS", lossless=True))), deep)
    for options in {"save_all": True, "append_images": [image]}, {"bits": 4}:
        with pytest.raises(isthmus.OptionError, match=next(iter(options))):
            saved(image, "ISTHMUS", **options)


def test_a_flat_area_of_a_photograph_stays_put_over_ten_generations(sample_photo):
    picture = sample_photo[:160, :200].copy()
    picture[:80, :90] = 30, 60, 200
    latest = picture
    for _ in range(10):
        latest = isthmus.decompress_array(isthmus.compress(latest, coding="photo"))
    assert np.array_equal(latest[:80, :90], picture[:80, :90])
