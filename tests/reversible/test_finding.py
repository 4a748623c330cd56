"""The pictures in each kind of file are found, and are modelled in place of being deflated."""

import gzip
import io
import struct
import zlib

import numpy as np
import odd_jpegs
import odd_originals
import pytest
from odd_originals import npy, photograph, planes, png, saved, tiff, with_zlib
from PIL import Image
from reference_container import Kind as ChunkKind
from reference_container import read, take_varint
from reference_reversible import sized

import isthmus
from isthmus.format.reversible import Kind
from isthmus.reversible import holds_pictures, rasters

pytestmark = pytest.mark.filterwarnings("error")


def pieces(original, **options):
    """The kind and size of each piece that was kept, once the file is known to come back."""
    data = isthmus.compress(original, reversible=True, threads=1, **options)
    assert isthmus.restore(data, threads=1) == original
    payload, found = iter(read(data).chunks[ChunkKind.PIECES].payload), []
    take_varint(payload)
    while payload.__length_hint__():
        record = iter(sized(payload))
        found.append((Kind(next(record)), take_varint(record)))
    return found


def modelled(original, kind, **options):
    return [size for found, size in pieces(original, **options) if found == kind]


@pytest.mark.parametrize("name", odd_originals.pngs())
def test_all_of_a_pngs_picture_data_is_modelled(name):
    original = odd_originals.pngs()[name]
    assert len(modelled(original, Kind.PNG_ROWS)) == (2 if name == "animated" else 1)


def test_a_pngs_profile_exif_and_xmp_are_kept_once():
    assert len(modelled(odd_originals.described_png(), Kind.METADATA)) == 3


@pytest.mark.parametrize(
    ("deflate", "most"),
    [
        (with_zlib(6), 0.04),
        (with_zlib(9), 0.04),
        (with_zlib(strategy=zlib.Z_RLE), 0.03),
        (with_zlib(1), 0.12),
    ],
)
def test_a_writers_choices_cost_little_beside_the_samples(deflate, most):
    original = png(photograph(160, 100), deflate=deflate)
    extra = len(isthmus.compress(original, reversible=True)) - len(isthmus.compress(original, lossless=True))
    assert extra < most * len(original)


@pytest.mark.parametrize(
    ("name", "size"),
    {
        "stack.tif": 5 * 768,
        "signed-big-endian.tif": 1536,
        "planar.tif": 3 * 768,
        "bands.tif": 5 * 768,
        "tiled.tif": 3072,
        "padded.bmp": 96 * 20,
        "alpha.bmp": 124 * 20,
        "two.ppm": 93 * 20 + 2400,
        "bands.pam": 93 * 20,
        "wide.npy": 4 * 768,
        "fortran.npy": 8 * 768,
        "explicit.dcm": 3 * 768,
        "implicit.dcm": 2 * 768,
        "big-endian.dcm": 2 * 768,
    }.items(),
)
def test_all_of_the_raw_samples_are_modelled(name, size):
    assert sum(modelled(odd_originals.samples()[name], Kind.SAMPLES)) == size


