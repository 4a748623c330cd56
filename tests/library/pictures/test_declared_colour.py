"""Colour that is declared some other way than by an ICC profile, or that 8 bits cannot hold as it is."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, deep, icc
from isthmus.pictures.output import FORMATS, render
from isthmus.system.notices import collect_notices

ADOBE_PRIMARIES = {0x013E: (0.313, 0.329), 0x013F: (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)}
SHADOWS = np.arange(64)


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("tags", "is_adobe"),
    [
        ({0x8769: {0xA001: 0xFFFF, 0xA005: {1: "R03"}}}, True),
        ({0x8769: {0xA001: 2}}, True),
        ({0x8769: {0xA001: 0xFFFF, 0xA500: 2.2}} | ADOBE_PRIMARIES, True),
        ({0x8769: {0xA001: 1, 0xA005: {1: "R98"}}} | ADOBE_PRIMARIES, False),
        ({0x8769: {0xA001: 0xFFFF}}, False),
    ],
)
def test_adobe_rgb_by_exif_alone_becomes_a_profile(tags, is_adobe, format, strip, saved, read, in_srgb):
    exif = Image.Exif()
    exif.update(tags)
    options = {"tiffinfo": tags} if format == "TIFF" else {"exif": exif.tobytes(), "lossless": True}
    picture = read(saved(Image.new("RGB", (8, 8), (200, 40, 40)), format, **options), strip=strip)[0]
    assert in_srgb(picture)[4, 4] == pytest.approx((233, 35, 35) if is_adobe else (200, 40, 40), abs=3)


def test_a_profile_overrides_exif(photo, saved, display_p3, read):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 2}
    file = saved(photo(), "JPEG", exif=exif.tobytes(), icc_profile=display_p3)
    assert read(file)[0].metadata.icc_profile == display_p3


@pytest.mark.parametrize(("primaries", "red"), [(12, (255, 0, 0)), (1, (234, 51, 35))])
def test_cicp_overrides_every_other_png_chunk(primaries, red, raw_png, read, in_srgb):
    profile = b"name\0\0" + zlib.compress(icc.make_profile(1 / 1.8, None, grey=False))
    for others in ({"iCCP": profile}, {"sRGB": b"\0"}, {"gAMA": (100000).to_bytes(4)}):
        picture = read(raw_png(1, 1, 8, 2, [[234, 51, 35]], **others, cICP=bytes([primaries, 13, 0, 1])))[0]
        assert in_srgb(picture)[0, 0] == pytest.approx(red, abs=2) and picture.metadata.gamma is None


@pytest.mark.parametrize("bits", [8, 16])
def test_narrow_range_is_widened_but_not_its_alpha(bits, raw_png, read):
    row = np.array([16, 235, 126, 16]) << bits - 8
    file = raw_png(1, 1, bits, 6, [row.astype(f">u{bits // 8}").tobytes()], cICP=bytes([1, 13, 0, 0]))
    assert read(file)[1].ravel().tolist() == [0, 255, 128, 16]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("how", ["cicp", "gamma", "profile", "table", "tiff", "float"])
def test_deep_linear_light_keeps_every_level_of_its_shadows(how, channels, read, in_srgb):
    light = np.repeat(cicp.srgb_light(SHADOWS / 255)[None, :, None], channels, 2)
    profile = icc.make_profile(1.0, None, grey=channels == 1)
    if how == "table":
        profile = icc.make_tabulated_profile(np.linspace(0, 1, 9), None, (2, 2, 0, 1), grey=channels == 1)
    metadata = {"cicp": Metadata(cicp=(1, 8, 0, 1)), "gamma": Metadata(gamma=1.0)}.get(how, Metadata(profile))
    file = deep.write(
        np.rint(light * 65535).astype(np.uint16), 65535, metadata, "tiff" if how == "tiff" else "png"
    )
    if how in ("tiff", "float"):
        tifffile = pytest.importorskip("tifffile")
    if how == "float":
        file = io.BytesIO()
        floats, kind = (light, "rgb") if channels == 3 else (light[..., 0], "minisblack")
        tifffile.imwrite(file, floats.astype(np.float32), photometric=kind, iccprofile=profile)
        file.seek(0)
    assert np.abs(in_srgb(read(file)[0])[0, :, 1] - SHADOWS).max() <= 1


def test_linear_light_keeps_its_primaries(read, in_srgb):
    profile = icc.make_profile(1.0, cicp.PRIMARIES[12], grey=False)
    red = np.rint(cicp.srgb_light(np.array([[[234, 51, 35]]]) / 255) * 65535).astype(np.uint16)
    picture = read(deep.write(red, 65535, Metadata(profile), "png"))[0]
    assert in_srgb(picture)[0, 0] == pytest.approx((255, 0, 0), abs=2)


@pytest.mark.parametrize(("transfer", "grey_card", "paper"), [(16, 0.38, 0.58), (18, 0.38, 0.75)])
def test_hdr_is_tone_mapped(transfer, grey_card, paper, read):
    """The signals are those of ITU-R BT.2408, table 1: 26 and 203 cd/m²."""
    signals = np.repeat(np.array([[[0], [grey_card], [paper], [1]]]), 3, 2)
    file = deep.write(
        np.rint(signals * 65535).astype(np.uint16), 65535, Metadata(cicp=(9, transfer, 0, 1)), "png"
    )
    picture, samples, notices = read(file)
    assert (
        samples[0, :, 1].tolist() == pytest.approx([0, 100, 225, 252], abs=4)
        and np.ptp(samples, 2).max() <= 1
    )
    assert picture.metadata == Metadata() and "tone-mapped" in notices[-1]


def test_a_cmyk_jpeg_that_does_not_say_whether_it_is_inverted_is_refused(photo, saved):
    with pytest.raises(isthmus.UnsupportedFormatError, match="CMYK with no Adobe marker"):
        isthmus.compress(saved(photo().convert("CMYK"), "JPEG").replace(b"Adobe", b"Other"))


@pytest.mark.parametrize("box", [None, struct.pack(">3HB", 2, 2, 6, 128)])
def test_an_avifs_code_points_may_be_only_in_its_stream(box, heif, read, in_srgb):
    red = np.full((16, 16, 3), (234, 51, 35), np.uint8)
    file = pytest.importorskip("imagecodecs").avif_encode(
        red, 99, primaries=12, transfer=13, matrix=6, numthreads=1
    )
    picture = read(heif(bytes(file), [("own", "own", {b"nclx": box})]))[0]
    assert in_srgb(picture)[8, 8] == pytest.approx((255, 0, 0), abs=12)


@pytest.mark.parametrize("mode", ["P", "L"])
def test_a_gifs_profile_and_xmp_are_kept(mode, photo, saved, display_p3, read):
    parts = (display_p3[start : start + 255] for start in range(0, len(display_p3), 255))
    profile = b"!\xff\x0bICCRGBG1012" + b"".join(bytes([len(part)]) + part for part in parts) + b"\0"
    xmp = b"!\xff\x0bXMP DataXMP<x:xmpmeta/>" + bytes([1, *range(255, -1, -1), 0])
    file = saved(photo().convert(mode), "GIF", optimize=False)
    picture, samples, notices = read(file[: 13 + 768] + profile + xmp + file[13 + 768 :])
    assert (picture.metadata, notices) == (Metadata(display_p3, xmp=b"<x:xmpmeta/>"), [])
    assert np.array_equal(samples, photo().convert(mode).convert("RGB"))


@pytest.mark.parametrize("mode", ["RGB", "P"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_output_shows_the_colour_of_code_points(format, mode, read, in_srgb):
    image = Image.new("RGB", (8, 8), (200, 40, 40)).quantize(2).convert(mode)
    image.info["cicp"] = (12, 13, 0, 1)
    with collect_notices():
        file = render(image, format, 1)
    assert in_srgb(read(file)[0])[4, 4] == pytest.approx((218, 0, 26), abs=6)
    assert (b"cICP" in file) == (format == "png")
