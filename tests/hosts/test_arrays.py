import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import isthmus
from isthmus import pack_array, unpack_array
from isthmus.arrays import planes

RELEASED = Path(__file__).with_name("released")
SHAPES = arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)
INTEGERS = arrays.integer_dtypes() | arrays.unsigned_integer_dtypes()
RECORD = np.dtype([("id", "u1"), ("place", ">f4", (2,)), ("inner", [("flag", "?")])], align=True)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def assert_same(result, array):
    assert (result.dtype, result.shape, result.tobytes()) == (array.dtype, array.shape, array.tobytes())


def sealed(covered):
    return bytes(covered) + zlib.crc32(covered).to_bytes(4, "little")


@st.composite
def narrow_arrays(draw):
    """An array whose range fits 16 bits anywhere in its type's, and a fill value near it or far."""
    dtype = draw(INTEGERS)
    limits = np.iinfo(dtype)
    anywhere = st.integers(limits.min, limits.max)
    lowest = draw(anywhere | st.sampled_from([limits.min, max(limits.max - 300, 0)]))
    within = st.integers(lowest, min(lowest + draw(st.sampled_from([9, 255, 256, 65535])), limits.max))
    return draw(arrays.arrays(dtype, SHAPES, elements=within)), draw(within | anywhere)


@seeded
@given(arrays.arrays(arrays.scalar_dtypes() | st.sampled_from(["U3", "S2", RECORD]), SHAPES))
def test_any_type_and_shape_comes_back(array):
    result = unpack_array(pack_array(array))
    assert_same(result, array)
    assert result.flags.writeable and result.flags.c_contiguous


@seeded
@given(narrow_arrays(), st.sampled_from([0, 1, 3, 4095]))
def test_errors_are_bounded_and_spare_the_fill_value(case, bound):
    array, fill = case
    result = unpack_array(pack_array(array, max_error=bound, fill_value=fill))
    assert (result.dtype, result.shape) == (array.dtype, array.shape)
    for before, after in zip(array.ravel().tolist(), result.ravel().tolist(), strict=True):
        assert abs(after - before) <= bound
        assert (after == fill) == (before == fill)
        assert array.min() <= after <= array.max()


def test_packing_again_adds_no_error(volume):
    result = volume
    for low in (-2000, -1500, -1003):  # each changes the range
        result = result.copy()
        result[0, 0, 0] = low
        result = unpack_array(pack_array(result, max_error=3))
    assert np.abs(result - volume).ravel()[1:].max() == 3


def test_a_bound_leaves_booleans_and_floats_exact(volume):
    for array in (volume > 0, volume / 7):
        assert_same(unpack_array(pack_array(array, max_error=5, fill_value=float("nan"))), array)


def test_size_does_not_depend_on_how_the_values_are_held(volume):
    size = len(pack_array(volume))
    assert size < 0.7 * len(zlib.compress(volume.tobytes()))
    assert len(pack_array(volume, max_error=2)) < 0.6 * size
    for array in (
        volume.astype(">i2"),
        volume.astype(np.int64) - 2**62,
        np.asfortranarray(volume),
        volume.transpose(1, 2, 0).copy(),
        volume[None, :, :, None],
    ):
        data = pack_array(array)
        assert_same(unpack_array(data), array)
        assert len(data) < size + 30


def test_the_smoothest_axes_make_the_pictures(sample_photo):
    patches = np.stack([sample_photo[7 * i :, 10 * i :, 1][:48, :40] for i in range(33)])
    size = len(pack_array(patches))
    assert len(pack_array(patches.transpose(1, 2, 0))) == size
    assert size < 1.01 * len(pack_array(patches.reshape(-1, 40)))


def test_colour_is_found_in_any_axis(sample_photo):
    photo = sample_photo[:100, :120]
    first = photo.transpose(2, 0, 1)
    data = pack_array(first)
    assert_same(unpack_array(data), first)
    assert len(data) < len(isthmus.compress(photo, lossless=True)) + 40


def test_a_mask_of_labels_is_small(volume):
    mask = np.zeros((200, 300), np.int64)
    mask[20:90, 30:200], mask[100:180, 150:280] = 1000, 7
    data = pack_array(mask)
    assert_same(unpack_array(data), mask)
    assert len(data) < 200


