import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

import isthmus
from isthmus.format import container, decoding
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.framing import fit_inside
from isthmus.system.notices import collect_notices


def delivered(data, partial=False, **options):
    file, size, _ = Rendition("png", **options).deliver(data, 1, partial=partial)
    image = Image.open(io.BytesIO(file))
    assert image.size == size
    return image


@pytest.fixture(scope="module")
def stored(sample_photo):
    image = Image.fromarray(sample_photo)
    image.info["dpi"] = (300, 300)
    return isthmus.compress(image, threads=1)


@pytest.mark.parametrize(
    ("size", "width", "height", "expected"),
    [
        ((4000, 3000), 300, None, (300, 225)),
        ((4000, 3000), None, 300, (400, 300)),
        ((4000, 3000), 300, 100, (133, 100)),
        ((4000, 3000), 300, 10**400, (300, 225)),
        ((40, 30), 300, 300, (40, 30)),
        ((10_000, 3), 300, None, (300, 1)),
        ((3, 10_000), None, 300, (1, 300)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_picture_fits_inside_and_is_never_enlarged(size, width, height, expected):
    assert fit_inside(size, width, height) == expected


@pytest.mark.parametrize("width", [225, 112, 74, 37, 18, 9])
def test_a_size_from_the_coarse_levels_looks_like_the_resized_picture(stored, psnr, width):
    result = delivered(stored, width=width)
    assert psnr(result, isthmus.decompress(stored).resize(result.size, Image.Resampling.LANCZOS)) > 38
    assert result.info["dpi"][0] == pytest.approx(300 * width / 451, abs=0.1)


def test_scale_keeps_its_pixels_and_bounds_the_size(stored):
    for width in None, 400:
        assert np.array_equal(delivered(stored, scale=4, width=width), isthmus.decompress(stored, scale=4))
    assert delivered(stored, scale=4, width=100).size == (100, 66)


@pytest.mark.parametrize(("width", "expected"), [(50, 50), (200, 57)])
def test_a_partial_file_is_shrunk_but_not_enlarged(stored, width, expected):
    start = stored[: isthmus.info(stored).prefix_sizes[8]]
    with collect_notices():
        assert delivered(start, partial=True, width=width).width == expected


def test_colours_under_transparency_leave_no_halo():
    image = Image.new("RGBA", (128, 128))
    ImageDraw.Draw(image).ellipse((20, 20, 108, 108), "white")
    pixels = np.asarray(delivered(isthmus.compress(image, quality=90), width=16))
    assert pixels[pixels[..., 3] > 32][:, :3].min() > 240


@pytest.mark.parametrize("transparent", [False, True])
def test_a_palette_is_resampled_as_colours(transparent):
    stripes = Image.fromarray(np.tile(np.uint8([0, 1]), (32, 16)))
    stripes.putpalette([200, 0, 0, 0, 0, 200])
    stripes.info = {"transparency": 1} if transparent else {}
    expected = (200, 0, 0, 128) if transparent else (100, 0, 100)
    file = Rendition("png", width=8).deliver(isthmus.compress(stripes, lossless=True)).file
    assert Image.open(io.BytesIO(file)).getpixel((4, 4)) == pytest.approx(expected, abs=2)


def test_strip_leaves_the_colour_profile(full_picture):
    data = isthmus.compress(full_picture)
    assert {"exif", "xmp", "icc_profile"} <= set(delivered(data, width=20).info)
    assert set(delivered(data, width=20, strip=True).info) == {"icc_profile", "dpi"}


def test_strip_drops_comments_too(photo):
    image = photo()
    image.info = {"comment": b"At home"}
    for strip in False, True:
        assert (
            b"At home" in Rendition("jpeg", strip=strip).deliver(isthmus.compress(image), 1).file
        ) != strip


def test_a_file_without_its_metadata_is_the_one_that_strip_makes(full_picture):
    stripped = isthmus.compress(full_picture, strip=True)
    assert container.without_metadata(isthmus.compress(full_picture)) == stripped


def resized(data, size, box=None):
    return np.asarray(
        isthmus.decompress(data, texture=False).resize(size, Image.Resampling.LANCZOS, box), float
    )


def test_a_thumbnail_of_a_plain_photograph_decodes_only_coarse_levels(stored, monkeypatch):
    scales, decode = [], decoding.decode
    monkeypatch.setattr(
        decoding, "decode", lambda *arguments: scales.append(arguments[2]) or decode(*arguments)
    )
    delivered(stored, width=18)
    assert scales == [16]


@pytest.mark.parametrize(("period", "width"), [(3.2, 64), (4.5, 32), (6, 42)])
def test_fine_stripes_draw_no_moire(period, width):
    y, x = np.mgrid[:192, :256]
    stripes = np.sin(2 * np.pi * (x + 10 * np.sin(y / 60) + 6 * np.sin(x / 70)) / period)
    data = isthmus.compress(np.uint8([130, 140, 170] + 70 * stripes[..., None]), coding="photo")
    result = delivered(data, width=width)
    ripples = [
        np.asarray(one, float)[3:-3, 3:-3].std((0, 1)).mean() for one in (result, resized(data, result.size))
    ]
    assert ripples[0] < ripples[1] + 1


@pytest.mark.parametrize(("size", "line"), [((401, 301), 2), ((400, 304), 1), ((405, 299), 5)])
def test_an_even_frame_stays_even(size, line):
    image = Image.new("RGB", size, (200, 190, 170))
    ImageDraw.Draw(image).rectangle((0, 0, size[0] - 1, size[1] - 1), outline="black", width=line)
    data = isthmus.compress(image, coding="photo")
    result = delivered(data, width=24)
    error = result - resized(data, result.size)
    assert np.ptp([side.mean() for side in (error[0], error[-1], error[:, 0], error[:, -1])]) < 8


@pytest.mark.parametrize(
    ("options", "size", "box"),
    [
        ({"width": 50, "height": 50}, (50, 50), (75, 0, 375, 300)),
        ({"width": 12, "height": 12, "gravity": "east"}, (12, 12), (151, 0, 451, 300)),
        ({"width": 41, "height": 10, "gravity": "southwest", "dpr": 2}, (82, 20), (0, 190, 451, 300)),
        ({"width": 10**400, "height": 10**400, "gravity": "west"}, (300, 300), (0, 0, 300, 300)),
        ({"width": 100, "height": 100, "scale": 4}, (75, 75), (75, 0, 375, 300)),
    ],
)
def test_cover_fills_the_shape_from_the_part_that_gravity_names(stored, psnr, options, size, box):
    result = delivered(stored, fit="cover", **options)
    assert result.size == size == Rendition("png", fit="cover", **options).size(container.read_header(stored))
    assert psnr(result, resized(stored, size, box)) > 32
    assert result.info["dpi"][0] == pytest.approx(300 * size[0] / (box[2] - box[0]), abs=0.1)


def test_cover_cuts_deep_pictures_exactly():
    samples = np.random.default_rng(0).integers(0, 65536, (8, 20), np.uint16)
    result = delivered(isthmus.compress(samples, lossless=True), fit="cover", width=8, height=8)
    assert np.array_equal(result, samples[:, 6:14])


@pytest.mark.parametrize(("dpr", "width"), [(1.5, 150), (2.625, 262), (4, 400)])
def test_dpr_multiplies_the_size(stored, dpr, width):
    assert Rendition("png", width=100, dpr=dpr).size(container.read_header(stored))[0] == width


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fit": "fill"}, "fit must be"),
        ({"fit": "cover", "width": 9}, "both a width and a height"),
        ({"gravity": "north", "width": 9}, "needs that fit"),
        ({"gravity": "up"}, "gravity must be"),
        ({"dpr": 2}, "needs one of them"),
        ({"dpr": float("nan"), "width": 9}, "dpr must be"),
    ],
)
def test_framing_that_makes_no_sense_is_refused(options, cause):
    with pytest.raises(isthmus.OptionError, match=cause):
        Rendition("png", **options)


@pytest.mark.parametrize(("has_photograph", "expected"), [(True, "AVIF"), (False, "WEBP")])
def test_graphics_go_lossy_only_where_that_is_much_smaller(photo, has_photograph, expected):
    banner = Image.new("RGB", (400, 200), "navy")
    for row in range(12):
        ImageDraw.Draw(banner).text((4, 16 * row), f"Offer {row * 7919}: everything must go, today " * 2)
    if has_photograph:
        banner.paste(photo(200, 200))
    rendition = Rendition("webp", compact=True, lossy_rival=("avif", 60))
    file, _, format = rendition.deliver(isthmus.compress(banner, coding="graphics", lossless=True), 1)
    assert Image.open(io.BytesIO(file)).format == expected == format.title.upper()


@pytest.mark.parametrize("options", [{"format": "avif"}, {"format": "png", "width": 40}])
def test_the_estimate_of_memory_is_enough_and_much_less_is_refused(stored, options):
    rendition = Rendition(**options)
    needed = rendition.memory(stored, 1)
    assert rendition.deliver(stored, 1, max_memory=needed) == rendition.deliver(stored, 1)
    with pytest.raises(isthmus.LimitError):
        rendition.deliver(stored, 1, max_memory=needed // 4)
