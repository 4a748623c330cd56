"""HEIC and JPEG XL, which need the `formats` extra."""

import io
import shutil
import struct
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps

import isthmus
from isthmus.pictures import cicp, icc, intake
from isthmus.pictures.intake import jpeg_xl

LINEAR = (1, 8, 0, 1)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" Rating="4"/>'


@pytest.fixture
def imagecodecs():
    return pytest.importorskip("imagecodecs")


@pytest.fixture
def cjxl(imagecodecs, tmp_path):
    """libjxl's own encoder, which alone writes profiles and every colour space."""
    if not shutil.which("cjxl"):
        pytest.skip("cjxl is not installed")

    def run(png, *options):
        (tmp_path / "in.png").write_bytes(png)
        command = ["cjxl", "in.png", "out.jxl", "-e", "3", "--num_threads=0", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / "out.jxl").read_bytes()

    return run


@pytest.fixture
def boxed(imagecodecs, photo):
    """A JPEG XL with these boxes, which may be packed."""

    def make(packed=False, **boxes):
        file = bytes(imagecodecs.jpegxl_encode(np.asarray(photo()), effort=1, usecontainer=True))
        for name, body in boxes.items():
            name = name.encode().ljust(4)
            content = b"brob" + name + imagecodecs.brotli_encode(body, level=1) if packed else name + body
            file += (len(content) + 4).to_bytes(4) + content
        return file

    return make


def heic(samples, mode, **options):
    file = io.BytesIO()
    pytest.importorskip("pillow_heif").encode(
        mode, samples.shape[1::-1], samples.tobytes(), file, quality=-1, **options
    )
    return file.getvalue()


