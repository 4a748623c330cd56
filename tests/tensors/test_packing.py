"""TensorCoder.fit, pack and unpack. Nothing here needs TensorFlow."""

import dataclasses
import io
import pickle
import runpy
import sys
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from isthmus import (
    DamagedFileError,
    IsthmusError,
    LimitError,
    ModelError,
    OptionError,
    TensorCoder,
    UnsupportedFormatError,
)
from isthmus.tensors import packed
from isthmus.tensors.tables import TableSet, read_tables

pytestmark = pytest.mark.filterwarnings("error")

TESTS = Path(__file__).parent
VALUES = np.random.default_rng(0).normal([0, 50, -3], [1, 10, 0.1], (200, 3)).astype(np.float32)
CODER = TensorCoder.fit(VALUES, step=0.1)
EXPORTED = TableSet(
    cdfs=np.int32([0, 40, 200, 250, 256, 0, 3000, 4090, 4096]),
    fields=np.int32([[4, -1, 8, 1], [3, 10, 12, 1]]),
    shifts=np.float32([0.3, 0]),
    channel_shape=(2,),
)


def check_round_trip(coder, values):
    """In exact arithmetic, since float64 cannot judge its own rounding or int64's."""
    restored = coder.unpack(coder.pack(values))
    assert (restored.shape, restored.dtype) == (values.shape, values.dtype)
    pairs = zip(restored.ravel().tolist(), values.ravel().tolist(), strict=True)
    assert max((abs(Fraction(a) - Fraction(b)) for a, b in pairs), default=0) <= Fraction(coder.step) / 2


def whole_range(dtype, rng):
    """[300, 2]: random bit patterns, the ends of the type, and ordinary values."""
    if dtype.kind == "b":
        return rng.random((300, 2)) < 0.3
    values = np.frombuffer(rng.bytes(600 * dtype.itemsize), dtype).copy()
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    values[~np.isfinite(values)] = 0
    values[:3] = limits.min, limits.max, 0
    values[200:] = np.abs(rng.normal(0, 20, 400))
    return values.reshape(300, 2)


@pytest.mark.parametrize("dtype", packed.TYPES, ids=str)
def test_every_value_returns_within_half_a_step_in_its_own_type(dtype):
    values = whole_range(dtype, np.random.default_rng(1))
    for step in (5e-324, 1e-14, 1e-5, 0.07, 1, 1.5, 2, 2.5, 7, 6e4, 1e19, 1.7e308):
        check_round_trip(TensorCoder.fit(values, step=step), values)
        check_round_trip(TensorCoder.fit([0.5], step=step), values[:150])


@pytest.mark.parametrize("step", [1e-9, 0.001, 0.01, 0.3, 50])
def test_all_of_float16_keeps_the_bound(step):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = np.tile(values[np.isfinite(values)], 5)  # more than one block
    coder = TensorCoder.fit(values[::50], step=step)
    assert np.abs(coder.unpack(coder.pack(values)).astype(float) - values).max() <= step / 2


def test_values_come_back_as_multiples_of_the_step():
    expected = (np.rint(VALUES.astype(float) / 0.1) * 0.1).astype(np.float32)
    np.testing.assert_array_equal(CODER.unpack(CODER.pack(VALUES)), expected)


SOURCES = {
    "scales and means that differ": (
        lambda r, s: r.normal(np.arange(8) * 99, np.geomspace(0.01, 9, 8), s),
        0.1,
    ),
    "laplace": (lambda r, s: r.laplace(size=s), 0.5),
    "heavy tails": (lambda r, s: r.standard_cauchy(s), 0.2),
    "two peaks": (lambda r, s: r.normal(size=s) + r.choice([-1e6, 1e6], s), 0.25),
    "mostly zero": (lambda r, s: r.normal(size=s) * (r.random(s) < 0.02), 0.25),
    "a coarse step": (lambda r, s: r.normal(size=s), 5),
    "float16": (lambda r, s: r.normal(size=s).astype(np.float16), 0.05),
    "integers": (lambda r, s: r.poisson(4, s), 0.01),
    "integers, half of them ties": (lambda r, s: r.poisson(400, s), 2),
    "a few levels": (lambda r, s: r.integers(-8, 8, s) * 0.37, 1e-5),
}


