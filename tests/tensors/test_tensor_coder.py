"""TensorCoder and its table file. Nothing here needs TensorFlow."""

import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from isthmus import (
    DamagedFileError,
    IsthmusError,
    LimitError,
    ModelError,
    OptionError,
    TensorCoder,
)
from isthmus.tensors import tables as tensor_tables
from isthmus.tensors.tables import TableSet

pytestmark = pytest.mark.filterwarnings("error")

TABLES = TableSet(
    cdfs=np.int32([0, 40, 200, 250, 256, 0, 3000, 4090, 4096]),
    fields=np.int32([[4, -1, 8, 1], [3, 10, 12, 1]]),
    shifts=np.float32([0.25, 0]),
    channel_shape=(2,),
    has_checksum=True,
)
INDEXED = {"is_indexed": True, "channel_shape": (), "shifts": np.float32([0, 0])}
VALUES = np.random.default_rng(0).normal([0, 10], 1.5, (20, 2)).astype(np.float32)
ROUNDED = np.rint(VALUES - TABLES.shifts) + TABLES.shifts


def make_coder(**changes):
    return TensorCoder(dataclasses.replace(TABLES, **changes))


def round_trip(coder, values, **arguments):
    return coder.decompress(coder.compress(values, **arguments), np.shape(values), **arguments)


@pytest.mark.parametrize("shape", [(2,), (20, 2), (2, 5, 2, 2), (0, 2)])
def test_values_come_back_rounded_about_their_channels_shift(shape):
    count = np.prod(shape)
    restored = round_trip(make_coder(), VALUES.ravel()[:count].reshape(shape))
    np.testing.assert_array_equal(restored, ROUNDED.ravel()[:count].reshape(shape), strict=True)


def test_the_bytes_of_streams_never_change():
    assert make_coder().compress([[0, 10], [1, 11], [-7, 300]]).hex() == "5b216777bf319a4bbd7f4db2"


def test_memory_layout_and_input_type_do_not_change_the_bytes():
    coder = make_coder()
    others = (np.asfortranarray(VALUES), VALUES.astype(">f4"), VALUES.astype(np.float64), VALUES.tolist())
    assert {coder.compress(other) for other in others} == {coder.compress(VALUES)}


def test_channels_first_codes_the_same_stream_as_channels_last():
    first, last = make_coder(channels_first=True, has_checksum=False), make_coder(has_checksum=False)
    values = VALUES.reshape(2, 2, 5, 2).transpose(0, 3, 1, 2)
    assert first.compress(values) == last.compress(VALUES)
    np.testing.assert_array_equal(
        round_trip(first, values), ROUNDED.reshape(2, 2, 5, 2).transpose(0, 3, 1, 2)
    )


def test_values_far_outside_the_tables_return_exactly():
    values = np.float32([[1000.25, -12345], [-1e6 + 0.25, 1e9], [-1e9, 16777216]])
    np.testing.assert_array_equal(round_trip(make_coder(), values), values)


def test_float64_tables_return_integers_that_float32_cannot_hold():
    values = np.int64([[-(2**30), 2**30 + 10], [123456789, -987654321]])
    np.testing.assert_array_equal(round_trip(make_coder(shifts=np.float64([0, 0])), values), values)
    with pytest.raises(LimitError, match=r"values\[0, 0\] is 123456789.*float64"):
        make_coder().compress(values[1:])


@pytest.mark.parametrize("value", [2.0**30 + 256, -(2.0**31), 2.0**31, 2.0**100, 1e300])
def test_a_value_beyond_the_escape_is_an_error(value):
    with pytest.raises(LimitError, match=r"values\[1, 0\] is .* 2\^30"):
        make_coder().compress([[0, 0], [value, 0]])


