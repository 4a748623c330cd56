"""Reading a file's own samples, and writing them out whole."""

import io
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.format.metadata import Metadata
from isthmus.pictures import deep, eight_bits, icc, png_writer
from isthmus.system.notices import collect_notices

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


@pytest.mark.parametrize("channels", COLOUR_TYPES)
def test_a_sixteen_bit_png_is_read_whole_in_the_plain_install(channels, noise, raw_png, read, plain_install):
    plain_install()
    file = raw_png(
        34, 21, 16, COLOUR_TYPES[channels], [row.tobytes() for row in noise(channels).astype(">u2")]
    )
    for source in (file, Image.open(io.BytesIO(file))):
        picture, samples, notices = read(source, exact=True)
        assert np.array_equal(samples, noise(channels)) and samples.dtype == np.uint16
        assert (picture.maximum, picture.metadata.origin, notices) == (65535, "PNG", [])


def test_arrays_and_deep_images_are_taken_as_they_are(noise, read):
    grey = noise(1)[..., 0]
    for source in (
        grey,
        grey.astype(">u2"),
        *(Image.fromarray(grey.astype(kind)) for kind in ("<u2", ">u2", "i4")),
    ):
        picture, samples, notices = read(source, exact=True)
        assert np.array_equal(samples, noise(1)) and samples.dtype == np.uint16
        assert (picture.maximum, picture.metadata.origin, notices) == (65535, "", [])


@pytest.mark.parametrize("alpha", [0, 255])
def test_alpha_and_the_colours_under_it_are_kept(alpha, noise, read):
    pixels = noise(4, 255)
    pixels[..., 3] = alpha
    assert np.array_equal(read(pixels, exact=True)[1], pixels)


def test_a_deep_picture_is_turned_upright(noise, camera_exif, read):
    camera_exif[0x0112] = 8
    file = deep.write(noise(3), 65535, Metadata(exif=camera_exif.tobytes()[6:]), "png")
    assert np.array_equal(read(file, exact=True)[1], np.rot90(noise(3)))


@pytest.mark.parametrize("format", ["PNG", "GIF", "TIFF", "BMP", None])
def test_a_palette_keeps_its_indices_even_where_entries_are_alike(format, noise, saved, read):
    image = Image.fromarray(noise(1, 3)[..., 0])
    image.putpalette([9, 9, 9, 200, 0, 0, 9, 9, 9, 0, 0, 200])
    picture, indices, _ = read(saved(image, format, optimize=False) if format else image, exact=True)
    assert np.array_equal(indices, noise(1, 3)) and picture.alpha is None
    assert picture.palette[:16] == bytes([9, 9, 9, 255, 200, 0, 0, 255, 9, 9, 9, 255, 0, 0, 200, 255])


def test_a_palette_png_is_written_with_its_indices_and_transparency(noise, read):
    image, entries = (
        Image.fromarray(np.tile(noise(1, 2)[..., 0], (20, 20))),
        bytes([1, 2, 3, 0, 1, 2, 3, 99, 7, 8, 9, 255]),
    )
    image.putpalette(entries, "RGBA")
    file = png_writer.write_png(image, Metadata(cicp=(12, 13, 0, 1)), 2)
    theirs, ours = Image.open(io.BytesIO(file)), read(file, exact=True)[0]
    assert theirs.tobytes() == image.tobytes() and theirs.info["transparency"] == bytes([0, 99])
    assert (ours.palette, ours.metadata.cicp) == (entries, (12, 13, 0, 1))


@pytest.mark.parametrize("maximum", [1, 100, 255, 1000, 65535])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pnm_goes_out_and_comes_in_with_its_own_maximum(channels, maximum, noise, read):
    samples = noise(channels, maximum)
    picture, whole, notices = read(deep.write(samples, maximum, Metadata(), "ppm"), exact=True)
    white = max(maximum, 255)  # fewer levels are spread
    assert np.array_equal(whole, np.rint(samples.astype(float) * white / maximum))
    assert (picture.maximum, whole.dtype, notices) == (white, samples.dtype, [])


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (b"P1\n# a comment\n3 1\n0 10\n", [255, 0, 255]),
        (b"P4 3 1\n\x40", [255, 0, 255]),
        (b"P2 3 1 15\n15 # white\n0\n5\n", [255, 0, 85]),
        (b"P3\r\n1 1\r\n255\r\n1 2 3\r\n", [1, 2, 3]),
        (b"P5 3 1 255\n\n #", [10, 32, 35]),
        (b"Pf 1 3 -1.0\n" + struct.pack("<3f", 0, 0.2, 1), [255, 51, 0]),
        (b"PF 1 1 1.0\n" + struct.pack(">3f", 0, 0.2, 1), [0, 51, 255]),
    ],
)
def test_each_kind_of_pnm_is_read(file, expected, read):
    assert read(file)[1].ravel().tolist() == expected


