import zlib
from binascii import crc_hqx
from dataclasses import replace

import pytest
import reference_container as container
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_container import Chunk, Header, Kind, rewritten, varint

import isthmus
from isthmus.format.container import MAX_HEADER_BYTES, File, read_header
from isthmus.format.deflate import deflate
from isthmus.format.limits import MAX_METADATA_BYTES

HEADER = Header(768, 512, 3, False, "0123456789ab", 1000)
SEGMENTS = [b"a", b"", b"", b"", b"", b"bc"]
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.fixture
def file(full_picture):
    return isthmus.compress(full_picture, quality=20, threads=1)


@pytest.fixture
def small_file(photo):
    """Every bit of it can be tried quickly, and it has chunks before and after the picture."""
    image = photo(12, 10)
    image.putalpha(128)
    image.info = {"gamma": 1.0, "xmp": b"<x/>"}
    return isthmus.compress(image, quality=50, threads=1)


def with_header_byte(file, offset, value):
    data, end = bytearray(file), container.read(file).header_size - 2
    data[offset] = value
    data[end : end + 2] = crc_hqx(data[:end], 0xFFFF).to_bytes(2)
    data[-4:] = zlib.crc32(data[:-4]).to_bytes(4)
    return bytes(data)


@pytest.mark.parametrize("count", [15, 16])
def test_a_header_may_list_more_chunks_than_its_count_can_say(count):
    chunks = [Chunk(kind, 6, b"\0") for kind in range(count)]
    data = container.write(HEADER, SEGMENTS, chunks)
    assert list(container.read(data).chunks.values()) == chunks
    assert isthmus.info(data).size == len(data)
    for offset in range(5, container.read(data).header_size):
        with pytest.raises(isthmus.IsthmusError):
            read_header(data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :])


def test_a_continuation_cannot_list_more_chunks_than_there_are_kinds():
    with pytest.raises(isthmus.DamagedFileError, match="header is malformed"):
        read_header(container.write(HEADER, SEGMENTS, [Chunk(0, 6, b"")] * 32))


def test_the_bytes_are_those_that_the_specification_gives():
    header = bytes.fromhex("89495354 01 02 13e8 0123456789ab 8006 8004 01 00 00 00 00 02 2f 01")
    body = header + crc_hqx(header, 0xFFFF).to_bytes(2)
    body += b"a" + crc_hqx(b"a", 0xFFFF).to_bytes(2) + b"!" + crc_hqx(b"!", 0xFFFF).to_bytes(2) + b"bc"
    assert container.write(HEADER, SEGMENTS, [Chunk(15, 1, b"!")]) == body + zlib.crc32(body).to_bytes(4)


@seeded
@given(
    header=st.builds(
        Header,
        st.integers(1, 2**18),
        st.integers(1, 2**18),
        st.sampled_from([1, 3]),
        st.just(False),
        st.binary(min_size=6, max_size=6).map(bytes.hex),
        st.integers(0, 2559),
    ),
    segments=st.lists(st.binary(max_size=200), min_size=6, max_size=6),
    chunks=st.lists(
        st.builds(Chunk, st.sampled_from([*range(3, 14), 15]), st.integers(0, 6), st.binary(max_size=200)),
        max_size=15,
        unique_by=lambda chunk: chunk.kind,
    ),
    cut=st.floats(0, 1),
)
def test_any_layout_is_read_and_a_prefix_gives_whole_parts_only(header, segments, chunks, cut):
    data = container.write(header, segments, chunks)
    found = File(data).header
    assert (found.width, found.height, found.channels) == (header.width, header.height, header.channels)
    assert (found.model_id, found.size) == (header.model_id, len(data))
    assert read_header(data[:MAX_HEADER_BYTES]) == found
    for segment, end in zip(segments[:5], found.prefix_sizes.values(), strict=False):
        assert not segment or data[: end - 2].endswith(segment)

    length = max(container.read(data).header_size, round(cut * len(data)))
    reached = [scale for scale, size in found.prefix_sizes.items() if size <= length]
    assert File(data[:length], partial=True).finest_scale == min(reached, default=0)


def test_the_encoder_lays_a_file_out_as_the_specification_does(file):
    assert len(container.read(file).chunks) > 3 and rewritten(file) == file


@pytest.mark.parametrize(("side", "length", "most"), [(512, 500, 46), (14000, 3_000_000, 58)])
def test_fixed_overhead_is_under_64_bytes(side, length, most):
    data = container.write(replace(HEADER, width=side, height=side), [bytes(length)] * 6)
    assert len(data) - 6 * length <= most


def test_a_file_cut_at_any_length_is_an_error(small_file):
    for length in range(1, len(small_file)):
        with pytest.raises(isthmus.DamagedFileError, match="cut short"):
            isthmus.decompress(small_file[:length])


