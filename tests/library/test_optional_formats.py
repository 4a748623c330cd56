"""HEIC and JPEG XL, which are read through Pillow plugins."""

import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import isthmus
from isthmus.pictures import intake
from isthmus.pictures.intake import jpeg_xl


@pytest.mark.parametrize(
    ("file", "name", "module", "package"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIF", "pillow_heif", "pillow-heif"),
        (b"\xff\x0a\x41\x06", "JXL", "pillow_jxl", "pillow-jxl-plugin"),
    ],
)
def test_a_missing_plugin_is_named(file, name, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(Image.OPEN, name, raising=False)
    with pytest.raises(isthmus.UnsupportedFormatError, match=f"pip install {package}"):
        isthmus.compress(file)


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("shape", [(8, 8), (48, 64), (33, 70), (9000, 3), (2, 600)])
def test_a_jpeg_xl_header_gives_what_libjxl_wrote(shape, boxed):
    imagecodecs = pytest.importorskip("imagecodecs")
    for dtype, bits in [(np.uint8, 8), (np.uint16, 16), (np.float32, 32)]:
        file = bytes(imagecodecs.jpegxl_encode(np.zeros((*shape, 3), dtype), effort=1, usecontainer=boxed))
        assert jpeg_xl.read_header(file) == (shape[::-1], bits, False)
    with pytest.raises(isthmus.LimitError):
        isthmus.compress(file, max_pixels=63)


def test_an_animated_jpeg_xl_is_recognised():
    imagecodecs = pytest.importorskip("imagecodecs")
    file = bytes(imagecodecs.jpegxl_encode(np.zeros((2, 9, 11, 3), np.uint8), effort=1))
    assert jpeg_xl.read_header(file) == ((11, 9), None, True)


@pytest.mark.parametrize("orientation", [1, 6])
def test_heic_is_read_upright_with_its_profile(
    orientation, photo, saved, camera_exif, display_p3, round_trip, psnr
):
    pytest.importorskip("pillow_heif").register_heif_opener()
    image = photo(96, 64)
    camera_exif[0x0112] = orientation
    image.info = {"exif": camera_exif.tobytes(), "icc_profile": display_p3}
    file = saved(image, "HEIF", quality=95)
    result, notices = round_trip(file)
    assert psnr(result, ImageOps.exif_transpose(image)) > 30 and not notices
    assert result.getexif().get(0x0112, 1) == 1 and result.info["icc_profile"] == display_p3


def test_jpeg_xl_is_read(photo, saved, taken):
    pytest.importorskip("pillow_jxl")
    file = saved(photo(), "JXL", lossless=True)
    assert intake.measure(file) == photo().size
    assert np.array_equal(taken(file)[0][..., :3], photo())


def test_a_turned_jpeg_wrapped_in_jpeg_xl_is_read_upright(photo, saved, camera_exif, taken, tmp_path):
    pytest.importorskip("pillow_jxl")
    camera_exif[0x0112] = 6
    photo().save(tmp_path / "turned.jpg", exif=camera_exif)
    with Image.open(tmp_path / "turned.jpg") as jpeg:
        file = saved(jpeg, "JXL", lossless_jpeg=True)
    assert np.array_equal(taken(file)[0], taken(tmp_path / "turned.jpg")[0])