def test_tables_that_clip_send_outliers_to_their_ends():
    coder = make_coder(fields=np.int32([[4, -1, 8, 0], [3, 10, 12, 0]]), clips=True)
    np.testing.assert_array_equal(round_trip(coder, [[-1e300, 0], [50, 1e20]]), [[-0.75, 10], [2.25, 12]])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_are_errors_that_say_where(value):
    with pytest.raises(OptionError, match=rf"values\[1, 0\] is {value}"):
        make_coder().compress([[0, 0], [value, 0]])
    with pytest.raises(OptionError, match=rf"loc\[1\] is {value}"):
        make_coder().compress(VALUES, loc=[0, value])
    with pytest.raises(OptionError, match=rf"indexes\[1\] is {value}"):
        make_coder(**INDEXED).compress(VALUES, indexes=[0, value])


@pytest.mark.parametrize("shape", [(), (4,), (2, 3), (2, 1)])
def test_a_wrong_channel_count_is_an_error(shape):
    with pytest.raises(OptionError, match="2 channels on the last axis"):
        make_coder().compress(np.zeros(shape))
    with pytest.raises(OptionError, match="2 channels on the last axis"):
        make_coder().decompress(bytes(8), shape)


@pytest.mark.parametrize("values", [[1j, 2], ["a", "b"], [[1, 2], [3]], None])
def test_values_that_are_not_an_array_of_reals_are_an_error(values):
    with pytest.raises(OptionError, match="values must be"):
        make_coder().compress(values)


@pytest.mark.parametrize("shape", [(-1, 2), (1.5, 2), None, "22", (1,) * 99 + (2,)])
def test_a_malformed_shape_is_an_error(shape):
    with pytest.raises(OptionError, match="shape must"):
        make_coder().decompress(bytes(8), shape)


@pytest.mark.parametrize("shape", [(2**40, 2), (0, 2**70, 2)])
def test_a_huge_shape_is_refused_before_allocating(shape):
    with pytest.raises(LimitError, match="max_values"):
        make_coder().decompress(bytes(8), shape)


def test_data_that_is_not_bytes_is_an_error():
    with pytest.raises(OptionError, match="not str"):
        make_coder().decompress("abcdefgh", (1, 2))


def cuts_and_flips(data):
    yield from (data[:length] for length in range(len(data)))
    for bit in range(8 * len(data)):
        yield (int.from_bytes(data) ^ 1 << bit).to_bytes(len(data))
    yield data + b"\0"


def test_any_damage_to_a_stream_is_an_error():
    coder = make_coder()
    for damaged in cuts_and_flips(coder.compress(VALUES)):
        with pytest.raises(IsthmusError):
            coder.decompress(damaged, VALUES.shape)


@pytest.mark.parametrize("rows", [0, 19, 21])
def test_the_wrong_number_of_values_is_an_error(rows):
    coder = make_coder()
    with pytest.raises(DamagedFileError, match="shape"):
        coder.decompress(coder.compress(np.tile([0, 10], (20, 1))), (rows, 2))


def test_a_stream_from_other_tables_says_so():
    with pytest.raises(ModelError, match="needs tables"):
        make_coder(shifts=np.float32([0.3, 0])).decompress(make_coder().compress(VALUES), VALUES.shape)


def test_the_checksum_costs_six_bytes():
    assert make_coder().compress(VALUES)[6:] == make_coder(has_checksum=False).compress(VALUES)


def test_indexes_are_clamped_and_truncated_and_loc_is_restored():
    coder, loc = make_coder(**INDEXED), np.float32([0.125, -3.5])
    assert coder.compress(VALUES, indexes=[0.9, 7]) == coder.compress(VALUES, indexes=[-2, 1])
    assert coder.compress(VALUES, indexes=[0, 1]) != coder.compress(VALUES, indexes=[1, 0])
    restored = round_trip(coder, VALUES, indexes=[0, 1], loc=loc)
    np.testing.assert_array_equal(restored, np.rint(VALUES - loc) + loc)
    assert round_trip(coder, 3.2, indexes=1) == 3


def test_indexes_are_needed_exactly_when_the_tables_are_indexed():
    with pytest.raises(OptionError, match="need `indexes`"):
        make_coder(**INDEXED).compress(VALUES)
    with pytest.raises(OptionError, match="by channel"):
        make_coder().compress(VALUES, indexes=0)
    with pytest.raises(OptionError, match="indexes has shape"):
        make_coder(**INDEXED).compress(VALUES, indexes=[0, 1, 0])