@pytest.mark.parametrize("shape", [(300_001,), (2, 270_000), (270_000, 2), (3, 1100)])
def test_sides_that_no_picture_has(shape):
    array = (np.arange(np.prod(shape)) // 5000 % 7).astype(np.int8).reshape(shape)
    assert_same(unpack_array(pack_array(array)), array)


def test_a_large_array_becomes_several_pictures(volume, monkeypatch):
    monkeypatch.setattr(planes, "_PICTURE_PIXELS", 20_000)
    data = pack_array(volume)
    assert data.count(b"\x89IST") == 3
    assert_same(unpack_array(data), volume)


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        ([object()], {}, "type object"),
        ([[1], [2, 3]], {}, "not an array"),
        (np.zeros(1, [(("title", "name"), "u1")]), {}, "cannot be packed"),
        (np.ma.masked_equal([1, 2], 1), {}, "mask would be lost"),
        ([1], {"max_error": 0.5}, "max_error"),
        ([1], {"max_error": -1}, "max_error"),
        (np.ones(2, np.uint8), {"max_error": 1, "fill_value": -1}, "fill_value"),
        ([1.0], {"model": "psnr-1"}, "lossless coding"),
    ],
)
def test_bad_arguments_are_named(array, options, cause):
    with pytest.raises(isthmus.OptionError, match=cause):
        pack_array(array, **options)


def test_other_data_is_refused(sample_photo):
    data = pack_array([1, 2, 3])
    with pytest.raises(isthmus.UnsupportedFormatError, match="decompress"):
        unpack_array(isthmus.compress(sample_photo[:8, :8]))
    with pytest.raises(isthmus.UnsupportedFormatError, match="version 2"):
        unpack_array(data[:3] + b"\2" + data[4:])
    with pytest.raises(isthmus.OptionError, match="not str"):
        unpack_array("volume.bin")
    for size in range(len(data)):
        with pytest.raises(isthmus.DamagedFileError):
            unpack_array(data[:size])


def test_the_declared_size_is_limited():
    data = pack_array(np.zeros(1000, np.int16))
    assert unpack_array(data, max_bytes="2k").size == 1000
    with pytest.raises(isthmus.LimitError, match="1,999 bytes"):
        unpack_array(data, max_bytes=1999)
    with pytest.raises(isthmus.LimitError):
        unpack_array(sealed(b'\x89IA\1\5"<i8"\2' + b"\xff\xff\xff\xff\x0f" * 2))


@pytest.mark.parametrize("dtype", ["<i2", "<f4", [("a", "u1")]])
def test_a_bad_header_with_a_good_checksum_gives_only_our_errors(dtype):
    covered = pack_array(np.arange(24).reshape(2, 3, 4).astype(dtype), max_error=1)[:-4]
    refused = 0
    for at in range(min(len(covered), 32)):
        for value in (0, 1, 3, 0x4F, 0x5B, 0x7F, 0xFF):
            try:
                unpack_array(sealed(covered[:at] + bytes([value]) + covered[at + 1 :]), max_bytes="1M")
            except isthmus.IsthmusError:
                refused += 1
    assert refused > 100


def read_as_specified(data):
    """A second reader, which follows docs/arrays.md. It returns the items in C order."""
    rest = bytearray(data[4:-4])

    def take(size):
        return bytes(rest.pop(0) for _ in range(size))

    def number():
        byte = take(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * number()

    dtype = np.dtype(take(number()).decode().strip('"').replace("|b1", "u1"))
    shape = [number() for _ in range(take(1)[0])]
    if take(1) == b"\0":
        stream = zlib.decompress(take(number()), -15)
        count = len(stream) // dtype.itemsize
        return b"".join(stream[i::count] for i in range(count))
    order = list(take(len(shape)))
    lowest, highest, fill = np.frombuffer(take(3 * dtype.itemsize), dtype).tolist()
    bound = number()
    step = 2 * bound + 1
    first = (1 if lowest > fill else -1) * ((abs(lowest - fill) + 2 * bound) // step)
    values = []
    while rest:
        for level in isthmus.decompress_array(take(number())).ravel().tolist():
            n = first + level
            values.append(min(max(fill + n * step - bound * ((n > 0) - (n < 0)), lowest), highest))
    coded = np.array(values, dtype).reshape([shape[axis] for axis in order])
    return coded.transpose(np.argsort(order)).tobytes()


@pytest.mark.parametrize("name", ["signed", "bounded", "far-fill", "bands", "mask", "line", "floats"])
def test_released_data_still_opens(name):
    """These files are never changed or removed."""
    data, expected = (RELEASED / f"{name}.bin").read_bytes(), np.load(RELEASED / f"{name}.npy")
    assert_same(unpack_array(data), expected)
    assert read_as_specified(data) == expected.tobytes()