@pytest.mark.parametrize("file", [b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", b"\xff\x0a\x41\x06"])
def test_the_missing_extra_is_named(file, plain_install):
    plain_install()
    with pytest.raises(isthmus.UnsupportedFormatError, match=r"pip install 'isthmus\[formats\]'"):
        isthmus.compress(file)


@pytest.mark.parametrize("in_boxes", [False, True])
@pytest.mark.parametrize("shape", [(8, 8), (48, 64), (33, 70), (9000, 3), (2, 600)])
def test_a_jpeg_xl_header_gives_what_libjxl_wrote(shape, in_boxes, imagecodecs):
    for dtype, bits in [(np.uint8, 8), (np.uint16, 16), (np.float32, 32)]:
        file = bytes(imagecodecs.jpegxl_encode(np.zeros((*shape, 3), dtype), effort=1, usecontainer=in_boxes))
        header = jpeg_xl.File(file, 1 << 20).header
        assert (header.size, header.bits, header.animated) == (shape[::-1], bits, False)
    with pytest.raises(isthmus.LimitError):
        isthmus.compress(file, max_pixels=63)


def test_an_animated_jpeg_xl_gives_its_first_frame(imagecodecs, taken):
    frames = np.stack([np.full((9, 11, 3), value, np.uint8) for value in (10, 20)])
    pixels, notices = taken(bytes(imagecodecs.jpegxl_encode(frames, effort=1, lossless=True)))
    assert pixels[0, 0, 0] == 10 and "only the first frame" in notices[0]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_jpeg_xl_of_any_depth_is_read_whole_or_scaled(bits, channels, imagecodecs, noise, read):
    samples = noise(channels, 2**bits - 1)
    file = bytes(imagecodecs.jpegxl_encode(samples.squeeze(), lossless=True, bitspersample=bits, effort=1))
    picture, whole, notices = read(file, exact=True)
    assert np.array_equal(whole, samples) and (picture.maximum, notices) == (2**bits - 1, [])
    shown = samples / picture.maximum
    if picture.metadata.cicp == LINEAR:  # as imagecodecs labels deep samples
        shown[..., : 1 if channels < 3 else 3] = cicp.srgb_signal(shown[..., : 1 if channels < 3 else 3])
    assert np.array_equal(read(file)[1], np.rint(shown * 255))


def test_a_jpeg_xls_extra_channels_are_reported(imagecodecs, noise, read):
    planes = np.moveaxis(noise(5), 2, 0).copy()
    file = bytes(imagecodecs.jpegxl_encode(planes, planar=True, photometric="gray", lossless=True, effort=1))
    _, samples, notices = read(file)
    assert (
        np.array_equal(samples[..., 0], np.rint(cicp.srgb_signal(planes[0] / 65535) * 255))
        and "extra channels" in notices[0]
    )


@pytest.mark.parametrize("packed", [False, True])
def test_jpeg_xl_boxes_are_kept_or_reported(packed, boxed, camera_exif, read):
    camera_exif[0x0112] = 6  # The codestream's own orientation overrides it.
    file = boxed(packed, Exif=bytes(4) + camera_exif.tobytes()[6:], xml=XMP, jumb=b"claim")
    picture, samples, notices = read(file)
    assert (b"brob" in file) == packed and samples.shape == (32, 48, 3)
    assert picture.metadata.xmp == XMP and b"Pinhole" in picture.metadata.exif
    assert notices == ["this was dropped from the JPEG XL: its jumb box"]
    assert "gain map" in read(file + b"\0\0\0\x0cjhgmdata")[2][-1]


def test_a_jpeg_xl_box_that_unpacks_past_the_limit_is_dropped(boxed, read):
    assert "metadata limit" in read(boxed(packed=True, xml=bytes(5 << 20)))[2][0]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_shadows_of_a_lossy_jpeg_xl_with_a_profile_do_not_band(mode, cjxl, saved, read, in_srgb):
    ramp = np.tile(np.arange(128, dtype=np.uint8) // 2, (16, 1))
    odd_curve = icc.make_tabulated_profile(np.linspace(0, 1, 64) ** 2, None, (2, 2, 0, 1), grey=mode == "L")
    image = Image.fromarray(ramp).convert(mode)
    file = cjxl(saved(image, icc_profile=odd_curve.replace(b"cicp", b"cicq")), "-d", "0.3")
    assert jpeg_xl.File(file, 1 << 20).header.has_profile
    picture, _, notices = read(file)
    expected = np.asarray(icc.to_srgb(image, odd_curve))[8]
    assert np.abs(in_srgb(picture)[8] - expected).max() <= 3 and "converted to sRGB" in notices[0]


@pytest.mark.parametrize("distance", ["0", "0.3"])
@pytest.mark.parametrize("gamma", [None, 1 / 1.8])
@pytest.mark.parametrize("green", [(0.265, 0.69), (0.21, 0.71)])
def test_a_jpeg_xls_colour_space_is_kept(green, gamma, distance, cjxl, saved, read, in_srgb):
    profile = icc.make_profile(gamma, (0.3127, 0.329, 0.68, 0.32, *green, 0.15, 0.06), grey=False)
    image = Image.new("RGB", (16, 16), (180, 90, 60))
    picture = read(cjxl(saved(image, icc_profile=profile), "-d", distance))[0]
    assert np.abs(in_srgb(picture) - np.asarray(icc.to_srgb(image, profile))).max() <= 3


@pytest.mark.parametrize("mode", ["I;16", "LA;16", "RGB;16", "RGBA;16"])
def test_deep_heic_is_read_whole_or_scaled(mode, read):
    values = np.array([800, 400, 200, 600][: 1 if mode == "I;16" else len(mode) - 3])
    file = heic(np.tile((values << 6).astype("<u2"), (16, 24, 1)), mode, chroma=444)
    picture, samples, notices = read(file, exact=True)
    assert (picture.maximum, notices) == (1023, []) and samples[8, 8].tolist() == pytest.approx(values, abs=2)
    _, samples, notices = read(file)
    assert samples[8, 8] == pytest.approx(values / 1023 * 255, abs=1) and "10-bit" in notices[0]


def test_grey_heic_of_narrow_range_is_widened(heif, read):
    file = heic(np.full((64, 64), 235, np.uint8), "L")
    narrow = heif(file, [("own", "own", {b"nclx": struct.pack(">3HB", 1, 13, 6, 0)})])
    assert (read(file)[1][0, 0, 0], read(narrow)[1][0, 0, 0]) == (235, 255)


def test_a_heic_whose_frame_is_larger_than_declared_is_refused(heif):
    file = heif(
        heic(np.zeros((200, 264), np.uint8), "L"), [("own", "own", {b"ispe": struct.pack(">4xII", 8, 8)})]
    )
    with pytest.raises(isthmus.DamagedFileError, match="264x200 exceeds"):
        intake.read(file)


def test_a_heic_in_tiles_is_read(photo, read, psnr):
    file = heic(np.asarray(photo(150, 100)), "RGB", chroma=444, tile_size=64)
    _, samples, notices = read(file)
    assert b"grid" in file and psnr(samples, photo(150, 100)) > 40 and not notices


def test_a_twelve_bit_jpeg_is_read_with_the_extra(imagecodecs, read, plain_install):
    file = bytes(imagecodecs.jpeg8_encode(np.full((16, 16), 3000, np.uint16), bitspersample=12, level=99))
    assert read(file)[1][0, 0, 0] == round(3000 / 4095 * 255)
    plain_install()
    with pytest.raises(isthmus.UnsupportedFormatError, match="12-bit JPEG"):
        read(file)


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


def test_a_jpeg_xl_of_one_bit_is_black_and_white(cjxl, photo, saved, read):
    page = photo().convert("1")
    assert np.array_equal(read(cjxl(saved(page), "-d", "0"))[1][..., 0], page.convert("L"))


def test_an_embedded_profile_is_kept_byte_for_byte_or_reported(
    cjxl, photo, saved, display_p3, read, monkeypatch
):
    file = cjxl(saved(photo(), icc_profile=display_p3), "-d", "0")
    picture, samples, notices = read(file, exact=True)
    assert (picture.metadata.icc_profile, notices) == (display_p3, []) and np.array_equal(samples, photo())
    monkeypatch.setattr(jpeg_xl.ctypes, "CDLL", lambda path: object())  # as where libjxl is linked statically
    assert "colours may shift" in read(file)[2][0]


def test_a_turned_jpeg_wrapped_in_jpeg_xl_is_read_upright(imagecodecs, photo, saved, camera_exif, taken):
    camera_exif[0x0112] = 6
    jpeg = saved(photo(), "JPEG", exif=camera_exif)
    assert np.array_equal(taken(bytes(imagecodecs.jpegxl_encode_jpeg(jpeg)))[0], taken(jpeg)[0])