@pytest.mark.parametrize("name", SOURCES)
def test_new_values_take_within_two_percent_of_their_entropy(name):
    draw, step = SOURCES[name]
    sample, values = draw(np.random.default_rng(2), (2, 20_000, 8))
    counts = [np.unique(column, return_counts=True)[1] for column in np.rint(values.T.astype(float) / step)]
    entropy = sum(count @ np.log2(len(values) / count) for count in counts)
    assert 8 * len(TensorCoder.fit(sample, step=step).pack(values)) < 1.02 * entropy


@pytest.mark.parametrize(("rows", "step"), [(2000, 1e-9), (1, 0.1), (20, 0.1)])
def test_a_tiny_step_or_few_samples_still_reach_the_entropy_of_the_source(rows, step):
    values = np.random.default_rng(3).normal(size=(2000, 768 if rows < 100 else 8))
    bits = 8 * len(TensorCoder.fit(values[:rows], step=step).pack(values[-300:])) / values[-300:].size
    assert bits < 1.02 * np.log2(np.sqrt(2 * np.pi * np.e) / step)


@pytest.mark.parametrize(("rows", "step"), [(40, 0.25), (40, 1e-4), (300, 0.25)])
def test_many_unlike_channels_need_few_rows(rows, step):
    rng = np.random.default_rng(6)
    deviations = np.exp(rng.normal(0, 0.5, 200))
    values = rng.normal(rng.normal(size=200), deviations, (rows + 1000, 200)).astype(np.float32)
    bits = 8 * len(TensorCoder.fit(values[:rows], step=step).pack(values[rows:])) / values[rows:].size
    assert bits < 1.02 * np.log2(np.sqrt(2 * np.pi * np.e) * deviations / step).mean()


def test_constant_channels_cost_next_to_nothing_and_may_vary_later():
    values = np.tile([3.3, -1e30, 0], (1000, 1))
    coder = TensorCoder.fit(values, step=0.1)
    assert len(coder.pack(values)) < 40
    check_round_trip(coder, VALUES)


def test_whole_steps_round_integers_as_numpy_does():
    values = np.arange(-20, 20)
    coder = TensorCoder.fit(values, step=4)
    np.testing.assert_array_equal(coder.unpack(coder.pack(values)), np.rint(values / 4) * 4)


def test_a_step_finer_than_the_type_is_exact_and_no_larger_than_the_array():
    values = np.random.default_rng(4).normal(size=5000).astype(np.float16)
    coder = TensorCoder.fit(values, step=1e-30)
    assert len(coder.pack(values)) < 0.9 * values.nbytes
    np.testing.assert_array_equal(coder.unpack(coder.pack(values)), values)


@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 0, 3), (5, 2, 1, 4, 3)])
def test_any_shape_with_the_fitted_channels_is_carried(shape):
    check_round_trip(CODER, np.resize(VALUES, shape))


@pytest.mark.parametrize("shape", [(), (0,), (4, 0), (7, 5)])
def test_a_coder_fitted_to_one_axis_takes_any_shape(shape):
    check_round_trip(TensorCoder.fit(VALUES.ravel(), step=0.1), np.resize(VALUES, shape))


def test_memory_layout_and_byte_order_do_not_change_the_bytes():
    for other in (np.asfortranarray(VALUES), VALUES.astype(">f4"), np.repeat(VALUES, 2, 1)[:, ::2]):
        assert TensorCoder.fit(other, step=0.1).pack(other) == CODER.pack(VALUES)


