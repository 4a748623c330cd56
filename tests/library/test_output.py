import io
import random
import zlib

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.pictures import icc
from isthmus.pictures.output import FORMATS, render
from isthmus.system.notices import collect_notices


def rendered(image, format):
    with collect_notices() as notices:
        return Image.open(io.BytesIO(render(image, format, threads=1))), notices


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_shows_the_picture(format, mode, full_picture, psnr):
    image = full_picture.convert(mode)
    image.info = {}
    result, notices = rendered(image, format)
    expected = image.convert("RGBA")
    if "A" in mode and format in ("jpeg", "bmp", "ppm"):
        expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), expected)
        assert len(notices) == 1 and "flattened onto white" in notices[0]
    else:
        assert not notices
    assert Image.registered_extensions()[FORMATS[format].extensions[0]] == result.format
    assert psnr(result.convert("RGBA"), expected) > (35 if format in ("jpeg", "avif") else 90)


@pytest.mark.parametrize("format", ["png", "jpeg", "webp", "avif", "tiff"])
def test_metadata_is_written(format, full_picture):
    result, _ = rendered(full_picture, format)
    assert all(result.info[key] == full_picture.info[key] for key in ("icc_profile", "xmp"))
    assert result.getexif()[0x010F] == "Pinhole" and result.getexif().get_ifd(0x8825) == {1: "N"}
    if format in ("png", "jpeg", "tiff"):
        assert tuple(map(round, result.info["dpi"])) == (300, 300)


@pytest.mark.parametrize("format", ["bmp", "ppm"])
def test_a_format_without_metadata_gets_srgb_and_says_what_is_lost(format, full_picture, display_p3):
    image = full_picture.convert("RGB")
    result, notices = rendered(image, format)
    assert np.array_equal(result, icc.to_srgb(image, display_p3))
    assert all(word in notice for word, notice in zip(["sRGB", "EXIF", "XMP"], notices, strict=True))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("format", FORMATS)
def test_gamma_is_kept_or_applied(format, mode):
    image = Image.new("L", (8, 8), 55).convert(mode)  # 55/255 of white's light, which is 128 in sRGB
    image.info["gamma"] = 1.0
    result, _ = rendered(image, format)
    if format == "png":
        assert result.info["gamma"] == 1.0 and result.tobytes() == image.tobytes()
        return
    if profile := result.info.get("icc_profile"):
        result = icc.to_srgb(result, profile)
    assert result.convert("RGB").getpixel((4, 4)) == pytest.approx((128, 128, 128), abs=2)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "info",
    [
        {"gamma": 1e-5},
        {"chromaticity": (0.0,) * 8},
        {"chromaticity": (21474.0,) * 8},
        {"icc_profile": b"junk"},
        {"dpi": (2e7, 0)},
    ],
    ids=lambda info: next(iter(info)),
)
def test_nonsense_in_the_metadata_leaves_the_pixels_alone(format, info, photo):
    image = photo(8, 8)
    plain = rendered(image, format)[0]
    image.info = info
    assert np.abs(np.asarray(rendered(image, format)[0], int) - np.asarray(plain)).max() == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["jpeg", "webp", "avif", "tiff"])
def test_scrambled_exif_never_stops_the_picture_from_being_written(format, photo, camera_exif):
    generator, image = random.Random(0), photo(8, 8)
    camera_exif[0x0112] = 1
    for _ in range(60):
        block = bytearray(camera_exif.tobytes())
        for _ in range(3):
            block[generator.randrange(6, len(block))] = generator.choice([0, 1, 2, 3, 5, 7, 11, 12, 255])
        image.info["exif"] = bytes(block)
        assert rendered(image, format)[0].size == (8, 8)


def test_metadata_too_large_for_jpeg_is_left_out_with_a_notice(photo):
    image = photo()
    image.info = {"exif": bytes(65527), "xmp": bytes(65504)}
    assert len(render(image, "jpeg")) > 2 * 65504
    image.info = {"exif": bytes(65528), "xmp": bytes(65505)}
    result, notices = rendered(image, "jpeg")
    assert not {"exif", "xmp"} & set(result.info) and len(notices) == 2


def test_a_png_of_many_strips_is_valid_and_the_same_on_any_number_of_threads(photo, monkeypatch):
    image = photo(100, 100).resize((700, 600), Image.Resampling.NEAREST)
    with monkeypatch.context() as patch:
        patch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
        file = render(image, "png", threads=3)
    assert file == render(image, "png", threads=1)
    assert np.array_equal(Image.open(io.BytesIO(file)), image)
    stream, offset = b"", 8
    while offset < len(file):
        end = offset + 8 + int.from_bytes(file[offset : offset + 4])
        assert zlib.crc32(file[offset + 4 : end]).to_bytes(4) == file[end : end + 4]
        stream += file[offset + 8 : end] if file[offset + 4 : offset + 8] == b"IDAT" else b""
        offset = end + 4
    assert len(zlib.decompress(stream)) == 600 * (1 + 3 * 700)  # which checks the Adler-32


def test_an_unknown_format_or_a_picture_too_large_for_one_is_refused(photo):
    with pytest.raises(isthmus.OptionError, match="png, jpeg"):
        render(photo(), "eps")
    with pytest.raises(isthmus.LimitError, match="16,383"):
        render(Image.new("L", (16384, 1)), "webp")


@pytest.mark.parametrize("transparent", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_a_palette_keeps_its_look_and_where_possible_its_indices(format, transparent, photo, display_p3):
    image = photo().quantize(20)
    image.info = {"icc_profile": display_p3} | ({"transparency": 3} if transparent else {})
    result, notices = rendered(image, format)
    expected, expected_notices = rendered(image.convert("RGBA" if transparent else "RGB"), format)
    assert np.array_equal(result.convert("RGBA"), expected.convert("RGBA")) and notices == expected_notices
    assert result.info.get("icc_profile") == expected.info.get("icc_profile")
    if format == "png" or (format == "tiff" and not transparent):
        assert result.mode == "P" and np.array_equal(result, image)


@pytest.mark.parametrize("format", ["png", "webp"])
def test_a_compact_file_is_smaller_and_holds_the_same(format, full_picture, sample_photo):
    image = Image.fromarray(sample_photo[:100, :150])
    image.info = full_picture.info | {"gamma": 0.5, "chromaticity": icc.SRGB_CHROMATICITY}
    files = render(image, format), render(image, format, compact=True)
    quick, compact = (Image.open(io.BytesIO(file)) for file in files)
    assert len(files[1]) < len(files[0])
    assert np.array_equal(compact, image) and np.array_equal(quick, image) and compact.info == quick.info


@pytest.mark.parametrize("format", FORMATS)
def test_quality_sets_the_size_of_a_lossy_format_and_is_remarked_on_for_others(format, photo):
    with collect_notices() as notices:
        low, high = (render(photo(), format, quality=quality) for quality in (0, 90))
    if format in ("jpeg", "webp", "avif"):
        assert len(low) < len(high) <= len(render(photo(), format)) and not notices
    else:
        assert low == high and "no effect" in notices[0]


def test_avif_is_the_same_on_any_number_of_threads(sample_photo):
    image = Image.fromarray(sample_photo)
    assert len({render(image, "avif", threads, quality=60) for threads in (1, 2, 5)}) == 1