def test_a_coder_can_be_pickled_and_shared_between_threads():
    coder = pickle.loads(pickle.dumps(make_coder()))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(coder.compress, [VALUES] * 16)) == {make_coder().compress(VALUES)}


@pytest.fixture
def table_file(tmp_path):
    make_coder().save(tmp_path / "tables.safetensors")
    return tmp_path / "tables.safetensors"


def test_a_saved_coder_works_in_a_process_that_never_imports_tensorflow(table_file):
    script = """if True:
        import sys, isthmus, isthmus.models
        coder = isthmus.TensorCoder.load(sys.argv[1])
        print(coder.decompress(bytes.fromhex(sys.argv[2]), (1, 2)).tolist())
        assert not {"tensorflow", "keras"} & set(sys.modules)
        sys.modules["keras"] = sys.modules["tensorflow"] = None
        try:
            isthmus.models.EntropyBottleneck
        except ModuleNotFoundError as error:
            print(error)
    """
    command = [sys.executable, "-c", script, table_file, make_coder().compress([[1.3, 77]]).hex()]
    values, hint = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert values == "[[1.25, 77.0]]"
    assert 'pip install ".[train]"' in hint


def test_any_damage_to_a_table_file_is_a_model_error(table_file):
    for damaged in list(cuts_and_flips(table_file.read_bytes()))[::3]:
        table_file.write_bytes(damaged)
        with pytest.raises(ModelError):
            TensorCoder.load(table_file)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"isthmus_tables_version": np.int32([3])}, "version 3"),
        ({"isthmus_tables_version": np.int32([])}, "not one of tables"),
        ({"cdfs": np.float32([0, 1])}, "'cdfs'"),
        ({"cdfs": np.int32([0, 40, 200, 250, 256])}, "table 1 has a wrong length"),
        ({"cdfs": np.int32([0, 240, 200, 250, 256, 0, 3000, 4090, 4096])}, "table 0 has counts that fall"),
        ({"fields": np.int32([[2**31 - 1, 0, 8, 1], [3, 0, 12, 1]])}, "table 0 has a wrong length"),
        ({"fields": np.int32([[4, 0, 40, 1], [3, 0, 12, 1]])}, "precision"),
        ({"fields": np.int32([[4, 0, 8], [3, 0, 12]])}, "disagree"),
        ({"shifts": np.float32([0])}, "disagree"),
        ({"shifts": np.float32([0, np.nan])}, "NaN"),
        ({"channel_shape": np.int32([3])}, "layout"),
        ({"channel_shape": np.int32([-1, -2])}, "layout"),
        ({"channel_shape": np.int32([1] * 99 + [2])}, "layout"),
        ({"flags": np.uint8([1, 1, 0, 0])}, "layout"),
        ({"flags": np.uint8([])}, "'flags'"),
    ],
)
def test_a_malformed_table_file_with_a_true_digest_is_a_model_error(table_file, changes, message):
    arrays = TABLES._arrays() | changes
    arrays["digest"] = np.frombuffer(tensor_tables.digest_of(arrays.values()), np.uint8)
    safetensors.numpy.save_file(arrays, table_file)
    with pytest.raises(ModelError, match=message):
        TensorCoder.load(table_file)


@pytest.mark.parametrize(
    "entry", ['"BF16","shape":[2]', '"F8_E4M3","shape":[4]', f'"I32","shape":{[1] * 99}']
)
def test_a_file_of_arrays_that_numpy_lacks_is_a_model_error(table_file, entry):
    header = f'{{"cdfs":{{"dtype":{entry},"data_offsets":[0,4]}}}}'.encode()
    table_file.write_bytes(len(header).to_bytes(8, "little") + header + bytes(4))
    with pytest.raises(ModelError):
        TensorCoder.load(table_file)


def test_an_oversized_table_file_is_refused(table_file, monkeypatch):
    monkeypatch.setattr(tensor_tables, "MAX_FILE_SIZE", 100)
    with pytest.raises(ModelError, match="limit"):
        TensorCoder.load(table_file)