def test_the_step_survives_every_way_of_keeping_a_coder(tmp_path):
    CODER.save(tmp_path / "tables")
    data = (tmp_path / "tables").read_bytes()
    assert data == CODER.to_bytes()
    sources = tmp_path / "tables", data, bytearray(data), memoryview(data), io.BytesIO(data)
    for coder in (*map(TensorCoder.load, sources), pickle.loads(pickle.dumps(CODER))):
        assert (coder.step, coder.pack(VALUES)) == (0.1, CODER.pack(VALUES))
    for source in (None, io.StringIO()):
        with pytest.raises(OptionError, match="a path, bytes or a binary file"):
            TensorCoder.load(source)


def test_a_fitted_coder_compresses_with_its_step_and_without_the_shape():
    data = CODER.compress(VALUES)
    np.testing.assert_array_equal(
        CODER.decompress(data, (200, 3)), CODER.unpack(CODER.pack(VALUES)), strict=True
    )
    with pytest.raises(DamagedFileError, match="shape"):
        CODER.decompress(data, (199, 3))
    with pytest.raises(OptionError, match="`loc`"):
        CODER.compress(VALUES, loc=1)
    with pytest.raises(UnsupportedFormatError, match="needs `decompress`"):
        CODER.unpack(data)
    with pytest.raises(OptionError, match="needs `unpack`"):
        CODER.decompress(CODER.pack(VALUES), VALUES.shape)


@pytest.mark.parametrize("dtype", packed.TYPES, ids=str)
@pytest.mark.parametrize(
    "changes",
    [
        {"channels_first": True},
        {"shifts": np.float16([0.3, 0])},
        {"fields": np.int32([[4, -1, 8, 0], [3, 10, 12, 0]]), "clips": True},
    ],
    ids=["channels first", "float16", "clips"],
)
def test_exported_tables_pack_within_half_a_step_too(dtype, changes):
    values = whole_range(dtype, np.random.default_rng(5)).reshape(-1, 2, 3, 2)[10:25]
    check_round_trip(TensorCoder(dataclasses.replace(EXPORTED, **changes)), values)


def test_exported_tables_unpack_what_they_decompress():
    coder, values = TensorCoder(EXPORTED), VALUES[:, :2]
    expected = coder.decompress(coder.compress(values), values.shape)
    np.testing.assert_array_equal(coder.unpack(coder.pack(values)), expected)
    indexed = dataclasses.replace(EXPORTED, is_indexed=True, channel_shape=(), shifts=np.float32([0, 0]))
    with pytest.raises(OptionError, match="need `indexes`"):
        TensorCoder(indexed).pack(values)


@pytest.mark.parametrize("step", [0, -1, np.nan, np.inf, None, "0.1", True, [0.1, 0.2]])
def test_a_bad_step_is_an_error(step):
    with pytest.raises(OptionError, match="step must be"):
        TensorCoder.fit(VALUES, step=step)


def test_values_that_cannot_be_coded_are_errors_that_say_why():
    for call in (CODER.pack, lambda values: TensorCoder.fit(values, step=1)):
        with pytest.raises(OptionError, match=r"values\[0, 1\] is nan"):
            call([[0, np.nan, 0]])
        with pytest.raises(OptionError, match="real numbers"):
            call([[0, 1j, 0]])
    with pytest.raises(OptionError, match="no values"):
        TensorCoder.fit(VALUES[:0], step=1)
    with pytest.raises(OptionError, match="3 channels on the last axis"):
        TensorCoder.fit(VALUES[:1], step=1).pack(VALUES.T)


def test_the_wrong_coder_is_told_from_damage():
    for other in (TensorCoder.fit(VALUES[1:], step=0.1), TensorCoder.fit(VALUES, step=0.2)):
        with pytest.raises(ModelError, match=r"needs tables \w{8} of step 0.1"):
            other.unpack(CODER.pack(VALUES))


def flips(data):
    return ((int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data)))


