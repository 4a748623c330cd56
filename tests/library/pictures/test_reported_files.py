"""Kinds of picture that users of other image tools have reported, each from its file to what is shown."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import isthmus
from isthmus.pictures import icc
from isthmus.system.notices import collect_notices

COLOURS = np.array([(200, 40, 40), (40, 180, 60), (50, 70, 210), (128, 128, 128)])
GREY_AND_ALPHA = np.array([(40, 200), (180, 40), (70, 50), (128, 128)])


def back(source, scale=1, **options):
    with collect_notices():
        data = isthmus.compress(source, **{"quality": 95, "threads": 1} | options)
    return isthmus.decompress(data, scale=scale, threads=1)


def quadrants(values):
    return values.reshape(2, 2, -1).repeat(32, 0).repeat(48, 1).astype(np.uint8)


def centres(image):
    return np.asarray(image, int)[[16, 16, 48, 48], [24, 72, 24, 72]]


@pytest.mark.parametrize(
    ("values", "dtype", "options"),
    [
        (COLOURS, "u2", {"photometric": "rgb", "planarconfig": "separate"}),
        (COLOURS, "f4", {"photometric": "rgb"}),
        (GREY_AND_ALPHA, "u2", {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
    ],
)
def test_a_deep_tiff_keeps_its_colours(values, dtype, options):
    samples, file = (quadrants(values) * (257.0 if dtype == "u2" else 1 / 255)).astype(dtype), io.BytesIO()
    samples = np.moveaxis(samples, 2, 0) if "planarconfig" in options else samples
    pytest.importorskip("tifffile").imwrite(file, samples, **options)
    assert np.abs(centres(back(file.getvalue())) - values).max() <= 4


def test_the_colours_are_right_even_when_stripping(saved, raw_png):
    tags, rows = Image.Exif(), [row.tobytes() for row in quadrants(COLOURS)]
    tags[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}  # how cameras say Adobe RGB
    camera = saved(Image.fromarray(quadrants(COLOURS)), "JPEG", quality=95, exif=tags)
    display_p3 = raw_png(96, 64, 8, 2, rows, cICP=bytes([12, 13, 0, 1]), sRGB=b"\0")
    for file, expected in [
        (camera, [(233, 35, 35), (0, 181, 42), (34, 68, 215), (129, 129, 129)]),
        (display_p3, [(218, 0, 26), (0, 183, 29), (44, 71, 218), (128, 128, 128)]),
    ]:
        image = back(file, strip=True)
        assert np.abs(centres(icc.to_srgb(image, image.info["icc_profile"])) - expected).max() <= 8


def test_a_cmyk_jpeg_with_no_adobe_marker_is_refused_by_name(photo, saved):
    with pytest.raises(isthmus.UnsupportedFormatError, match="CMYK"):
        back(saved(photo().convert("CMYK"), "JPEG").replace(b"Adobe", b"Other"))


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_a_white_logo_has_no_halo(scale, saved):
    logo = Image.new("RGBA", (128, 96))
    ImageDraw.Draw(logo).ellipse((20, 10, 100, 85), outline="white", width=9)
    small = back(saved(logo), scale, quality=75).convert("RGBA")
    assert np.asarray(Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)).min() >= 235


def test_a_white_background_stays_white(photo, saved):
    shape = Image.new("L", (256, 192))
    ImageDraw.Draw(shape).ellipse((80, 50, 175, 140), 255)
    white = Image.new("RGB", shape.size, "white")
    product = Image.composite(photo(*shape.size), white, shape.filter(ImageFilter.GaussianBlur(1)))
    is_far = np.hypot(*(np.mgrid[:192, :256] - np.reshape((95, 128), (2, 1, 1)))) > 48 + 32
    assert (np.asarray(back(saved(product), quality=75, coding="photo"))[is_far] == 255).all(1).mean() >= 0.99
