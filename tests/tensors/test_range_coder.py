"""The C range coder against docs/range-coder.md, done here in unbounded integers."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isthmus import _range_coder

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)
FARTHEST = 2**30 - 1


class Table(NamedTuple):
    cdf: list[int]
    precision: int
    offset: int = 0
    escape: bool = False


def prepare(tables):
    fields = [(len(table.cdf) - 1, table.offset, table.precision, table.escape) for table in tables]
    return _range_coder.prepare(np.int32([c for table in tables for c in table.cdf]), np.int32(fields))


def encode(tables, values, indexes=None):
    indexes = None if indexes is None else np.int32(indexes)
    return _range_coder.encode(prepare(tables), np.int32(values), indexes)


def decode(tables, data, count, indexes=None):
    values = np.zeros(count, np.int32)
    indexes = None if indexes is None else np.int32(indexes)
    ended_well = _range_coder.decode(prepare(tables), data, values, indexes)
    return values.tolist(), ended_well


def steps_of(table, value):
    symbol, escape = value - table.offset, len(table.cdf) - 2
    if not table.escape or 0 <= symbol < escape:
        return [(table.cdf[symbol], table.cdf[symbol + 1], table.precision)]
    digits = f"{-symbol if symbol < 0 else symbol - escape + 1:b}"
    bits = "0" * (len(digits) - 1) + digits + str(int(symbol < 0))
    return [(*table.cdf[-2:], table.precision)] + [(int(bit), int(bit) + 1, 1) for bit in bits]


def reference_encode(tables, values, indexes):
    """The stream, and which way it ended."""
    low, width, length = 0, 2**32, 0
    for value, index in zip(values, indexes, strict=True):
        for start, end, precision in steps_of(tables[index], value):
            start, end = width * start >> precision, width * end >> precision
            low, width = low + start, end - start
            if width <= 2**16:
                low, width, length = low << 16, width << 16, length + 2
    head, tail = divmod(low, 2**32)
    if tail + width > 2**32:
        return (head + 1).to_bytes(length).rstrip(b"\0"), "carry"
    if tail == 0:
        return head.to_bytes(length), "nothing"
    if (byte := -(-tail // 2**24)) * 2**24 < tail + width:
        return head.to_bytes(length) + byte.to_bytes(1), "one byte"
    return head.to_bytes(length) + (-(-tail // 2**16)).to_bytes(2), "two bytes"


@st.composite
def any_table(draw):
    precision = draw(st.integers(1, 16))
    # Repeated cuts are symbols of no width, which the decoder's search has to step over.
    cuts = draw(st.lists(st.integers(0, 2**precision - 1), max_size=40))
    offset = draw(st.integers(-1000, 1000))
    return Table([0, *sorted(cuts), 2**precision], precision, offset, draw(st.booleans()))


def values_of(table):
    symbols = [s for s, (start, end) in enumerate(pairwise(table.cdf)) if start < end]
    choices = st.sampled_from(symbols)
    if table.escape:
        choices |= st.integers(-FARTHEST, -1) | st.integers(len(table.cdf) - 2, FARTHEST)
    return choices.map(lambda symbol: symbol + table.offset)


@st.composite
def any_message(draw):
    tables = draw(st.lists(any_table(), min_size=1, max_size=3))
    indexes = draw(st.lists(st.integers(0, len(tables) - 1), max_size=40))
    choices = [values_of(table) for table in tables]
    return tables, [draw(choices[index]) for index in indexes], indexes


@seeded
@given(any_message())
def test_writes_the_reference_bytes_and_reads_them_back(message):
    tables, values, indexes = message
    data = encode(tables, values, indexes)
    assert data == reference_encode(tables, values, indexes)[0]
    assert decode(tables, data, len(values), indexes) == (values, True)


@seeded
@given(any_table(), st.binary(max_size=12), st.integers(0, 30))
def test_any_bytes_decode_and_pass_the_end_check_only_if_an_encoder_writes_them(table, data, count):
    values, ended_well = decode([table], data, count)
    if ended_well:
        assert encode([table], values).rstrip(b"\0") == data.rstrip(b"\0")
    elif not table.escape:
        assert encode([table], values) != data


def test_all_four_endings_match_the_reference():
    random = np.random.default_rng(0)
    tables = [Table([0, 1, 700, 30000, 65535, 65536], 16)]
    endings = set()
    for _ in range(600):
        values = random.integers(0, 5, random.integers(0, 6)).tolist()
        expected, ending = reference_encode(tables, values, [0] * len(values))
        endings.add(ending)
        assert encode(tables, values) == expected
        assert decode(tables, expected, len(values)) == (values, True)
    assert endings == {"carry", "nothing", "one byte", "two bytes"}


def test_a_carry_runs_through_thousands_of_bytes():
    # Decoding one half gives values whose interval straddles it: 7F FF FF ... until the last carry.
    tables = [Table([0, 5, 11, 16], 4)]
    values, _ = decode(tables, b"\x80", 12_000)
    assert encode(tables, values) == b"\x80"
    values += [2] * 20
    data = encode(tables, values)
    assert data[:2000] == b"\x80" + bytes(1999)
    assert data == reference_encode(tables, values, [0] * len(values))[0]


@pytest.mark.parametrize("mode", [0, 1, 500, 998, 999])
def test_the_search_finds_every_symbol_wherever_the_mode_is(mode):
    counts = np.ones(1000, int)
    counts[mode] += 24
    tables, values = [Table([0, *np.cumsum(counts)], 10)], list(range(1000))
    assert decode(tables, encode(tables, values), 1000) == (values, True)


def test_without_indexes_the_tables_take_turns():
    tables = [Table([0, 1, 4], 2), Table([0, 7, 8], 3, offset=5)]
    assert encode(tables, [0, 6, 1, 5, 1]) == encode(tables, [0, 6, 1, 5, 1], [0, 1, 0, 1, 0])


def test_the_escape_reaches_exactly_as_far_as_stated():
    tables = [Table([0, 1, 2], 1, escape=True)]
    assert decode(tables, encode(tables, [-FARTHEST, FARTHEST]), 2) == ([-FARTHEST, FARTHEST], True)
    for value in (-FARTHEST - 1, FARTHEST + 1, -(2**31), 2**31 - 1):
        with pytest.raises(ValueError, match="value 1 is beyond"):
            encode(tables, [0, value])


def test_an_endless_escape_is_rejected():
    assert not decode([Table([0, 1, 2], 1, escape=True)], b"\x80", 1)[1]


def test_an_escape_past_32_bits_is_rejected():
    data = encode([Table([0, 1, 2], 1, escape=True)], [FARTHEST])
    assert not decode([Table([0, 1, 2], 1, offset=2**31 - 10, escape=True)], data, 1)[1]


@pytest.mark.parametrize("value", [-1, 1, 3])
def test_a_value_with_no_share_of_the_table_is_refused(value):
    with pytest.raises(ValueError, match="beyond the reach"):
        encode([Table([0, 2, 2, 4], 2)], [value])


@pytest.mark.parametrize("index", [-1, 1])
def test_an_index_that_names_no_table_is_refused(index):
    tables = [Table([0, 1, 2], 1)]
    with pytest.raises(ValueError, match="index 1 names no table"):
        encode(tables, [0, 0], [0, index])
    with pytest.raises(ValueError, match="index 1 names no table"):
        decode(tables, b"", 2, [0, index])


@pytest.mark.parametrize(
    "table",
    [
        Table([0, 1], 0),
        Table([0, 2**17], 17),
        Table([0], 1),
        Table([1, 2], 1),
        Table([0, 3], 2),
        Table([0, 3, 2, 4], 2),
        Table([0, 2**31 - 1, -(2**31), 4], 2),
        Table([0, 1, 2], 1, offset=2**31 - 1),
    ],
)
def test_a_malformed_table_is_refused(table):
    with pytest.raises(ValueError, match="table 0 has"):
        prepare([table])


def test_arrays_of_another_type_or_length_are_refused():
    tables = prepare([Table([0, 1, 2], 1)])
    with pytest.raises(TypeError, match="int32"):
        _range_coder.encode(tables, np.zeros(2, np.float32), None)
    with pytest.raises(ValueError, match="one index for each value"):
        _range_coder.encode(tables, np.zeros(2, np.int32), np.zeros(1, np.int32))
