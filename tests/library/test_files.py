"""Which files are read, and what happens to those that are cut, too large or of several pictures."""

import io
import itertools
import random
import struct
import warnings
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFile

import isthmus
from isthmus.pictures import intake

FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"]
PNG_KINDS = [(0, 16), *itertools.product((0, 3), (1, 2, 4, 8)), *itertools.product((2, 4, 6), (8, 16))]
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_found_by_its_content(format, photo, saved, taken):
    file = saved(photo(), format)
    pixels, notices = taken(file)
    assert np.array_equal(pixels, Image.open(io.BytesIO(file)).convert("RGBA")) and not notices
    assert intake.measure(file)[:2] == photo().size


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
    assert intake.measure(file, 48 * 32)[:2] == (48, 32)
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


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour_type", "bits"), PNG_KINDS)
def test_every_kind_of_png_gives_its_samples(colour_type, bits, interlaced, raw_png, noise, read):
    samples = noise({0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type], 2**bits - 1)
    passes = (
        [samples[top::down, left::across] for left, top, across, down in ADAM7] if interlaced else [samples]
    )
    digits = (
        np.unpackbits(row.astype(">u2").view(np.uint8)).reshape(-1, 16) for part in passes for row in part
    )
    rows = [np.packbits(row[:, -bits:]).tobytes() for row in digits]
    chunks = {"PLTE": random.Random(0).randbytes(3 << bits)} if colour_type == 3 else {}
    spread = 255 // (2**bits - 1) if colour_type == 0 and bits < 8 else 1
    file = raw_png(34, 21, bits, colour_type, rows, interlaced, **chunks)
    _, taken, notices = read(file, exact=True)
    assert np.array_equal(taken, samples * spread) and not notices
    assert intake.measure(file).size == (34 * 21 * 4 if colour_type == 3 else taken.nbytes)


def test_a_png_with_an_unknown_critical_chunk_is_refused(raw_png):
    with pytest.raises(isthmus.UnsupportedFormatError, match="WARP"):
        isthmus.compress(raw_png(1, 1, 8, 0, [[0]], WARP=b"\1"))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "BMP", "GIF"])
def test_what_pillow_writes_comes_back_as_pillow_shows_it(format, mode, photo, saved):
    file = saved(photo(19, 13).convert(mode), format)
    back = isthmus.decompress(isthmus.compress(file, lossless=True, threads=1))
    assert np.array_equal(back.convert("RGBA"), Image.open(io.BytesIO(file)).convert("RGBA"))


def test_a_png_is_described_without_its_picture_data(photo, saved, camera_exif, display_p3, read):
    camera_exif[0x0112] = 6
    file = saved(photo(), exif=camera_exif, icc_profile=display_p3, dpi=(96, 300))
    expected = replace(read(file, exact=True)[0].metadata, origin="")
    assert intake.describe_png(file[: file.index(b"IDAT") - 4] + file[-12:]) == (expected, 6)
