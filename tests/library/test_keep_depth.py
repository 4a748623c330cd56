"""Lossy files of 9 to 16 bits."""

import io

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.format.metadata import Metadata
from isthmus.format.score import ssimulacra2
from isthmus.pictures import cicp, deep, intake
from isthmus.pictures.delivery import Rendition
from isthmus.system.notices import collect_notices

imagecodecs = pytest.importorskip("imagecodecs")

PQ, HLG = (9, 16, 0, 1), (9, 18, 0, 1)


@pytest.fixture
def signal(sample_photo):
    return sample_photo[60:156, 130:258] / 255


def file_of(signal, maximum=65535, format="png", **metadata):
    return deep.write(np.rint(signal * maximum).astype(np.uint16), maximum, Metadata(**metadata), format)


def kept(source, **options):
    with collect_notices() as notices:
        data = isthmus.compress(source, keep_depth=True, **options)
    assert not notices
    return data


def delivered(data, format, **options):
    with collect_notices() as notices:
        return Rendition(format, **options).deliver(data).file, notices


def error(found, expected):
    """In levels of 8 bits, between signals from 0 to 1."""
    return 255 * np.sqrt(np.mean((found - expected) ** 2))


@pytest.mark.parametrize("coding", ["auto", "photo", "graphics"])
@pytest.mark.parametrize("slope", [0, 5])
def test_a_gradient_has_no_steps(coding, slope):
    y, x = np.mgrid[:96, :512]
    ramp = ((20000 + 6 * x + slope * y)[..., None] * [1, 0.8, 0.6]).astype(np.uint16)
    errors = (isthmus.decompress_array(kept(ramp, quality=90, coding=coding)).astype(int) - ramp) / 257
    # Rounding to 8 bits gives 0.29, and jumps of 1.
    assert errors.std() < 0.15
    assert abs(np.diff(errors, axis=1)).max() < 0.7


def test_the_default_is_still_eight_bits(signal):
    with pytest.warns(isthmus.IsthmusWarning, match="16-bit to 8-bit"):
        assert isthmus.info(isthmus.compress(file_of(signal))).bit_depth == 8


def test_it_changes_nothing_for_eight_bits_or_exact_files(sample_photo, signal):
    assert kept(sample_photo) == isthmus.compress(sample_photo)
    file = file_of(signal[:9, :9])
    assert kept(file, lossless=True) == isthmus.compress(file, lossless=True)
    with pytest.raises(isthmus.OptionError, match="keep_depth"):
        isthmus.compress(sample_photo, keep_depth="no")


@pytest.mark.parametrize(("format", "maximum"), [("png", 65535), ("tiff", 65535), ("ppm", 511), ("ppm", 700)])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth_is_kept_and_alpha_exactly(signal, format, maximum, channels):
    signal = np.dstack([signal, signal[..., 0]])[..., :channels]
    data = kept(file_of(signal, maximum, format), quality=95)
    found = np.atleast_3d(isthmus.decompress_array(data))
    assert (found.dtype, isthmus.info(data).bit_depth) == (np.uint16, maximum.bit_length())
    assert isthmus.info(data).max_error is None
    assert error(found / maximum, signal) < 2
    if channels % 2 == 0:
        np.testing.assert_array_equal(found[..., -1], np.rint(signal[..., -1] * maximum))


def test_opaque_stays_opaque_and_hidden_colours_leave_no_halo():
    cutout = np.zeros((75, 83, 4), np.uint16)
    cutout[:, 40:] = 60000, 60000, 60000, 65535
    data = kept(cutout, coding="photo")
    assert not isthmus.decompress_array(data)[:, :40].any()
    small = isthmus.decompress_array(data, scale=8)
    assert (small[:, 5:, 3] == 65535).all()
    assert small[:, 5:, :3].min() > 58000


def test_floats_become_sixteen_bits(signal):
    with pytest.warns(isthmus.IsthmusWarning, match="floating-point to 16-bit"):
        data = isthmus.compress(signal.astype(np.float32), keep_depth=True)
    assert isthmus.info(data).bit_depth == 16