def packed_tiff():
    """12 bits a sample, as some cameras store them."""
    samples = b"".join(odd_originals.packed(row, 12) for row in planes(1, size=(64, 48))[0])
    tags = {256: 64, 257: 48, 258: 12, 262: 1, 273: 8, 279: len(samples)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (
        b"II*\0" + struct.pack("<I", 8 + len(samples)) + samples + struct.pack("<H", 6) + entries + bytes(4)
    )


def test_samples_that_are_not_whole_bytes_are_modelled():
    assert modelled(packed_tiff(), Kind.SAMPLES) == [64 * 48 * 12 // 8]
    bilevel = Image.fromarray(odd_originals.screenshot(301, 200)[..., 0] > 128)
    assert modelled(saved(bilevel, "ppm"), Kind.SAMPLES) == [38 * 200]
    assert modelled(saved(bilevel, "bmp"), Kind.SAMPLES) == [40 * 200]


def test_sign_and_byte_order_cost_nothing():
    unsigned = planes(2, size=(64, 64))
    files = [npy(unsigned), npy(unsigned.astype(">u2")), npy(unsigned.astype("i2") - 2048)]
    sizes = [len(isthmus.compress(file, reversible=True)) for file in files]
    assert max(sizes) <= min(sizes) + 8


def test_a_16_bit_stack_is_well_below_its_gzip():
    noise = np.random.default_rng(0).normal(0, 6, (4, 96, 96))
    original = tiff((planes(4, size=(96, 96)) + 100 + noise).astype(np.uint16), imagej=True)
    assert len(isthmus.compress(original, reversible=True)) < 0.8 * len(gzip.compress(original))


def test_a_file_from_pydicom_is_modelled():
    pydicom = pytest.importorskip("pydicom", minversion="3")
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.ReferencedImageSequence = [pydicom.Dataset()]
    dataset.set_pixel_data(np.stack([photograph(32, 24)] * 2), "RGB", 8)
    dataset.save_as(file, enforce_file_format=True)
    assert modelled(file.getvalue(), Kind.SAMPLES) == [2 * 32 * 24 * 3]


def test_a_stack_that_lists_only_its_first_page_is_modelled_whole():
    assert modelled(tiff(planes(5), imagej=True, truncate=True), Kind.SAMPLES) == [5 * 768]


def test_a_file_that_is_cut_short_has_its_whole_rows_modelled():
    assert modelled(saved(photograph(40, 30), "ppm")[:-200], Kind.SAMPLES) == [28 * 120]


def test_large_runs_of_samples_are_cut_and_small_ones_joined(monkeypatch):
    monkeypatch.setattr(rasters, "_JOINED_BYTES", 2000)
    monkeypatch.setattr(rasters, "_LARGEST_BYTES", 4800)
    assert modelled(npy(planes(4)), Kind.SAMPLES) == [1536, 1536]
    assert modelled(npy(photograph(40, 70)), Kind.SAMPLES) == [4800, 3600]


@pytest.mark.parametrize(("name", "count"), [("jpegs.pdf", 2), ("thumbnail.raw", 1), ("tables.tif", 1)])
def test_jpegs_inside_other_files_are_modelled(name, count):
    assert len(modelled(odd_originals.containers()[name], Kind.JPEG)) == count


def test_a_jpeg_is_found_across_the_blocks_that_are_searched_and_behind_false_starts():
    jpeg = odd_jpegs.saved((96, 64), quality=95)
    assert modelled(bytes((1 << 20) - 2) + jpeg, Kind.JPEG) == [len(jpeg)]
    assert modelled(b"-" + b"\xff\xd8\xff\xe0\0\4 no jpeg" * 100 + jpeg + b"after", Kind.JPEG) == [len(jpeg)]


def test_a_png_inside_another_file_is_modelled_but_not_shown():
    original = odd_originals.containers()["png.zip"]
    assert modelled(original, Kind.PNG_ROWS)
    assert not isthmus.info(isthmus.compress(original, reversible=True)).has_picture


def test_a_picture_over_the_limit_is_kept_as_bytes():
    for original in png(photograph(40, 30)), odd_jpegs.saved(), npy(photograph(40, 30)):
        assert {kind for kind, _ in pieces(original, max_pixels=1000)} == {Kind.BYTES}


def test_what_does_not_shrink_grows_by_little():
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    for original in noise.tobytes(), npy(noise):
        assert len(isthmus.compress(original, reversible=True)) <= len(original) + 70


def test_holds_pictures_tells_what_is_worth_storing():
    jpeg = odd_jpegs.saved((96, 64))
    assert all(
        map(holds_pictures, [jpeg, *odd_originals.samples().values(), *odd_originals.containers().values()])
    )
    video, floats = b"\0\0\0\x18ftypmp42" + jpeg, npy(planes(2, np.float32))
    assert not any(map(holds_pictures, [b"", b"text" * 99, video, floats, bytes(1 << 20) + jpeg]))
