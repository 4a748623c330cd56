import io

import numpy as np
import odd_jpegs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

import isthmus
from isthmus.pictures.delivery import Rendition
from isthmus.system.notices import collect_notices

MODELLED, STORED = odd_jpegs.modelled(), odd_jpegs.stored()
GPS = 0x8825


def round_trip(file, **options):
    with collect_notices() as notices:
        data = isthmus.compress(file, lossless=True, **options)
    assert isthmus.restore(data) == file
    return data, notices


def tagged(orientation, **options):
    tags = Image.Exif()
    tags.update({0x0112: orientation, 0x010F: "Pinhole", GPS: {1: "N"}})
    return odd_jpegs.saved(exif=tags, xmp=b"<x:xmpmeta>secret</x:xmpmeta>", comment=b"secret", **options)


@pytest.mark.parametrize("name", MODELLED)
def test_an_odd_jpeg_is_modelled_and_comes_back(name):
    data, notices = round_trip(MODELLED[name])
    assert notices == [] and len(data) < 0.95 * len(MODELLED[name])
    assert isthmus.info(data).original


@pytest.mark.parametrize("name", ["zero-padding", "mixed-padding", "runs-split-early"])
def test_the_odd_jpegs_are_ones_that_libjpeg_reads_like_their_plain_twins(name):
    plain = odd_jpegs.written(odd_jpegs.coefficients(busy=0.2 if "runs" in name else 0.7))
    assert np.array_equal(*(Image.open(io.BytesIO(file)) for file in (plain, MODELLED[name])))


@pytest.mark.parametrize("name", STORED)
def test_what_cannot_be_modelled_is_stored_with_a_warning(name):
    file, cause = STORED[name]
    (notice,) = round_trip(file)[1]
    assert cause in notice


@pytest.mark.parametrize("longest_run", [1, 32767])
def test_tens_of_thousands_of_runs_or_of_blocks_in_a_run_cost_little(longest_run):
    file = odd_jpegs.written(np.zeros((200, 200, 64), np.int16), progressive=True, longest_run=longest_run)
    data, notices = round_trip(file)
    assert notices == [] and len(data) < len(file) / 10


def test_a_video_after_the_end_marker_comes_back():
    video = np.random.default_rng(0).bytes(10_000_000)
    data, notices = round_trip(MODELLED["baseline"] + video)
    assert notices == [] and len(data) < 1.001 * len(video)


def test_real_lossless_and_twelve_bit_jpegs_come_back(sample_photo):
    imagecodecs = pytest.importorskip("imagecodecs")
    assert "lossless" in round_trip(bytes(imagecodecs.jpeg8_encode(sample_photo, lossless=True)))[1][0]
    deep = bytes(imagecodecs.jpeg8_encode(sample_photo.astype(np.uint16) * 16, 90, bitspersample=12))
    assert len(round_trip(deep)[0]) < 0.95 * len(deep)


def test_an_embedded_jpeg_is_compressed_too():
    inner = odd_jpegs.saved((300, 200), quality=90)
    alone, together = (len(round_trip(MODELLED["baseline"] + extra)[0]) for extra in (b"", inner))
    assert together - alone < 0.85 * len(inner)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(list(MODELLED.values())), st.integers(2, 4000), st.binary(max_size=4), st.integers(0, 9)
)
def test_any_damaged_jpeg_comes_back_or_is_over_the_limit(file, at, inserted, removed):
    at = 2 + at % (len(file) - 2)
    try:
        round_trip(file[:at] + inserted + file[at + removed :], max_pixels=10**6)
    except isthmus.LimitError as error:
        assert "over the limit of 1,000,000 pixels" in str(error)


def test_the_bytes_depend_on_neither_kernels_nor_threads(kernels, monkeypatch):
    found, _ = round_trip(MODELLED["bands"], threads=2)
    monkeypatch.setenv("ISTHMUS_SIMD", "scalar")
    assert found == round_trip(MODELLED["bands"], threads=1)[0]


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_pixels_are_pillows_and_upright_at_any_scale(orientation, mode):
    file = tagged(orientation, mode=mode)
    data, expected = round_trip(file)[0], ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    facts, opened = isthmus.info(data), Image.open(io.BytesIO(data))
    assert (facts.coding, facts.width, facts.height) == ("jpeg", *expected.size)
    assert np.array_equal(opened, expected) and opened.getexif()[0x010F] == "Pinhole"
    for scale in (1, 4, 32):
        assert np.array_equal(isthmus.decompress(data, scale=scale), expected.reduce(scale))


@pytest.mark.parametrize("orientation", [1, 6])
def test_strip_keeps_the_coefficients_and_the_look(orientation):
    file = tagged(orientation)
    with collect_notices() as notices:
        data = isthmus.compress(file + tagged(1), lossless=True, strip=True)
    restored = isthmus.restore(data)
    assert not isthmus.info(data).original and "further pictures" in notices[0]
    assert b"secret" not in restored and restored.endswith(file[file.index(b"\xff\xda") :])
    assert dict(Image.open(io.BytesIO(restored)).getexif()) == ({0x0112: 6} if orientation == 6 else {})


def test_a_jpeg_with_no_pixels_to_show_says_how_to_get_it_back():
    with pytest.raises(isthmus.DamagedFileError, match=r"cut short.*restored"):
        isthmus.decompress(round_trip(MODELLED["cut-off"])[0])


def test_only_jpegs_are_restored(photo, tmp_path):
    photo().save(tmp_path / "a.tiff")
    (tmp_path / "a.isth").write_bytes(data := isthmus.compress(tmp_path / "a.tiff", lossless=True))
    with pytest.raises(isthmus.OptionError, match=r"JPEG.*byte for byte"):
        isthmus.restore(tmp_path / "a.isth")
    back = Image.open(io.BytesIO(Rendition("original").deliver(data).file))
    assert back.format == "TIFF" and np.array_equal(back, photo())