def test_any_damage_is_an_error():
    data = CODER.pack(VALUES[:9])
    for damaged in (*flips(data), *(data[:length] for length in range(len(data))), data + b"\0"):
        with pytest.raises((DamagedFileError, UnsupportedFormatError)):
            CODER.unpack(damaged)


def test_damage_under_a_true_checksum_gives_an_array_or_one_of_our_errors():
    data, refused = CODER.pack(np.float16([[70.25, -900, 3]] * 2 + [[40.34, 40.44, 40.56]]))[:-4], 0
    for damaged in flips(data):
        try:
            CODER.unpack(damaged + zlib.crc32(damaged).to_bytes(4, "little"), max_values=100)
        except IsthmusError:
            refused += 1
    assert refused > 4 * len(data)


def test_a_huge_shape_is_refused_before_allocating():
    header, _ = packed.read(CODER.pack(VALUES))
    with pytest.raises(LimitError, match="max_values"):
        CODER.unpack(packed.write(header._replace(shape=(2**50, 3)), b""))
    with pytest.raises(LimitError, match="599"):
        CODER.unpack(CODER.pack(VALUES), max_values=599)


@pytest.mark.parametrize(
    "change",
    [
        lambda binning: {"step": 0.0},
        lambda binning: {"origins": binning.origins[1:]},
        lambda binning: {"origins": np.full(3, 2**63 - 1)},
        lambda binning: {"bits": binning.bits[1:]},
        lambda binning: {"bits": binning.bits + 64},
    ],
)
def test_malformed_bins_are_a_model_error(change):
    tables = read_tables(CODER.to_bytes())
    binning = dataclasses.replace(tables.binning, **change(tables.binning))
    with pytest.raises(ModelError):
        TensorCoder(dataclasses.replace(tables, binning=binning))


def test_a_table_file_of_version_1_opens_and_is_written_the_same():
    data = (TESTS / "released/exported.safetensors").read_bytes()
    coder = TensorCoder.load(data)
    assert coder.compress([[0, 10], [1, 11], [-7, 300]]).hex() == "5b216777bf319a4bbd7f4db2"
    assert coder.to_bytes() == data


@pytest.mark.parametrize(
    ("values", "restored", "data"),
    [
        (  # with escapes, an exact float and a correction
            np.float16([[0.1, 40.34375], [-70, 60000]]),
            [[0, 40.21875], [-69.875, 60000]],
            "895450011fc3bdb0333333333333d33f000202020555b28e2c3c04fe7730000bff3f010001000100000090942f881f",
        ),
        (
            np.int64([[1, 52], [-(2**63), 2**63 - 1]]),
            [[1, 52], [-(2**63), 2**63 - 1]],
            "895450011fc3bdb0333333333333d33f0602020206450be8b9db55"
            "1137f6ffffffffffff7fb6ffffffffffff0f005dbd5375",
        ),
    ],
    ids=["float16", "int64"],
)
def test_the_bytes_of_packed_arrays_never_change(values, restored, data):
    coder = TensorCoder.load(TESTS / "released/fitted.safetensors")
    assert coder.pack(values).hex() == data
    assert coder.unpack(bytes.fromhex(data)).tolist() == restored


def test_a_block_holds_as_many_whole_rows_as_fit_in_2_to_the_18_values():
    for rows, blocks in ((2**18 // 3, 1), (2**18 // 3 + 1, 2)):
        _, reader = packed.read(CODER.pack(np.resize(VALUES, (rows, 3))))
        for _ in range(3 * blocks):
            reader.part()
        reader.finish()


def test_the_embeddings_example_shrinks_its_table_and_errs_by_half_a_step_at_most(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["embeddings.py"])
    example = runpy.run_path(str(TESTS.parents[1] / "docs/examples/embeddings.py"), run_name="__main__")
    assert example["size"] < example["table"].nbytes / 8
    assert np.abs(example["restored"].astype(float) - example["table"]).max() <= example["step"] / 2
