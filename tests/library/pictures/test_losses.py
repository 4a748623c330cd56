"""An exact file gives each fact of its original back, or else warns and records that it does not."""

import io
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

import isthmus
from isthmus.format.container import File
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.origin import Origin
from isthmus.system.notices import collect_notices

tifffile = pytest.importorskip("tifffile")


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def origin(data):
    return Origin.parse(File(data).metadata().origin)


def back(file):
    with collect_notices() as notices:
        data = isthmus.compress(file, lossless=True, threads=1)
        restored = Rendition("original").deliver(data, 1).file
    assert not (notices or origin(data).is_incomplete)
    return restored


def warning(file):
    with collect_notices() as notices:
        assert origin(isthmus.compress(file, lossless=True, threads=1)).was_dropped
    return " ".join(notices)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"])
def test_bytes_after_the_picture_are_reported(format, photo, saved):
    file = saved(photo(), format)
    back(file)
    assert "after its end" in warning(file + b"\xf0" * 8 + random.Random(0).randbytes(3000))


@pytest.mark.parametrize("options", [{"imagej": True}, {}])
def test_a_stack_behind_one_directory_is_several_pages(options, noise, read):
    file = tiff(np.stack([noise(1)[..., 0]] * 6), truncate=True, **options)
    assert "several pages" in read(file)[2][0]
    with pytest.raises(isthmus.UnsupportedFormatError, match="several pages"):
        isthmus.compress(file, lossless=True)


def test_what_has_no_place_is_named(noise, raw_png):
    grey = noise(1)[..., 0]
    assert "pixel scale" in warning(tiff(grey, imagej=True, resolution=(3.1, 3.1), metadata={"unit": "um"}))
    assert "density" in warning(tiff(grey, resolution=(31000, 31000), resolutionunit="centimeter"))
    assert "32-bit" in warning(tiff(grey.astype(np.uint32)))
    assert "sPLT" in warning(raw_png(1, 1, 8, 0, [[0]], sPLT=b"web\0\x08"))
    assert "profile" in warning(raw_png(1, 1, 8, 0, [[0]], iCCP=b"junk\0\0junk"))


def test_stripping_is_recorded_only_if_there_was_something_to_strip(raw_png, camera_exif):
    for chunks in {}, {"eXIf": camera_exif.tobytes()[6:]}, {"tEXt": b"Title\0a"}, {"prVt": b"a"}:
        data = isthmus.compress(raw_png(1, 1, 8, 0, [[0]], **chunks), lossless=True, strip=True)
        assert origin(data).was_stripped == bool(chunks)


@pytest.mark.parametrize("file", [b"P5\n3 1\n100\n\0\x21\x64", b"P6\n1 1\n7\n\1\2\3", b"P4\n3 2\n\x40\xa0"])
def test_a_pnm_comes_back_with_its_own_white(file):
    assert back(file) == file


@pytest.mark.parametrize(
    ("dtype", "bits", "photometric"),
    [("i2", 16, "minisblack"), ("i1", 8, "minisblack"), *(("u2", bits, "minisblack") for bits in (12, 16))]
    + [("u1", bits, "miniswhite") for bits in (4, 8)],
)
def test_a_tiff_comes_back_with_its_own_kind_of_samples(dtype, bits, photometric, noise):
    if bits % 8:
        pytest.importorskip("imagecodecs")  # for tifffile to write the input
    samples = noise(1, 2 ** (bits - 1) - 1)[..., 0].astype(dtype)
    file = tiff(samples, bitspersample=bits, photometric=photometric, metadata=None)
    before, after = (tifffile.TiffFile(io.BytesIO(one)).pages.first for one in (file, back(file)))
    assert (after.dtype, after.bitspersample, after.photometric) == (dtype, bits, before.photometric)
    assert np.array_equal(after.asarray(), samples)


@pytest.mark.parametrize(
    ("format", "options"),
    [("TIFF", {"compression": "group4", "tiffinfo": {262: 0}}), ("PNG", {}), ("BMP", {})],
)
def test_a_black_and_white_page_stays_one_bit_and_small(format, options, saved):
    page = Image.new("1", (600, 200), 255)
    for row in range(12):
        ImageDraw.Draw(page).text((20, 16 * row), f"Line {row * 7919} of a letter that went by fax " * 2)
    file = saved(page, format, **options)
    restored = back(file)
    assert Image.open(io.BytesIO(restored)).tobytes() == page.tobytes() and len(restored) < 1.2 * len(file)


@pytest.mark.parametrize("bits", [2, 4, 8, 16])
def test_a_png_comes_back_with_its_depth_density_and_hints(bits, raw_png):
    chunks = {"sBIT": b"\1", "bKGD": b"\0\2", "pHYs": 2 * (3780).to_bytes(4) + b"\1"}
    file = raw_png(16 // bits, 2, bits, 0, [b"\x1b\xe4", b"\x27\x72"], **chunks)
    restored = back(file)
    assert restored[:33] == file[:33] and all(
        name.encode() + body in restored for name, body in chunks.items()
    )
    assert np.array_equal(Image.open(io.BytesIO(restored)), Image.open(io.BytesIO(file)))