@pytest.mark.parametrize("metadata", [{"gamma": 1.0}, {"cicp": (1, 8, 0, 1)}], ids=str)
def test_linear_light_keeps_its_shadows(signal, metadata):
    dark = signal / 4
    data = kept(file_of(cicp.srgb_light(dark), **metadata), quality=90)
    assert error(cicp.srgb_signal(isthmus.decompress_array(data) / 65535), dark) < 1.5
    assert error(imagecodecs.avif_decode(delivered(data, "avif")[0]) / 1023, dark) < 2


@pytest.mark.parametrize("codes", [PQ, HLG])
@pytest.mark.parametrize("format", ["png", "tiff", "avif"])
def test_hdr_goes_out_deep(signal, codes, format):
    data = kept(file_of(signal, cicp=codes), quality=95)
    picture = intake.read(delivered(data, format)[0], keep_depth=True)
    assert (picture.maximum, picture.metadata.cicp[:2]) == (1023 if format == "avif" else 65535, codes[:2])
    assert error(picture.samples / picture.maximum, signal) < 3


def test_viewers_of_eight_bits_get_hdr_tone_mapped(signal):
    file = file_of(signal * 0.7, cicp=PQ)
    data = kept(file, quality=95)
    with collect_notices() as notices:
        shown, expected = isthmus.decompress(data), intake.read(file).samples
    assert "tone-mapped" in notices[1]
    assert error(np.asarray(shown) / 255, expected / 255) < 4
    jpeg, _ = delivered(data, "jpeg")
    assert error(np.asarray(Image.open(io.BytesIO(jpeg))) / 255, expected / 255) < 6


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_deep_avif_has_its_alpha_and_metadata(signal, display_p3, camera_exif, channels):
    signal = np.dstack([signal, signal[..., 0]])[..., :channels]
    blocks = {"exif": camera_exif.tobytes()[6:], "xmp": b"<x:xmpmeta/>"}
    blocks["icc_profile"] = display_p3 if channels > 2 else b""
    avif, notices = delivered(kept(file_of(signal, **blocks), quality=95), "avif")
    assert ["16-bit to 10-bit" in notice for notice in notices] == [True]
    found = Metadata.from_info(Image.open(io.BytesIO(avif)).info)
    assert {name: getattr(found, name) for name in blocks} == blocks
    assert error(np.atleast_3d(imagecodecs.avif_decode(avif)) / 1023, signal) < 3


def test_avif_has_eight_bits_without_the_extra(signal, plain_install):
    data = kept(file_of(signal))
    plain_install()
    _, notices = delivered(data, "avif")
    assert "isthmus[formats]" in notices[0]
    assert "to 8-bit" in notices[1]


def test_a_thumbnail_lies_where_one_of_eight_bits_does(sample_photo):
    shallow, deeper = (kept(pixels, quality=40) for pixels in (sample_photo, sample_photo * np.uint16(257)))
    small, deep_small = (imagecodecs.png_decode(delivered(x, "png", width=24)[0]) for x in (shallow, deeper))
    assert error(deep_small / 65535, small / 255) < 0.7


def test_targets_are_met(signal):
    file = file_of(signal * 0.7, cicp=HLG)
    assert 2900 <= len(kept(file, target_size=3000)) <= 3000
    data = kept(file, target_score=70)
    with collect_notices():
        assert 70 <= ssimulacra2(intake.read(file).samples, np.asarray(isthmus.decompress(data))) < 75
    assert isthmus.info(data).bit_depth == 16


@pytest.mark.parametrize("options", [{"quality": 100}, {"target_score": 60}], ids=str)
def test_the_estimates_suffice(options):
    noise = np.random.default_rng(0).integers(0, 2, (300, 400, 4)).astype(np.uint16) * 65535
    file = deep.write(noise, 65535, Metadata(cicp=PQ), "png")
    needed = isthmus.memory_to_compress(file, keep_depth=True, threads=1, **options)
    assert needed > isthmus.memory_to_compress(file, threads=1, **options)
    data = kept(file, max_memory=needed, coding="photo", **options)
    for scale in 1, 8:
        needed = isthmus.memory_to_decompress(data, scale=scale, threads=1)
        assert isthmus.decompress_array(data, scale=scale, max_memory=needed).dtype == np.uint16
        with pytest.raises(isthmus.LimitError):
            isthmus.decompress_array(data, scale=scale, max_memory=needed - 1)
