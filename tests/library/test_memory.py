"""max_memory, the estimates, and small files that ask for much. The C tests measure what is allocated."""

import inspect
import io
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image
from reference_container import read, rewritten, take_varint, varint

import isthmus
from isthmus import DamagedFileError, LimitError, OptionError
from isthmus.api import Compression
from isthmus.format.container import File

NOISE = np.random.default_rng(0).integers(0, 256, (90, 120, 4), np.uint8)
OPTIONS = [
    {},
    {"lossless": True},
    {"coding": "graphics", "quality": 90},
    {"max_error": 2, "coding": "photo", "drop_hidden": True},
    {"target_score": 60},
    {"target_size": "20k"},
]


def saved(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


JPEG = saved(NOISE[:8, :8, :3], "JPEG")


def stored_with(plain, coefficients=b"", jpeg=JPEG):
    """A stored JPEG of 8x8 with another plain part (docs/jpeg-coding.md, section 1)."""
    deflated = zlib.compress(plain, 1, -zlib.MAX_WBITS)
    stream = (
        zlib.crc32(jpeg).to_bytes(4) + varint(len(plain)) + varint(len(deflated)) + deflated + coefficients
    )
    return rewritten(isthmus.compress(JPEG, lossless=True), segments=[b""] * 5 + [stream])


def with_frame(side):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + 2 * side.to_bytes(2) + JPEG[at + 4 :]


def layer(start, taken):
    scans = varint(taken) + varint(0)
    return varint(start) + varint(len(scans)) + scans + varint(0)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("source", [NOISE, saved(NOISE[..., :3], "JPEG")], ids=["array", "jpeg"])
def test_the_estimate_is_exactly_the_least_limit_that_works(source, options):
    needed = isthmus.memory_to_compress(source, threads=1, **options)
    with pytest.raises(LimitError, match=f"needs {needed:,} bytes of memory"):
        isthmus.compress(source, max_memory=needed - 1, **options)
    data = isthmus.compress(source, max_memory=needed, threads=4, **options)
    assert data == isthmus.compress(source, threads=1, **options)
    for scale in 1, 8:
        needed = isthmus.memory_to_decompress(data, scale=scale, threads=1)
        for limit in 1, needed - 1:
            with pytest.raises(LimitError, match="bytes of memory"):
                isthmus.decompress(data, scale=scale, max_memory=limit)
        assert isthmus.decompress(data, scale=scale, max_memory=needed, threads=4).width == 120 // scale


def test_the_message_names_a_limit_that_would_do():
    data = isthmus.compress(NOISE)
    with pytest.raises(LimitError, match=f"needs {isthmus.memory_to_decompress(data):,} bytes"):
        isthmus.decompress(data, max_memory="10k")


def test_the_estimate_takes_the_options_and_defaults_of_compress():
    assert (
        list(inspect.signature(Compression).parameters.values())
        == list(inspect.signature(isthmus.compress).parameters.values())[1:]
    )


def test_the_estimate_allows_for_large_metadata():
    image = Image.fromarray(NOISE[:8, :8])
    image.info["xmp"] = b"<x>" + np.random.default_rng(0).bytes(1_500_000).hex().encode() + b"</x>"
    data = isthmus.compress(image, max_memory=isthmus.memory_to_compress(image))
    assert (
        isthmus.decompress(data, max_memory=isthmus.memory_to_decompress(data)).info["xmp"]
        == image.info["xmp"]
    )


def test_only_a_lossy_photograph_needs_less_for_a_thumbnail():
    flat = np.zeros((600, 800, 3), np.uint8)
    for coding, least, most in ("photo", 0, 0.1), ("graphics", 0.7, 1.1):
        data = isthmus.compress(flat, coding=coding)
        assert least < isthmus.memory_to_decompress(data, scale=8) / isthmus.memory_to_decompress(data) < most


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_estimate_covers_the_copies_that_python_makes(tmp_path):
    (tmp_path / "a.isth").write_bytes(
        isthmus.compress(np.zeros((2000, 3000, 4), np.uint8), coding="graphics")
    )
    script = """
import re, isthmus, isthmus.pictures.delivery
def peak(): return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
isthmus.decompress("a.isth", threads=1)
print((peak() - before) / isthmus.memory_to_decompress("a.isth", threads=1))
"""
    assert 0.7 < float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) < 1.1


