"""Files of the kinds that users of other image tools have reported, each with its right result."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.pictures import icc
from isthmus.system.notices import collect_notices

FOLDER = Path(__file__).resolve().parents[4] / "shared" / "faults"
COLOURS = [(200, 40, 40), (40, 180, 60), (50, 70, 210), (128, 128, 128)]
GREY_AND_ALPHA = [(40, 200), (180, 40), (70, 50), (128, 128)]

pytest.importorskip("imagecodecs", reason="several of the files need the formats extra")
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the folder of reported files is not here")


def back(name, scale=1, **options):
    with collect_notices() as notices:
        data = isthmus.compress(FOLDER / name, **{"quality": 95, "threads": 1} | options)
    return isthmus.decompress(data, scale=scale, threads=1), notices


def in_srgb(image):
    return icc.to_srgb(image, image.info["icc_profile"]) if "icc_profile" in image.info else image


def centres(image):
    return np.asarray(image, int)[[16, 16, 48, 48], [24, 72, 24, 72]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, COLOURS) for name in ("planar-rgb16.tif", "float-rgb.tif", "ycbcr-422.tif", "long-xmp.png")),
        *((name, COLOURS) for name in ("panorama-no-end-marker.jpg", "bad-checksum-on-comment.png")),
        ("apple-cgbi.png", COLOURS),
        ("grey-alpha-16.tif", GREY_AND_ALPHA),
        ("grey-alpha-16.jxl", GREY_AND_ALPHA),
        ("grey-12.heic", [40, 180, 70, 128]),
    ],
)
def test_the_samples_are_right(name, expected):
    assert np.abs(centres(back(name)[0]) - expected).max() <= 4


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("camera-adobe-rgb.jpg", [(233, 35, 35), (0, 181, 42), (34, 68, 215), (129, 129, 129)]),
        ("cicp-p3-with-srgb-fallback.png", [(218, 0, 26), (0, 183, 29), (44, 71, 218), (128, 128, 128)]),
    ],
)
def test_the_colours_are_right_even_when_stripping(name, expected):
    assert np.abs(centres(in_srgb(back(name, strip=True)[0])) - expected).max() <= 8


def test_the_dark_ramp_does_not_band():
    row = np.asarray(in_srgb(back("lossy-with-icc-dark.jxl", quality=75)[0]).convert("RGB"), int)[32, :, 1]
    assert len(set(row)) >= 45 and np.abs(np.diff(row)).max() <= 4


def test_geometry_and_metadata_are_right():
    assert back("cropped.avif")[0].size == (48, 32)
    assert back("turned-200x100-dpi.tif")[0].info["dpi"] == (100, 200)
    assert b'Rating="4"' in back("xmp.jxl")[0].info["xmp"]
    for name, word in ("motion-photo.jpg", b'MicroVideo="1"'), ("gain-map.jpg", b"GainMap"):
        image, notices = back(name)
        assert notices and word not in image.info["xmp"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cmyk-no-adobe-marker.jpg", {}, "CMYK"),
        ("frame-larger-than-declared.avif", {"max_pixels": 10**6}, "frame of 8192x8192"),
        ("five-thousand-scans.jpg", {}, "limit of 100 scans"),
    ],
)
def test_the_refusal_names_its_cause(name, options, message):
    with pytest.raises(isthmus.IsthmusError, match=message):
        back(name, **options)


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_a_white_logo_has_no_halo(scale):
    logo = back("white-logo.png", scale, quality=75)[0].convert("RGBA")
    assert np.asarray(Image.alpha_composite(Image.new("RGBA", logo.size, "white"), logo)).min() >= 235


def test_a_white_background_stays_white():
    near = np.asarray(Image.open(FOLDER / "product-on-white.png").convert("RGB")).min(2) < 255
    far = pytest.importorskip("scipy.ndimage").distance_transform_edt(~near) > 32
    assert (np.asarray(back("product-on-white.png", quality=75)[0].convert("RGB"))[far] == 255).all(
        1
    ).mean() >= 0.99
