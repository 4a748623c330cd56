import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

import isthmus
from isthmus.format import container
from isthmus.pictures.delivery import Rendition, fit_inside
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


@pytest.mark.parametrize(("width", "scale"), [(225, 1), (112, 2), (74, 4), (37, 8), (18, 16), (9, 32)])
def test_a_size_from_the_coarse_levels_looks_like_the_resized_picture(stored, psnr, width, scale):
    result = delivered(stored, width=width)
    assert Rendition("png", width=width).decoding_scale(container.read_header(stored)) == scale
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
