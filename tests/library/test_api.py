import io
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reference_container import undigested

import isthmus
from isthmus.system.notices import collect_notices, notify
from isthmus.system.options import parse_size


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (300, 1), (63, 65), (401, 499)])
def test_odd_sizes_return_at_their_exact_size(size, photo, round_trip, psnr):
    image, notices = round_trip(photo(*size))
    assert (image.size, image.mode, image.info, notices) == (size, "RGB", {}, [])
    assert psnr(image, photo(*size)) > 40


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70), st.integers(1, 4)),
    quality=st.floats(0, 100),
    tune=st.sampled_from(["perceptual", "psnr"]),
    scale=st.sampled_from([1, 2, 4, 8, 16, 32]),
)
def test_any_small_picture_keeps_its_shape_and_alpha_on_any_number_of_threads(shape, quality, tune, scale):
    pixels = np.random.default_rng(shape).integers(0, 255, shape, np.uint8)
    data = isthmus.compress(pixels, quality=quality, tune=tune, threads=1)
    assert data == isthmus.compress(pixels, quality=quality, tune=tune, threads=3)
    image = isthmus.decompress(data, threads=1)
    assert image == isthmus.decompress(data, threads=3)
    assert np.atleast_3d(image).shape == shape
    if shape[2] in (2, 4):
        assert np.array_equal(image.getchannel("A"), pixels[..., -1])
    small = isthmus.decompress(data, scale=scale, threads=1)
    assert (small.mode, small.size) == (image.mode, image.reduce(scale).size)


def test_every_kind_of_source_gives_the_same_bytes(photo, saved, tmp_path):
    image, path = photo(), tmp_path / "named wrongly.gif"
    png = saved(image)
    path.write_bytes(png)
    reversed_view = np.asarray(image)[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]
    sources = [np.asarray(image), np.asfortranarray(image), reversed_view, path, str(path), png]
    sources += [bytearray(png), memoryview(png), io.BytesIO(png), Image.open(io.BytesIO(png))]
    assert {undigested(isthmus.compress(source)) for source in sources} == {isthmus.compress(image)}


def test_the_decompressed_image_can_be_written_to(photo):
    image = isthmus.decompress(isthmus.compress(photo().convert("L")))
    image.load()[0, 0] = 1
    assert image.getpixel((0, 0)) == 1


def test_info_describes_the_file(full_picture):
    data = isthmus.compress(full_picture)
    info = isthmus.info(data)
    assert (info.version, info.width, info.height, info.size) == (1, 40, 36, len(data))
    assert (info.channels, info.bit_depth, info.has_alpha) == (4, 8, True)
    sizes = [len(full_picture.info[key]) for key in ("icc_profile", "exif", "xmp")]
    assert [info.icc_size, info.exif_size + 6, info.xmp_size] == sizes
    assert isthmus.compress(full_picture, tune="psnr", model=info.model_name) == data


@pytest.mark.parametrize(
    "option",
    [
        *({"quality": value} for value in (-1, 100.5, float("nan"), "75", True, None, 10**400)),
        *({"threads": value} for value in (0, 1.5, "2")),
        *({"target_size": value} for value in (0, -5, 1.5, "big")),
        *({"model": value} for value in (3, "no-such-name")),
        {"tune": "ssim"},
        {"max_pixels": 0},
    ],
    ids=lambda option: str(option)[:30],
)
def test_a_bad_option_is_an_option_error(option, photo):
    with pytest.raises(isthmus.OptionError):
        isthmus.compress(photo(), **option)


@pytest.mark.parametrize("source", [None, 5, [[1, 2]], io.StringIO("text"), Image.new("RGB", (0, 5))])
def test_what_is_not_a_picture_is_an_option_error(source):
    with pytest.raises(isthmus.OptionError):
        isthmus.compress(source)


@pytest.mark.parametrize("read", [isthmus.decompress, isthmus.decompress_array, isthmus.info])
def test_a_stored_file_is_taken_as_bytes_a_path_or_an_open_file(read, photo, tmp_path):
    path, data = tmp_path / "a.isth", isthmus.compress(photo())
    path.write_bytes(data)
    with path.open("rb") as file:
        for source in path, str(path), file, bytearray(data), np.frombuffer(data, np.uint8):
            assert np.all(read(source) == read(data))
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "absent.isth")
    with path.open() as text:
        for source in text, 7, None:
            with pytest.raises(isthmus.OptionError, match="its path or a binary file"):
                read(source)


def test_a_large_file_of_another_kind_is_refused_unread():
    file = io.BytesIO(bytes(10_000))
    with pytest.raises(isthmus.UnsupportedFormatError):
        isthmus.info(file)
    assert file.tell() <= 256


def test_a_file_that_is_not_a_model_is_a_model_error(photo, tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"nothing of the kind")
    with pytest.raises(isthmus.ModelError):
        isthmus.load_model(path)
    with pytest.raises(isthmus.ModelError):
        isthmus.compress(photo(), model=path)


def test_sizes_are_parsed_with_decimal_and_binary_units():
    sizes = {"20000": 20000, "200k": 200_000, "1.1MB": 1_100_000, " 64 KiB": 65536, "7b": 7}
    assert {text: parse_size(text) for text in sizes} == sizes
    for text in ("", "0", "-1", "k", "1e3", "0.1", "inf", "12 parsecs", "9" * 5000):
        with pytest.raises(isthmus.OptionError):
            parse_size(text)


def test_a_notice_is_a_warning_at_the_callers_line():
    with pytest.warns(isthmus.IsthmusWarning, match="16-bit") as caught:
        isthmus.compress(np.zeros((4, 4), np.uint16))
    assert [warning.filename for warning in caught] == [__file__]


def test_collected_notices_belong_to_their_thread():
    with warnings.catch_warnings(record=True) as caught, collect_notices() as notices:
        warnings.simplefilter("always")
        thread = threading.Thread(target=notify, args=["theirs"])
        thread.start()
        thread.join()
        notify("ours")
    assert (notices, [str(warning.message) for warning in caught]) == (["ours"], ["theirs"])


def test_imports_wait_until_they_are_needed(photo, tmp_path):
    photo().save(tmp_path / "photo.png")
    script = """
import sys, isthmus
assert not {"numpy", "importlib.metadata"} & set(sys.modules)
isthmus.decompress(isthmus.compress("photo.png"))
assert not {"tensorflow", "PIL.ImageCms", "PIL.TiffImagePlugin", "PIL.JpegImagePlugin"} & set(sys.modules)
assert all(getattr(isthmus, name) for name in isthmus.__all__)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_library_has_the_version_of_the_package():
    assert isthmus.__version__ == isthmus._core.VERSION
