"""Which files are read, and what happens to those that are cut, too large or of several pictures."""

import io
import random
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile

import isthmus
from isthmus.pictures import intake

FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"]
ORDINARY_FILES = Path(__file__).resolve().parents[3] / "shared" / "ordinary-files"


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_found_by_its_content(format, photo, saved, taken):
    file = saved(photo(), format)
    pixels, notices = taken(file)
    assert np.array_equal(pixels, Image.open(io.BytesIO(file)).convert("RGBA")) and not notices
    assert intake.measure(file) == photo().size


def test_other_files_are_refused_by_name(photo, saved):
    for file, message in [
        (b"", "is empty"),
        (b"BMW is not a bitmap, whatever it starts with", "not a picture"),
        (saved(photo(), "PCX"), "not a picture"),
        (saved(photo(), "EPS"), "PostScript"),
        (b"%PDF-1.7", "is PDF"),
        (isthmus.compress(photo()), "already an Isthmus file"),
    ]:
        for read in (isthmus.compress, intake.measure):
            with pytest.raises(isthmus.UnsupportedFormatError, match=message):
                read(file)


def test_an_eps_that_the_caller_opened_is_never_loaded(photo, saved):
    image = Image.open(io.BytesIO(saved(photo(), "EPS")))
    image.load = lambda: pytest.fail("Ghostscript would have run")
    with pytest.raises(isthmus.UnsupportedFormatError, match="Ghostscript"):
        isthmus.compress(image)


def test_a_closed_image_is_an_option_error(photo, saved):
    with Image.open(io.BytesIO(saved(photo()))) as unloaded:
        pass
    closed = photo()
    closed.close()
    for image in (unloaded, closed):
        with pytest.raises(isthmus.OptionError, match="closed"):
            isthmus.compress(image)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("lenient_pillow", [False, True])
