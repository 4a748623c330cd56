"""Reversible files through the public functions: as pictures, in pieces, and within limits."""

import io
import os
import tracemalloc

import numpy as np
import odd_jpegs
import odd_originals
import pytest
from odd_originals import npy, photograph, planes, png
from PIL import Image
from reference_container import Kind, read

import isthmus
from isthmus.format import container
from isthmus.format.metadata import digest_of
from isthmus.pictures.delivery import Rendition

PNGS = odd_originals.pngs()
STACK = odd_originals.samples()["stack.tif"]


def stored(original, **options):
    return isthmus.compress(original, reversible=True, **options)


@pytest.mark.filterwarnings("ignore::isthmus.IsthmusWarning")
@pytest.mark.parametrize("name", [name for name in PNGS if name != "animated"])
@pytest.mark.parametrize("scale", [1, 4])
def test_a_reversible_png_shows_what_its_lossless_file_does(name, scale):
    shown = isthmus.decompress(stored(PNGS[name]), scale=scale)
    expected = isthmus.decompress(isthmus.compress(PNGS[name], lossless=True), scale=scale)
    assert (shown.size, shown.convert("RGBA").tobytes()) == (
        expected.size,
        expected.convert("RGBA").tobytes(),
    )
    assert all(shown.info.get(key) == expected.info.get(key) for key in ("icc_profile", "exif", "xmp", "dpi"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_is_shown_upright_and_restored_as_it_was(orientation):
    original = odd_originals.turned_png(orientation)
    data = stored(original)
    upright = isthmus.decompress_array(isthmus.compress(original, lossless=True))
    np.testing.assert_array_equal(isthmus.decompress_array(data), upright)
    assert isthmus.restore(data) == original


def test_an_animation_shows_its_first_frame():
    first = np.asarray(Image.open(io.BytesIO(PNGS["animated"])))
    np.testing.assert_array_equal(isthmus.decompress_array(stored(PNGS["animated"])), first)


def test_the_picture_needs_none_of_the_pieces():
    data = stored(PNGS["photograph"])
    start = data[: isthmus.info(data).prefix_sizes[1]]
    np.testing.assert_array_equal(isthmus.decompress_array(start, partial=True), photograph(20, 14))


def test_a_jpeg_gets_the_jpeg_coding():
    jpeg = odd_jpegs.saved()
    assert stored(jpeg) == isthmus.compress(jpeg, lossless=True)
    assert b"".join(isthmus.restore_pieces(stored(jpeg))) == jpeg


def test_info_describes_both_kinds():
    picture, other = isthmus.info(stored(PNGS["photograph"])), isthmus.info(stored(STACK))
    for found, original in (picture, PNGS["photograph"]), (other, STACK):
        assert (found.coding, found.original, found.original_size) == ("reversible", True, len(original))
    assert (picture.has_picture, picture.width, picture.height) == (True, 20, 14)
    assert (other.has_picture, other.width, other.height) == (False, 0, 0)
    assert container.File(stored(STACK)).metadata().digest == digest_of(STACK)


@pytest.mark.parametrize(
    "show",
    [
        isthmus.decompress,
        isthmus.decompress_array,
        isthmus.memory_to_decompress,
        container.without_metadata,
        Rendition("png").deliver,
        Rendition("jpeg", width=10).deliver,
    ],
)
def test_a_file_with_no_picture_says_to_use_restore(show):
    with pytest.raises(isthmus.UnsupportedFormatError, match="use restore"):
        show(stored(STACK))


def test_delivery_gives_thumbnails_and_the_original():
    data = stored(PNGS["photograph"])
    assert Image.open(io.BytesIO(Rendition("png", width=10).deliver(data).file)).size == (10, 7)
    for original, media_type in (PNGS["photograph"], "image/png"), (STACK, "application/octet-stream"):
        delivered = Rendition("original").deliver(stored(original))
        assert (delivered.file, delivered.format.media_type) == (original, media_type)


def test_stripping_leaves_an_ordinary_picture_with_nothing_of_the_original():
    stripped = container.without_metadata(stored(PNGS["described"]))
    assert not {Kind.PIECES, Kind.EXIF, Kind.XMP, Kind.NOTES} & set(read(stripped).chunks)
    assert "icc_profile" in isthmus.decompress(stripped).info and not isthmus.info(stripped).original


def test_an_older_reader_meets_a_coding_or_a_critical_chunk_that_it_does_not_know():
    """The first release knows codings 0 to 3, and critical chunks 16 to 19."""
    assert 20 in read(stored(PNGS["photograph"])).chunks
    assert read(stored(STACK)).header.coding == 4


def test_paths_pipes_and_open_files_give_the_same_file(tmp_path):
    path, expected = tmp_path / "stack.tif", stored(STACK)
    path.write_bytes(STACK)
    reading, writing = os.pipe()
    os.write(writing, STACK)
    os.close(writing)
    later = io.BytesIO(b"skip" + STACK)
    later.read(4)
    with path.open("rb") as file, open(reading, "rb") as pipe:  # noqa: PTH123
        for source in path, str(path), file, pipe, later, bytearray(STACK), memoryview(STACK):
            assert stored(source) == expected
    output = io.BytesIO()
    isthmus.compress_to(path, output)
    assert output.getvalue() == expected


def test_the_bytes_depend_on_neither_kernels_nor_threads(kernels, monkeypatch):
    found = stored(PNGS["fast"], threads=3)
    monkeypatch.setenv("ISTHMUS_SIMD", "scalar")
    assert found == stored(PNGS["fast"], threads=1)


@pytest.mark.parametrize(
    "options",
    [
        {"strip": True},
        {"max_error": 1},
        {"target_size": 999},
        {"target_score": 80},
        {"drop_hidden": True},
        {"coding": "graphics"},
        {"model": "psnr-1"},
    ],
)
def test_an_option_that_would_change_the_file_is_refused(options):
    with pytest.raises(isthmus.OptionError, match="reversible keeps the file byte for byte"):
        stored(STACK, **options)


def test_pixels_with_no_file_are_refused():
    for source in photograph(8, 8), Image.new("L", (8, 8)):
        with pytest.raises(isthmus.OptionError, match="needs a path, bytes or a binary file"):
            stored(source)


def test_an_ordinary_file_has_no_pieces_to_restore():
    with pytest.raises(isthmus.OptionError, match="not reversible"):
        next(isthmus.restore_pieces(isthmus.compress(photograph(8, 8), lossless=True)))


def test_a_failure_to_read_is_the_readers_own_error():
    class Failing(io.BytesIO):
        def read(self, count):
            if self.tell() > 300:
                raise OSError("the disk has gone")
            return super().read(count)

    with pytest.raises(OSError, match="the disk has gone"):
        list(isthmus.restore_pieces(Failing(stored(STACK))))


@pytest.mark.parametrize(
    "original",
    [
        png(photograph(200, 150)),
        npy(planes(4, size=(150, 100))),
        odd_originals.containers()["jpegs.pdf"],
        b"",
    ],
    ids=["png", "samples", "jpegs", "empty"],
)
def test_the_estimates_are_enough_and_half_of_each_is_refused(original):
    needed = isthmus.memory_to_compress(original, reversible=True, threads=1)
    data = stored(original, max_memory=needed)
    with pytest.raises(isthmus.LimitError, match="memory"):
        stored(original, max_memory=needed // 2)
    needed = isthmus.memory_to_restore(data, threads=1)
    assert isthmus.restore(data, max_memory=needed) == original
    with pytest.raises(isthmus.LimitError, match="memory"):
        isthmus.restore(data, max_memory=needed // 2)


def test_restoring_a_picture_over_the_limit_is_refused():
    for original in PNGS["photograph"], STACK:
        with pytest.raises(isthmus.LimitError, match="pixels"):
            isthmus.restore(stored(original), max_pixels=100)


def test_memory_follows_the_largest_piece_and_not_the_file(tmp_path):
    path, limit = tmp_path / "large.isth", 4 << 20
    original = np.random.default_rng(0).bytes(limit + (1 << 20))
    with path.open("wb") as output:
        isthmus.compress_to(original, output)
    with pytest.raises(isthmus.LimitError):
        isthmus.restore(path, max_memory=limit)
    at = 0
    tracemalloc.start()
    try:
        for piece in isthmus.restore_pieces(path, max_memory=limit):
            assert original.startswith(piece, at)
            at += len(piece)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert at == len(original) and peak < limit
