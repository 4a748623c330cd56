"""Modes, depths and transparency."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

import isthmus

RAMP = np.linspace(0, 65535, 24 * 16).round().astype(np.uint16).reshape(16, 24)
RAMP_8 = np.rint(RAMP / 257).astype(np.uint8)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBa", "RGBX", "YCbCr", "HSV"])
def test_each_mode_is_taken_as_pillow_shows_it(mode, full_picture, taken):
    image = (full_picture if mode in ("LA", "RGBA", "RGBa") else full_picture.convert("RGB")).convert(mode)
    image.info = {}
    pixels, notices = taken(image)
    assert np.array_equal(pixels, image.convert("RGBA")) and not notices


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM"])
def test_grey_stays_grey(format, photo, saved, round_trip):
    assert round_trip(saved(photo().convert("L"), format))[0].mode == "L"


def test_grey_stored_as_rgb_costs_no_chroma_bits_and_returns_as_untinted_rgb(photo):
    grey = photo().convert("L")
    as_grey, as_rgb = isthmus.compress(grey), isthmus.compress(grey.convert("RGB"))
    assert len(as_grey) == len(as_rgb)
    assert isthmus.decompress(as_rgb) == isthmus.decompress(as_grey).convert("RGB")


def test_one_coloured_pixel_is_not_taken_for_grey(taken):
    pixels = np.zeros((100, 100, 3), np.uint8)
    pixels[51, 53, 2] = 255
    assert np.array_equal(taken(pixels)[0][..., :3], pixels)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_returns_exactly_at_the_lowest_quality(mode, full_picture, saved, round_trip):
    source = full_picture.convert(mode)
    image, _ = round_trip(saved(source, icc_profile=None), quality=0)
    assert image.mode == mode and np.array_equal(image.getchannel("A"), source.getchannel("A"))


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_opaque_alpha_costs_nothing(mode, photo):
    assert isthmus.compress(photo().convert(mode + "A")) == isthmus.compress(photo().convert(mode))


def test_alpha_of_several_bands_returns_exactly_with_a_filter_for_each():
    rows, columns = np.ogrid[:2100, :1024]
    random = np.random.default_rng(0)
    plane = (np.cumsum(random.integers(0, 9, 2100))[:, None] + random.integers(0, 256, 1024)).astype(np.uint8)
    plane[:1024] = 255 * (np.hypot(rows[:1024] - 500, columns - 500) < 400)
    pixels = np.dstack([np.zeros_like(plane), plane])
    data = isthmus.compress(pixels, model="psnr-1", threads=2)
    assert data == isthmus.compress(pixels, model="psnr-1", threads=1)
    assert len(data) < plane.size / 100
    assert np.array_equal(isthmus.decompress_array(data, threads=2)[..., 1], plane)


@pytest.mark.parametrize(
    ("format", "transparency"), [("PNG", 3), ("PNG", bytes(range(0, 160, 10))), ("GIF", 3)]
)
def test_palette_transparency_returns_exactly(format, transparency, photo, saved, round_trip):
    file = saved(photo().quantize(16), format, transparency=transparency)
    expected = Image.open(io.BytesIO(file)).convert("RGBA").getchannel("A")
    assert expected.getextrema()[0] == 0
    assert np.array_equal(round_trip(file)[0].getchannel("A"), expected)


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "key"),
    [
        (1, 0, [0b10000000], [1]),
        (1, 0, [0b01000000], [0]),
        (2, 0, [0b10010000], [2]),
        (4, 0, [0xF1], [15]),
        (8, 0, [7, 8], [7]),
        (16, 0, [1, 2, 1, 3], [0x0102]),
        (8, 2, [1, 2, 3, 1, 2, 4], [1, 2, 3]),
        (16, 2, [1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 7], [0x0102, 0x0304, 0x0506]),
        (16, 2, [0, 2, 0, 4, 0, 6, 2, 0, 4, 0, 6, 0], [2, 4, 6]),
    ],
)
def test_a_colour_key_is_matched_at_the_stored_depth(bits, colour_type, row, key, raw_png, taken):
    file = raw_png(2, 1, bits, colour_type, [row], tRNS=struct.pack(f">{len(key)}H", *key))
    for source in (file, Image.open(io.BytesIO(file))):
        assert taken(source)[0][0, :, 3].tolist() == [0, 255]


def test_sixteen_bit_grey_of_either_byte_order_is_scaled(saved, taken):
    little, big = (Image.fromarray(RAMP.astype(order)) for order in ("<u2", ">u2"))
    pgm = b"P5 24 16 65535\n" + RAMP.astype(">u2").tobytes()
    files = [saved(little), saved(little, "TIFF"), saved(big, "TIFF"), pgm]
    for source in [*files, little, big, little.convert("I"), RAMP, RAMP.astype(">u2")]:
        pixels, notices = taken(source)
        assert np.array_equal(pixels[..., 0], RAMP_8)
        assert notices == ["the picture's depth was reduced from 16-bit to 8-bit"]


def test_a_sixteen_bit_tiff_where_zero_is_white_is_not_inverted(saved, taken, plain_install):
    plain_install()
    file = saved(Image.fromarray(RAMP), "TIFF")
    black_is_zero, white_is_zero = (struct.pack("<HHII", 262, 3, 1, value) for value in (1, 0))
    assert np.array_equal(taken(file.replace(black_is_zero, white_is_zero))[0][..., 0], 255 - RAMP_8)


@pytest.mark.parametrize(("colour_type", "mode"), [(2, "RGB"), (4, "LA"), (6, "RGBA")])
def test_sixteen_bit_png_with_several_channels_is_scaled(colour_type, mode, raw_png, round_trip, psnr):
    samples = np.stack([np.roll(RAMP, 5 * channel, 0) for channel in range(len(mode))], -1).astype(">u2")
    image, notices = round_trip(raw_png(24, 16, 16, colour_type, [row.tobytes() for row in samples]))
    assert image.mode == mode and psnr(image, samples / 257) > 40
    assert len(notices) == 1 and "16-bit" in notices[0]


def test_a_ten_bit_ppm_is_scaled_by_its_own_maximum(taken):
    pixels, notices = taken(b"P6 1 1 1023\n" + struct.pack(">3H", 1023, 512, 0))
    assert pixels.tolist() == [[[255, 128, 0, 255]]] and "10-bit" in notices[0]


def test_floats_from_zero_to_one_are_scaled(saved, taken):
    floats = (RAMP / 65535).astype(np.float32)
    for source in (floats, floats * 1.0001, saved(Image.fromarray(floats), "TIFF")):
        pixels, notices = taken(source)
        assert np.abs(pixels[..., 0] - RAMP / 257).max() < 0.6 and "floating-point" in notices[0]


@pytest.mark.parametrize(
    "value", [np.float32(255), np.float32(-0.1), np.float32("nan"), np.int32(-1), np.int32(70000)]
)
def test_samples_with_no_standard_range_are_refused_and_never_clipped(value):
    with pytest.raises(isthmus.UnsupportedFormatError, match="samples run from"):
        isthmus.compress(Image.fromarray(np.full((2, 2), value)))


@pytest.mark.parametrize(
    "array",
    [
        *(np.zeros(shape, np.uint8) for shape in [(), (5,), (3, 8, 8), (1, 8, 8, 3), (0, 8, 3)]),
        *(np.zeros((4, 4), dtype) for dtype in (np.int64, np.int8, complex, object)),
    ],
)
def test_an_array_that_is_no_picture_is_refused(array):
    with pytest.raises(isthmus.OptionError, match="an array must"):
        isthmus.compress(array)


def test_a_boolean_array_is_black_and_white(taken):
    assert taken(np.array([[True, False]]))[0][0, :, 0].tolist() == [255, 0]


def test_the_callers_image_is_left_as_it_was(photo, camera_exif):
    camera_exif[0x0112] = 6
    image = photo().quantize(16)
    image.info = {"transparency": 3, "exif": camera_exif.tobytes()}
    before = (image.tobytes(), image.size, image.getpalette(None), dict(image.info))
    isthmus.compress(image)
    assert (image.tobytes(), image.size, image.getpalette(None), image.info) == before
