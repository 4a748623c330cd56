"""Small files that would take much time or memory. Each is refused before any decoding."""

import struct
import zlib

import pytest
from PIL import Image

import isthmus
from isthmus.pictures import intake
from isthmus.pictures.intake.limits import MAX_PARTS, MAX_PIECES

OWN = ("own", "own", {})
ALPHA = bytes(4) + b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0"


def refused(file, message):
    for read in (intake.measure, intake.read):
        with pytest.raises(isthmus.LimitError, match=message):
            read(file)


def size(width, height):
    return {b"ispe": struct.pack(">4xII", width, height)}


def tiff(tags, count=None):
    entries = b"".join(struct.pack("<HHQQ", tag, 4, 1, value) for tag, value in tags.items())
    return b"II+\0" + struct.pack("<HHQQ", 8, 0, 16, count or len(tags)) + entries + bytes(8)


@pytest.fixture(scope="module")
def large_avif(saved):
    return saved(Image.new("L", (640, 512)), "AVIF", speed=10)


@pytest.mark.parametrize("chunk", [b"IDAT", b"tEXt", b"abCd"])
def test_a_png_of_countless_empty_chunks(chunk, photo, saved):
    file, empty = saved(photo()), bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    for place in (33, -12):
        refused(file[:place] + empty * MAX_PARTS + file[place:], "limit of 10,000 chunks")


def test_a_png_in_countless_pieces(photo, saved):
    file = saved(photo())
    refused(file[:33] + b"\0\0\0\1IDAT\0\0\0\0\0" * MAX_PIECES + file[33:], "300,000 chunks of picture data")


def test_png_text_is_inflated_only_so_far(raw_png, read):
    chunk = b"zTXtComment\0\0" + zlib.compress(bytes(16 << 20))
    file = raw_png(1, 1, 8, 0, [[0]])
    file = (
        file[:33] + 200 * ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)) + file[33:]
    )
    picture, _, notices = read(file)
    assert not picture.metadata.notes and "text over the metadata limit" in notices[0]


def test_a_jpeg_of_countless_scans_or_segments(photo, saved):
    file = saved(photo(), "JPEG", progressive=True)
    refused(file[:-2] + file[file.rindex(b"\xff\xda") : -2] * 100 + file[-2:], "limit of 100 scans")
    for place in (2, -2):
        refused(file[:place] + b"\xff\xfe\0\2" * MAX_PARTS + file[place:], "limit of 10,000 segments")


def test_a_gif_of_countless_blocks(photo, saved):
    file = saved(photo(), "GIF")
    for place in (13 + 768, -1):
        for filler in (b"!\xfe\0" * MAX_PARTS, bytes(MAX_PARTS), b"!\xfe" + b"\1a" * MAX_PIECES + b"\1a\0"):
            refused(file[:place] + filler + file[place:], "GIF is over the limit")


def test_a_webp_of_countless_chunks(photo, saved):
    body = saved(photo(), "WEBP", xmp=b"<a/>")[8:] + b"JUNK\0\0\0\0" * MAX_PARTS
    refused(b"RIFF" + len(body).to_bytes(4, "little") + body, "limit of 10,000 chunks")


def test_countless_boxes(large_avif):
    jpeg_xl = b"\0\0\0\x0cJXL \r\n\x87\n\0\0\0\x0cjxlc\xff\x0a\x41\x06"
    for file in (large_avif, jpeg_xl):
        refused(file + b"\0\0\0\x08free" * MAX_PARTS, "limit of 10,000 boxes")


def test_a_tiff_of_countless_tags_tiles_or_samples():
    plain = {256: 9000, 257: 9000, 258: 8, 262: 1, 273: 0}
    refused(tiff(plain | dict.fromkeys(range(40000, 45000), 0)), "limit of 4,096 tags")
    refused(tiff(plain | {322: 16, 323: 16}), "limit of 300,000 strips or tiles")
    refused(tiff(plain | {322: 16, 323: 1 << 20}), "tiles are 16x1048576")
    refused(tiff(plain | {277: 60000}), "60,000 samples a pixel")


def test_a_tiff_that_lists_too_few_strips_is_damaged():
    with pytest.raises(isthmus.DamagedFileError, match="1 of 2 pieces"):
        isthmus.compress(tiff({256: 2, 257: 2, 258: 8, 262: 1, 273: 0, 278: 1}))


def test_an_endless_pnm_header_or_bmp_of_runs():
    refused(b"P5" + b" #\n" * 30_000 + b"1 1 255\n\0", "limit of 65,536 bytes")
    header = struct.pack("<IiiHHI12xII", 40, 1, 1, 1, 8, 1, 1, 0)
    refused(b"BM" + struct.pack("<III", 0, 0, 58) + header + b"\1\2\3\0" + bytes(2 << 20), "4 bytes a pixel")


def test_an_avif_frame_larger_than_declared(large_avif, photo, saved, heif):
    small, grid = (
        ("own", "own", size(64, 64)),
        (b"grid", struct.pack(">4B2H", 0, 0, 0, 0, 64, 64), size(64, 64)),
    )
    refused(heif(large_avif, [small]), r"frame of 640x512.*64x64")
    refused(heif(large_avif, [grid, small], [(b"dimg", 1, 2)]), "frame of 640x512")
    refused(heif(large_avif, [grid, OWN], [(b"dimg", 1, 2, 2, 2, 2)]), "four times the 64x64")
    refused(heif(large_avif, [grid], [(b"dimg", 1, 1)]), "AVIF")
    alpha = ("own", "own", size(64, 64) | {b"auxC": ALPHA})
    refused(heif(large_avif, [(b"av01", b"", size(64, 64)), alpha], [(b"auxl", 2, 1)]), "frame of 640x512")


def test_an_animated_avif_whose_frames_are_larger_than_its_track(saved):
    frame = Image.new("L", (400, 300))
    file = saved(frame, "AVIF", save_all=True, append_images=[frame], speed=10)
    assert intake.measure(file)[:2] == (400, 300)
    refused(file.replace(struct.pack(">H2xH2x", 400, 300), struct.pack(">H2xH2x", 8, 8)), "frame of 400x300")


def test_an_avif_picture_of_many_coded_frames(large_avif, heif):
    stream = large_avif[large_avif.index(b"mdat") + 4 :]
    refused(heif(large_avif, [(b"av01", stream * 9, size(640, 512))]), "16 coded frames")
