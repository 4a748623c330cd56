import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from reference_container import undigested

import isthmus
from isthmus.pictures import icc


def shown(image):
    """The first pixel as a colour-managed viewer shows it, in sRGB."""
    profile = io.BytesIO(image.info["icc_profile"])
    return ImageCms.profileToProfile(
        image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"
    ).getpixel((0, 0))


def test_a_made_profile_for_srgb_changes_nothing(photo):
    converted = icc.to_srgb(photo(), icc.make_profile(None, None, grey=False))
    assert np.abs(np.asarray(converted, int) - np.asarray(photo())).max() <= 1


def test_a_made_profile_for_display_p3_maps_its_srgb_red_to_red(display_p3):
    red = icc.to_srgb(Image.new("RGB", (1, 1), (234, 51, 35)), display_p3).getpixel((0, 0))
    assert red == pytest.approx((255, 0, 0), abs=2)


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "AVIF", "TIFF"])
def test_a_display_p3_profile_is_kept_even_when_stripping(
    format, strip, photo, saved, display_p3, round_trip
):
    image, notices = round_trip(saved(photo(), format, icc_profile=display_p3), strip=strip)
    assert image.info["icc_profile"] == display_p3 and not notices


def test_a_profile_embedded_in_a_bmp_is_kept(display_p3, round_trip):
    header = struct.pack("<IiiHH", 124, 1, 1, 1, 24).ljust(56, b"\0") + b"DEBM"
    header = header.ljust(112, b"\0") + struct.pack("<III", 128, len(display_p3), 0)
    file = b"BM" + struct.pack("<III", 0, 0, 138) + header + b"\1\2\3\0" + display_p3
    assert round_trip(file)[0].info["icc_profile"] == display_p3


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_converted_through_its_profile_which_is_then_gone(format, saved, red_ink, round_trip):
    image, notices = round_trip(saved(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), format, icc_profile=red_ink))
    assert image.getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=12)
    assert "icc_profile" not in image.info and "through its ICC profile" in notices[0]


def test_cmyk_with_no_usable_profile_is_converted_plainly_and_says_so(saved, display_p3, round_trip):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    image, notices = round_trip(saved(cyan, "JPEG", icc_profile=display_p3))
    assert image.getpixel((4, 4)) == pytest.approx((0, 255, 255), abs=4) and "icc_profile" not in image.info
    assert "for RGB, not CMYK" in notices[0] and "approximate" in notices[1]


def test_lab_is_converted_to_srgb(saved, taken):
    red = Image.new("RGB", (4, 4), (200, 30, 40))
    pixels, notices = taken(saved(red.convert("LAB"), "TIFF"))
    assert pixels[0, 0, :3] == pytest.approx((200, 30, 40), abs=3) and "Lab" in notices[0]


def test_a_junk_or_mismatched_profile_is_dropped_with_a_notice(
    photo, saved, round_trip, display_p3, linear_grey, red_ink
):
    no_tags = (132).to_bytes(4) + display_p3[4:128] + bytes(4)
    for mode, profile, message in [
        ("RGB", b"junk", "unusable"),
        ("RGB", display_p3[:-40], "unusable"),
        ("RGB", no_tags, "unusable"),
        ("RGB", red_ink, "for CMYK, not RGB"),
        ("RGB", linear_grey, "for grey, not RGB"),
        ("L", display_p3, "for RGB, not grey"),
    ]:
        image, notices = round_trip(saved(photo().convert(mode), icc_profile=profile))
        assert image.info == {} and len(notices) == 1 and message in notices[0]


def test_a_profile_that_does_not_inflate_is_dropped_with_a_notice(raw_png, taken):
    assert "unusable" in taken(raw_png(1, 1, 8, 0, [[0]], iCCP=b"name\0\0junk"))[1][0]


def test_a_grey_palette_keeps_an_rgb_profile_by_staying_rgb(photo, saved, display_p3, round_trip):
    image, notices = round_trip(saved(photo().convert("L").convert("P"), icc_profile=display_p3))
    assert (image.mode, image.info, notices) == ("RGB", {"icc_profile": display_p3}, [])


def test_grey_that_pillow_opens_as_rgb_keeps_its_grey_profile(photo, saved, linear_grey, round_trip):
    image, notices = round_trip(saved(photo().convert("L"), "WEBP", lossless=True, icc_profile=linear_grey))
    assert (image.mode, image.info, notices) == ("L", {"icc_profile": linear_grey}, [])


@pytest.mark.parametrize("strip", [False, True])
def test_png_gamma_and_chromaticity_are_kept(strip, raw_png, round_trip):
    primaries = (31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    file = raw_png(1, 1, 8, 2, [[1, 2, 3]], gAMA=(100000).to_bytes(4), cHRM=struct.pack(">8I", *primaries))
    image, _ = round_trip(file, strip=strip)
    assert image.info == {"gamma": 1.0, "chromaticity": tuple(value / 100000 for value in primaries)}


def test_the_srgb_chunk_overrides_gamma_and_costs_nothing(raw_png):
    tagged = raw_png(1, 1, 8, 2, [[1, 2, 3]], gAMA=(45455).to_bytes(4), sRGB=b"\0")
    assert undigested(isthmus.compress(tagged)) == undigested(
        isthmus.compress(raw_png(1, 1, 8, 2, [[1, 2, 3]]))
    )


@pytest.mark.parametrize(
    "key", ["gamma", "chromaticity", "dpi", "icc_profile", "transparency", "exif", "srgb"]
)
@pytest.mark.parametrize("colour_type", [0, 3])
def test_png_text_under_one_of_pillows_keys_does_no_harm(key, colour_type, raw_png, taken):
    file = raw_png(1, 1, 8, colour_type, [[0]], PLTE=bytes(3), tEXt=key.encode() + b"\0text")
    assert taken(file)[0].tolist() == [[[0, 0, 0, 255]]]


def test_display_p3_given_by_code_points_becomes_a_profile(raw_png, saved, round_trip):
    avif = saved(Image.new("RGB", (8, 8), (234, 51, 35)), "AVIF", quality=100)
    start = avif.index(b"colrnclx") + 8
    avif = avif[:start] + struct.pack(">HH", 12, 13) + avif[start + 4 :]
    for file in (raw_png(8, 8, 8, 2, [[234, 51, 35] * 8] * 8, cICP=bytes([12, 13, 0, 1])), avif):
        image, notices = round_trip(file)
        assert shown(image) == pytest.approx((255, 0, 0), abs=16) and not notices


@pytest.mark.parametrize(
    ("codes", "message"), [((9, 16), "HDR (PQ)"), ((9, 18), "HDR (HLG)"), ((22, 13), "not known")]
)
def test_a_colour_space_that_cannot_be_kept_is_reported(codes, message, raw_png, taken):
    _, notices = taken(raw_png(1, 1, 8, 2, [[1, 2, 3]], cICP=bytes([*codes, 0, 1])))
    assert len(notices) == 1 and message in notices[0]