@pytest.mark.parametrize("maximum", [1023, 1000, 65535])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("format", ["png", "tiff"])
def test_other_libraries_read_back_every_bit(format, channels, maximum, noise, plain_install):
    decode, samples = (
        getattr(pytest.importorskip("imagecodecs"), f"{format}_decode"),
        noise(channels, maximum),
    )
    plain_install()
    file = deep.write(samples, maximum, Metadata(), format)
    stored = np.atleast_3d(decode(file))
    assert np.array_equal(np.rint(stored * (maximum / 65535)), samples)
    if maximum == 1023:
        assert np.array_equal(stored >> 6, samples)
    assert (b"sBIT" + bytes([10] * channels) in file) == (format == "png" and maximum == 1023)


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_deep_output_holds_the_metadata(format, noise, full_picture, read):
    metadata = replace(Metadata.from_info(full_picture.info), notes=(("iptc", b"\x1c\2\5\0\1a"),))
    back = read(deep.write(noise(3), 65535, metadata, format), exact=True)[0].metadata
    assert (back.icc_profile, back.xmp, back.notes) == (metadata.icc_profile, metadata.xmp, metadata.notes)
    assert (
        back.dpi == pytest.approx((300, 300), abs=0.1) and b"Pinhole" in back.exif and b"2020:01" in back.exif
    )


def test_pnm_says_what_it_leaves_out(noise, full_picture):
    with collect_notices() as notices:
        deep.write(noise(3), 65535, Metadata.from_info(full_picture.info), "ppm")
    assert ["colour" in notices[0], "EXIF" in notices[1], "XMP" in notices[2]] == [True] * 3


@pytest.mark.parametrize("format", ["png", "tiff"])
@pytest.mark.parametrize("codes", [(9, 16, 0, 1), (9, 18, 0, 1), (12, 13, 0, 1), (1, 8, 0, 1), (1, 13, 0, 0)])
def test_code_points_go_out_with_the_look_that_the_rendition_has(codes, format, noise, read, in_srgb):
    samples = noise(3, 1023) // 4 + 300
    file = deep.write(samples, 1023, Metadata(cicp=codes), format)
    if format == "png":
        picture, _, notices = read(file, exact=True)
        assert (replace(picture.metadata, origin=""), notices) == (Metadata(cicp=codes), [])
    with collect_notices():
        pixels, metadata = eight_bits.to_eight_bits(samples, 1023, Metadata(cicp=codes))
    image = Image.fromarray(pixels)
    expected = icc.to_srgb(image, metadata.icc_profile) if metadata.icc_profile else image
    assert np.abs(in_srgb(read(file)[0]) - np.asarray(expected)).max() <= 3


def test_what_cannot_be_kept_exactly_is_an_error_that_names_it(photo, saved, raw_png, read):
    loaded = Image.open(io.BytesIO(deep.write(np.zeros((2, 2, 3), np.uint16), 65535, Metadata(), "tiff")))
    loaded.load()
    for source, cause in [
        (np.zeros((2, 2), np.float32), "floating-point"),
        (saved(photo().convert("CMYK"), "JPEG"), "CMYK"),
        (saved(photo().convert("LAB"), "TIFF"), "Lab"),
        (photo().convert("YCbCr"), "YCbCr"),
        (photo().convert("RGBA").convert("RGBa"), "premultiplied"),
        (Image.fromarray(np.full((2, 2), -1, np.int32)), "from -1 to -1"),
        (Image.fromarray(np.full((2, 2), 70000, np.int32)), "from 70000 to 70000"),
        (loaded, "16-bit"),
        (b"P5 1 1 255\n\0P5 1 1 255\n\0", "several pictures"),
        *(
            (saved(photo(), format, save_all=True, append_images=[photo().rotate(90)]), "several|further")
            for format in ("GIF", "PNG", "WEBP", "AVIF", "TIFF", "MPO")
        ),
    ]:
        with pytest.raises(isthmus.UnsupportedFormatError, match=cause):
            read(source, exact=True)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_deep_avif_is_read_whole_with_the_extra_and_at_eight_bits_without(
    channels, noise, read, plain_install
):
    samples = noise(channels, 1023)
    encode = pytest.importorskip("imagecodecs").avif_encode
    file = bytes(encode(samples.squeeze(), level=100, bitspersample=10, speed=10, numthreads=1))
    picture, whole, _ = read(file, exact=True)
    assert np.array_equal(whole, samples) and picture.maximum == 1023
    plain_install()
    assert np.abs(read(file)[1] - samples * (255 / 1023)).max() <= 1
    with pytest.raises(isthmus.UnsupportedFormatError, match="all 10 bits"):
        read(file, exact=True)