@pytest.mark.parametrize("partial", [False, True])
def test_a_file_with_any_bit_flipped_is_an_error(small_file, partial):
    for bit in range(8 * len(small_file)):
        data = bytearray(small_file)
        data[bit // 8] ^= 1 << bit % 8
        with pytest.raises(isthmus.IsthmusError):
            isthmus.decompress(data, partial=partial, threads=1)


def test_a_flipped_bit_in_a_prefix_is_an_error(file):
    data = bytearray(file[: isthmus.info(file).prefix_sizes[8]])
    for offset in range(len(data)):
        data[offset] ^= 1 << offset % 8
        with pytest.raises(isthmus.IsthmusError):
            isthmus.decompress(data, partial=True, scale=8, threads=1)
        data[offset] ^= 1 << offset % 8


@pytest.mark.parametrize("read", [isthmus.decompress, isthmus.info])
def test_each_kind_of_wrong_file_has_its_own_message(read, file, photo, saved):
    for data, message in [
        (b"", "is empty"),
        (saved(photo()), "is PNG, not an Isthmus file"),
        (b"ISTHMUS, a narrow strip of land", "is not an Isthmus file"),
        (file[:4] + b"\x02" + file[5:], "format version 2, newer than version 1"),
        (with_header_byte(file, 5, file[5] | 0xE0), "newer way of coding"),
        (with_header_byte(file, 5, file[5] | 0x08), "more than 8 bits"),
        (rewritten(file, Chunk(0x1F, 6, b"?")), "newer kind of chunk"),
    ]:
        with pytest.raises(isthmus.UnsupportedFormatError, match=message):
            read(data)
    with pytest.raises(isthmus.DamagedFileError, match=f"not {len(file):,}"):
        read(file + b"\0")


def test_a_file_from_another_model_names_the_model_needed(file):
    foreign = rewritten(file, model_id="0123456789ab")
    assert isthmus.info(foreign).model_name is None
    with pytest.raises(isthmus.ModelError, match="needs model 0123456789ab"):
        isthmus.decompress(foreign)
    mine, other = isthmus.info(file), isthmus.info(isthmus.compress(isthmus.decompress(file), tune="psnr"))
    with pytest.raises(isthmus.ModelError, match=rf"needs model {mine.model_id} \({mine.model_name}\), not"):
        isthmus.decompress(file, model=other.model_name)


@pytest.mark.parametrize("position", range(7))
def test_an_unknown_skippable_chunk_is_skipped(file, position):
    image = isthmus.decompress(rewritten(file, Chunk(0x0F, position, b"from the future")))
    assert image == isthmus.decompress(file)


def test_a_header_that_contradicts_itself_is_an_error(file):
    for data in [
        rewritten(file, width=0),
        rewritten(file, channels=3),
        rewritten(file, channels=2, neutral=True),
        rewritten(file, Chunk(0x0F, 7, b"")),
        with_header_byte(file, 4, 0),
        container.write(replace(HEADER, channels=4), SEGMENTS),
        container.write(HEADER, SEGMENTS, [Chunk(Kind.XMP, 0, b"")] * 2),
    ]:
        with pytest.raises(isthmus.DamagedFileError, match="contradicts"):
            isthmus.info(data)


@pytest.mark.parametrize("size", [(20000, 10001), (2**30, 2**30), (1, 2**18 + 1)])
def test_a_declared_size_over_the_limit_is_refused_at_any_scale(file, size):
    with pytest.raises(isthmus.LimitError, match=f"{size[0]}x{size[1]}"):
        isthmus.decompress(rewritten(file, width=size[0], height=size[1]), scale=32)


@pytest.mark.parametrize("read", [isthmus.info, read_header])
def test_a_header_that_the_specification_forbids_is_refused_unread(file, read):
    for changes in {"width": 2**34}, {"height": 2**32 + 5}, {"width": 2**18 + 1}:
        with pytest.raises(isthmus.LimitError, match="262,144 pixels a side"):
            read(rewritten(file, **changes))
    for step in 2560, 4095:
        with pytest.raises(isthmus.DamagedFileError, match=f"step code is {step}"):
            read(rewritten(file, parameter=step))


def test_metadata_unpacks_to_its_stated_size_and_no_further(file):
    bomb = deflate(bytes(MAX_METADATA_BYTES + 1), 1)
    with pytest.raises(isthmus.LimitError, match="XMP"):
        isthmus.decompress(rewritten(file, Chunk(Kind.XMP, 6, varint(MAX_METADATA_BYTES + 1) + bomb)))
    with pytest.raises(isthmus.DamagedFileError, match="XMP"):
        isthmus.decompress(rewritten(file, Chunk(Kind.XMP, 6, varint(10) + bomb)))


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\x03" + varint(len(stream := deflate(bytes(40 * 36), 1))) + stream,
        b"\x00" + varint(len(stream)) + stream + b"\0",
        b"\x00" + varint(len(short := deflate(bytes(40 * 36 - 1), 1))) + short,
        b"\x00" + varint(len(long := deflate(bytes(10**6), 9))) + long,
    ],
    ids=["empty", "unknown filter", "trailing byte", "too few samples", "too many samples"],
)
def test_a_malformed_alpha_plane_is_an_error(file, payload):
    with pytest.raises(isthmus.DamagedFileError, match="alpha"):
        isthmus.decompress(rewritten(file, Chunk(Kind.ALPHA, 0, payload)))


@seeded
@given(
    kind=st.sampled_from([kind for kind in Kind if kind <= Kind.ALPHA]),
    payload=st.binary(max_size=24),
    scale=st.sampled_from([1, 8]),
)
def test_any_chunk_behind_right_checksums_gives_a_picture_or_our_error(photo, kind, payload, scale):
    image = photo(8, 8)
    image.putalpha(7)
    data = rewritten(isthmus.compress(image, threads=1), Chunk(kind, 0, payload))
    try:
        decoded = isthmus.decompress(data, scale=scale, threads=1)
    except isthmus.IsthmusError as error:
        assert "\n" not in str(error)
    else:
        assert decoded.size == (8 // scale, 8 // scale)
