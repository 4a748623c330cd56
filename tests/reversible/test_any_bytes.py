"""Whatever goes in comes back, and a damaged reversible file never gives other bytes."""

import io
import zlib

import odd_jpegs
import odd_originals
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_container import Chunk, Kind, read, rewritten, varint

import isthmus

pytestmark = pytest.mark.filterwarnings("error")

ORIGINALS = odd_originals.everything() | {"photo.jpg": odd_jpegs.saved()}
SEEDED = settings(derandomize=True, deadline=None, database=None)
STARTS = [b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"II*\0", b"MM\0+", b"BM", b"P5 ", b"\x93NUMPY"]


def stored(original, **options):
    return isthmus.compress(original, reversible=True, threads=1, **options)


def damaged(file, rng):
    data = bytearray(file)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, min(len(data), rng.choice([200, len(data)])))  # Headers matter most.
        data[at : at + rng.choice([0, 1, 1, 1, 4, len(data)])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
    return bytes(data)


def with_right_checksums(png):
    """So that damage reaches the DEFLATE stream and the rows."""
    data, at = bytearray(png), 8
    while (stop := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(data):
        data[stop : stop + 4], at = zlib.crc32(data[at + 4 : stop]).to_bytes(4), stop + 4
    return bytes(data)


@settings(SEEDED, max_examples=100)
@given(st.sampled_from([*STARTS, bytes(128) + b"DICM"]), st.binary(max_size=600))
def test_random_bytes_come_back(start, rest):
    assert isthmus.restore(stored(start + rest)) == start + rest


@pytest.mark.parametrize("name", ORIGINALS)
@settings(SEEDED, max_examples=5)
@given(rng=st.randoms(use_true_random=True))
def test_a_randomly_damaged_file_of_each_kind_comes_back(name, rng):
    original = damaged(ORIGINALS[name], rng)
    if name.endswith(".png") and rng.random() < 0.7:
        original = with_right_checksums(original)
    assert isthmus.restore(stored(original)) == original


@settings(SEEDED, max_examples=15)
@given(st.integers(0, 2**32))
def test_any_writers_choices_are_modelled(seed):
    original = odd_originals.png(odd_originals.screenshot(24, 16), deflate=odd_originals.by_whim(seed))
    data = stored(original)
    assert isthmus.info(data).has_picture and isthmus.restore(data) == original


@pytest.mark.parametrize("name", ["described.png", "two.ppm", "text"])
def test_a_flipped_bit_or_a_cut_is_an_error_and_gives_no_wrong_byte(name):
    original = ORIGINALS[name]
    data = stored(original)
    for at in {*range(0, len(data), len(data) // 40), *range(len(data) - 8, len(data))}:
        for bad in data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :], data + b"\0":
            with pytest.raises(isthmus.IsthmusError):
                isthmus.restore(bad)
            given_out = bytearray()
            with pytest.raises(isthmus.IsthmusError):
                for piece in isthmus.restore_pieces(io.BytesIO(bad)):
                    given_out += piece
            assert original.startswith(given_out)


@pytest.mark.parametrize("restore", [isthmus.restore, lambda data: list(isthmus.restore_pieces(data))])
@pytest.mark.parametrize("claimed", [3, 5, 30_000_000_000])
def test_a_size_that_the_pieces_do_not_add_up_to_is_damage(restore, claimed):
    data = stored(b"four")
    pieces = read(data).chunks[Kind.PIECES].payload
    with pytest.raises(isthmus.DamagedFileError, match="list of pieces"):
        restore(rewritten(data, Chunk(Kind.PIECES, 6, varint(claimed) + pieces[1:])))