def test_the_estimate_finds_a_larger_picture_behind_the_first():
    """As a gain map or a stereo pair is. The header says nothing of it."""
    jpeg = JPEG + saved(np.tile(NOISE[..., :3], (6, 6, 1)), "JPEG", subsampling=0)
    needed = isthmus.memory_to_compress(jpeg, lossless=True, threads=1)
    data = isthmus.compress(jpeg, lossless=True, max_memory=needed)
    assert File(data).restored_size() == len(jpeg)
    needed = isthmus.memory_to_restore(data, threads=1)
    assert needed > 540 * 720 * 3 * 2
    assert isthmus.restore(data, max_memory=needed) == jpeg
    with pytest.raises(LimitError):
        isthmus.restore(data, max_memory=needed - 1)


@pytest.mark.parametrize(
    ("plain", "cause"),
    [
        (b"\1" + layer(0, 1 << 20) + with_frame(9000), "does not agree with its header"),
        (b"\0" + with_frame(9000), "does not agree with its header"),
        (b"\1" + layer(len(JPEG), 1) + JPEG + with_frame(9000), "malformed"),
        (b"\1" + layer(0, 1 << 31) + JPEG, "malformed"),
    ],
    ids=["first", "not modelled", "second with no data", "too long"],
)
def test_frames_that_disagree_with_the_header_or_the_size_are_refused_unallocated(plain, cause):
    for call in isthmus.restore, isthmus.decompress:
        with pytest.raises(DamagedFileError, match=cause):
            call(stored_with(plain), max_memory="10M")
    with pytest.raises(DamagedFileError, match=cause):
        isthmus.restore(stored_with(plain))


def test_a_padded_jpeg_is_charged_for_its_size_before_it_is_inflated(monkeypatch):
    padded = JPEG + bytes(20 << 20)
    data = stored_with(b"\0" + padded, jpeg=padded)
    assert isthmus.restore(data, max_memory=isthmus.memory_to_restore(data)) == padded
    monkeypatch.delattr("isthmus.format.deflate.inflate")
    assert isthmus.memory_to_decompress(data) > File(data).restored_size() >= len(padded)
    with pytest.raises(LimitError, match="memory"):
        isthmus.restore(data, max_memory="20M")


def test_a_damaged_band_is_the_cause_given_on_any_number_of_threads():
    data = isthmus.compress(np.zeros((3072, 1024), np.uint8), coding="graphics")
    stream = iter(read(data).segments[5])
    first = bytes(next(stream) for _ in range(take_varint(stream) - 1)) + bytes(50)
    damaged = rewritten(data, segments=[b""] * 5 + [varint(len(first) + 1) + first + bytes(stream)])
    for threads in 1, 2:
        with pytest.raises(DamagedFileError, match="picture data is damaged"):
            isthmus.decompress(damaged, threads=threads)


def test_a_jpeg_that_would_be_stored_is_measured_by_the_same_rule():
    cut = saved(NOISE[..., :3], "JPEG", progressive=True)[:800]
    assert Compression(max_error=2).measure(cut)[:2] == (120, 90)
    assert isthmus.restore(isthmus.compress(cut, max_error=2, max_memory="10M")) == cut
    for call in isthmus.compress, isthmus.memory_to_compress:
        with pytest.raises(DamagedFileError, match="cut short"):
            call(cut, max_error=2, coding="photo")


@pytest.mark.parametrize("options", [{"max_memory": 0}, {"max_memory": "much"}, {"texture": "no"}], ids=str)
def test_a_bad_setting_is_refused(options):
    with pytest.raises(OptionError):
        isthmus.compress(NOISE, **options)


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 4), np.uint8), np.zeros((2, 2, 9), np.uint8)])
def test_a_limit_does_not_hide_why_an_array_is_no_picture(array):
    with pytest.raises(isthmus.IsthmusError) as plain:
        isthmus.compress(array)
    with pytest.raises(type(plain.value)) as limited:
        isthmus.compress(array, max_memory="1G")
    assert str(limited.value) == str(plain.value)