@pytest.mark.parametrize(
    ("format", "options"), [*((format, {}) for format in FORMATS), ("JPEG", {"progressive": True})]
)
def test_a_cut_file_is_an_error(format, options, lenient_pillow, photo, saved, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_pillow)
    file = saved(photo(), format, **options)
    for length in range(32, len(file) - 8, len(file) // 20):
        with pytest.raises(isthmus.DamagedFileError):
            isthmus.compress(file[:length])


@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP"])
def test_a_cut_file_that_the_caller_opened_is_an_error(format, photo, saved, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(isthmus.DamagedFileError, match="cut short"):
        isthmus.compress(Image.open(io.BytesIO(saved(photo(), format)[:-100])))


def test_a_cut_jpeg_with_its_end_marker_put_back_is_an_error(photo, saved):
    file = saved(photo(96, 96), "JPEG", quality=95)
    with pytest.raises(isthmus.DamagedFileError, match="cut short"):
        isthmus.compress(file[: len(file) // 2] + b"\xff\xd9")


@pytest.mark.parametrize(
    "options",
    [
        {"optimize": True},
        {"progressive": True},
        {"restart_marker_blocks": 1},
        {"comment": b"\xff\xd9\xff\xda"},
    ],
)
@pytest.mark.parametrize("size", [(1, 1), (75, 50)])
def test_a_whole_jpeg_is_read_as_pillow_reads_it_whatever_follows_it(size, options, photo, saved, taken):
    file = saved(photo(*size), "JPEG", **options)
    assert np.array_equal(taken(file + b"a phone's video")[0], Image.open(io.BytesIO(file)).convert("RGBA"))


def test_a_png_whose_stream_ends_early_is_an_error_but_a_black_one_is_not(raw_png, taken):
    passes = [[9], [9], [9, 9], [9, 9], [9, 9], [9] * 4, [9] * 4]  # of an interlaced 4x4 picture
    for interlaced, rows in [(False, [[9] * 4] * 4), (True, passes)]:
        with pytest.raises(isthmus.DamagedFileError, match="cut short"):
            isthmus.compress(raw_png(4, 4, 8, 0, rows[:-1], interlaced))
        black = raw_png(4, 4, 8, 0, [[0] * len(row) for row in rows], interlaced)
        assert not taken(black)[0][..., :3].any()


def test_a_png_with_a_wrong_checksum_on_its_picture_data_is_an_error(photo, saved):
    file = bytearray(saved(photo()))
    file[-13] ^= 1
    with pytest.raises(isthmus.DamagedFileError, match="checksum"):
        isthmus.compress(file)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FORMATS)
def test_a_scrambled_file_gives_a_picture_or_a_one_line_error(format, full_picture, saved, taken):
    generator = random.Random(format)
    file = saved(full_picture.convert("RGB").resize((12, 8)), format, **full_picture.info)
    for _ in range(80):
        scrambled = bytearray(file)
        for _ in range(generator.randint(1, 3)):
            scrambled[min(generator.choices(range(len(file)), k=3))] = generator.choice(
                [0, 1, 5, 12, 128, 255]
            )
        try:
            assert taken(scrambled, max_pixels=10_000)[0].size <= 40_000
        except isthmus.IsthmusError as error:
            assert str(error).isprintable()


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF", "TIFF", "MPO"])
def test_only_the_first_of_several_pictures_is_taken(format, saved, taken):
    red, blue = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    file = saved(red, format, save_all=True, append_images=[blue])
    for source in (file, Image.open(io.BytesIO(file))):
        pixels, notices = taken(source)
        assert pixels[8, 8].tolist() == pytest.approx([255, 0, 0, 255], abs=4)
        assert (
            len(notices) == 1 and ("further pictures" if format == "MPO" else "only the first") in notices[0]
        )


def test_an_image_is_taken_at_the_page_that_the_caller_chose(saved, taken):
    pages = [Image.new("L", (4, 4), value) for value in (10, 20)]
    image = Image.open(io.BytesIO(saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])))
    image.seek(1)
    pixels, notices = taken(image)
    assert pixels[0, 0, 0] == 20 and "only page 2" in notices[0]


def test_a_tiff_that_starts_with_a_preview_says_so(photo, saved, taken):
    assert "preview" in taken(saved(photo(), "TIFF", tiffinfo={254: 1}))[1][0]


@pytest.mark.parametrize(
    ("format", "options"),
    [*((format, {}) for format in FORMATS), ("WEBP", {"lossless": True}), ("WEBP", {"xmp": b"extended"})],
)
def test_the_pixel_limit_is_checked_before_decoding(format, options, photo, saved, monkeypatch):
    file = saved(photo(48, 32), format, **options)
    assert intake.measure(file, 48 * 32) == (48, 32)
    sources = (file, Image.open(io.BytesIO(file)), np.zeros((32, 48), np.uint8))
    monkeypatch.setattr(Image.core, "new", lambda *_: pytest.fail("a picture was allocated"))
    for source in sources:
        with pytest.raises(isthmus.LimitError, match=r"48x32.*limit of 1,535"):
            isthmus.compress(source, max_pixels=48 * 32 - 1)


def test_a_small_file_that_declares_a_huge_picture_is_refused_by_default(raw_png):
    gif = b"GIF89a\1\0\1\0\0\0\0!\xf9\4\x08\0\0\0\0," + struct.pack("<4HB", 0, 0, 60000, 60000, 0) + b"\2\0;"
    for file in (raw_png(60000, 60000, 1, 0, [[0]]), b"P5 60000 60000 255\n", gif):
        with pytest.raises(isthmus.LimitError, match=r"60000x60000.*limit of 200,000,000"):
            isthmus.compress(file)


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "WEBP"])
def test_pillows_own_pixel_limit_is_neither_applied_nor_changed(format, photo, saved, taken, monkeypatch):
    file = saved(photo().quantize(8) if format == "TIFF" else photo(), format)
    expected = taken(file)[0]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with warnings.catch_warnings(action="error"):
        assert np.array_equal(taken(file)[0], expected)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.slow
@pytest.mark.skipif(not ORDINARY_FILES.is_dir(), reason="the corpus of ordinary files is not here")
def test_ordinary_files_round_trip_or_get_a_clear_error(taken, round_trip, psnr):
    paths = [path for path in sorted(ORDINARY_FILES.rglob("*.*")) if path.suffix not in (".md", ".txt")]
    assert len(paths) > 100
    for path in paths:
        if path.name.startswith("x") or path.name == "rgb32f_color.tiff":
            with pytest.raises((isthmus.DamagedFileError, isthmus.UnsupportedFormatError)):
                isthmus.compress(path)
            continue
        expected, image = taken(path)[0], np.asarray(round_trip(path)[0].convert("RGBA"))
        assert np.array_equal(image[..., 3], expected[..., 3]), path.name
        assert psnr(image[..., :3], expected[..., :3]) > 38, path.name
