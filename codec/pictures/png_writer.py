"""Writing PNG on several threads. Pillow's writer has one, and takes about as long as decoding does."""

import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from PIL import Image

from isthmus.format.metadata import PNG_UNIT, Metadata
from isthmus.pictures import notes, packing, palette
from isthmus.system.parallel import map_in_threads

_Chunk = tuple[bytes, bytes]  # its name and body

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_PALETTE = 3
_HINT_LENGTHS = {0: (1, 2), 4: (2, 2), 2: (3, 6), 6: (4, 6), _PALETTE: (3, 1)}  # of sBIT and bKGD
_HEADER_END = 33
_STRIP_PIXELS = 1 << 17  # fixed, so that the bytes do not depend on the number of threads
_UP_FILTER = 2
_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521
_METRES_AN_INCH = 0.0254


def write_png(image: Image.Image, metadata: Metadata, threads: int) -> bytes:
    """An L, LA, RGB, RGBA or P image. A palette keeps its order, and the pixels their indices."""

    def samples(rows: slice) -> np.ndarray:
        strip = Image.new(image.mode, (image.width, rows.stop - rows.start))
        strip.paste(image, (0, -rows.start))  # Unlike `crop`, this is not subject to Pillow's pixel limit.
        return np.asarray(strip)

    colour_type = _PALETTE if image.mode == "P" else _COLOUR_TYPES[len(image.mode)]
    chunks = [*_colour_chunks(metadata), *_palette_chunks(image), *_other_chunks(metadata)]
    return _write(samples, image.size, 8, colour_type, chunks, threads)


def write_deep_png(
    samples: Callable[[slice], np.ndarray],
    shape: tuple[int, ...],
    bits: int,
    metadata: Metadata,
    threads: int,
) -> bytes:
    """`samples` gives rows of a picture of `shape`, with white at 65,535. The top `bits` count."""
    height, width, channels = shape
    significant = [(b"sBIT", bytes([bits] * channels))] if bits < 16 else []
    chunks = significant + metadata_chunks(metadata)
    return _write(
        lambda rows: samples(rows).astype(">u2", order="C").view(np.uint8),
        (width, height),
        16,
        _COLOUR_TYPES[channels],
        chunks,
        threads,
    )


def write_shallow_png(samples: np.ndarray, bits: int, metadata: Metadata, threads: int) -> bytes:
    """Grey of 1, 2 or 4 bits, which is small enough to compress well."""
    packed, size = packing.pack(samples, bits), (samples.shape[1], samples.shape[0])
    return _write(
        packed.__getitem__, size, bits, _COLOUR_TYPES[1], metadata_chunks(metadata), threads, level=9
    )


def with_hints(file: bytes, hints: Mapping[str, str]) -> bytes:
    """`file` with the sBIT and bKGD among `hints`, in hexadecimal, if they suit its colour type."""
    bits_length, background_length = _HINT_LENGTHS[file[25]]
    data_start = _HEADER_END
    while file[data_start + 4 : data_start + 8] != b"IDAT":
        data_start += 12 + int.from_bytes(file[data_start : data_start + 4])

    def hint(name: str, length: int) -> bytes:
        body = hints.get(name, "")
        return (
            _chunk(name.encode(), bytes.fromhex(body)) if re.fullmatch("[0-9a-f]{2}" * length, body) else b""
        )

    view = memoryview(file)
    head, middle, rest = view[:_HEADER_END], view[_HEADER_END:data_start], view[data_start:]
    return b"".join([head, hint("sBIT", bits_length), middle, hint("bKGD", background_length), rest])


def _write(
    samples: Callable[[slice], np.ndarray],
    size: tuple[int, int],
    depth: int,
    colour_type: int,
    chunks: list[_Chunk],
    threads: int,
    level: int = 1,
) -> bytes:
    width, height = size
    rows = max(1, _STRIP_PIXELS // width)
    strips = map_in_threads(
        lambda top: _compress_strip(samples, top, min(rows, height - top), colour_type != _PALETTE, level),
        range(0, height, rows),
        threads,
    )
    # Adler-32 of the whole, from those of the strips.
    low, high = 1, 0
    for _, checksum, length in strips:
        high = (high + (checksum >> 16) + length * (low - 1)) % _ADLER_MODULUS
        low = (low + (checksum & 0xFFFF) - 1) % _ADLER_MODULUS
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            _chunk(b"IHDR", struct.pack(">IIBB3x", *size, depth, colour_type)),
            *(_chunk(name, body) for name, body in chunks),
            *(chunk for chunk, _, _ in strips),
            _chunk(b"IDAT", _LAST_BLOCK + struct.pack(">HH", high, low)),
            _chunk(b"IEND", b""),
        ]
    )


def _compress_strip(
    samples: Callable[[slice], np.ndarray], top: int, rows: int, differenced: bool, level: int
) -> tuple[bytes, int, int]:
    """An IDAT chunk that ends on a byte and refers to no other, and its rows' Adler-32 and length."""
    strip = samples(slice(max(top - 1, 0), top + rows))
    strip = strip.reshape(len(strip), -1)
    filtered = np.empty((rows, 1 + strip.shape[1]), np.uint8)
    # Of the simple filters, Up gave the smallest files for decoded photographs. Indices have no order.
    filtered[:, 0] = _UP_FILTER if differenced else 0
    if differenced:
        filtered[0, 1:] = strip[0]
        np.subtract(strip[1:], strip[:-1], out=filtered[0 if top else 1 :, 1:])
    else:
        filtered[:, 1:] = strip[-rows:]
    compressor = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, memLevel=9)
    stream = compressor.compress(filtered.data) + compressor.flush(zlib.Z_SYNC_FLUSH)
    return (
        _chunk(b"IDAT", stream if top else _ZLIB_HEADER + stream),
        zlib.adler32(filtered.data),
        filtered.size,
    )


def metadata_chunks(metadata: Metadata) -> list[_Chunk]:
    return [*_colour_chunks(metadata), *_other_chunks(metadata)]


def _colour_chunks(metadata: Metadata) -> Iterator[_Chunk]:
    if metadata.cicp:
        yield b"cICP", bytes(metadata.cicp)
    if metadata.icc_profile:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc_profile)
    if metadata.gamma:
        yield b"gAMA", struct.pack(">I", round(metadata.gamma * PNG_UNIT))
    if metadata.chromaticity:
        yield b"cHRM", struct.pack(">8I", *(round(value * PNG_UNIT) for value in metadata.chromaticity))


def _palette_chunks(image: Image.Image) -> Iterator[_Chunk]:
    if image.mode == "P":
        entries = palette.of_image(image)
        yield b"PLTE", entries[:, :3].tobytes()
        if alphas := entries[:, 3].tobytes().rstrip(b"\xff"):
            yield b"tRNS", alphas


def _other_chunks(metadata: Metadata) -> Iterator[_Chunk]:
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(dpi / _METRES_AN_INCH) for dpi in metadata.dpi), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp
    yield from notes.png_chunks(metadata.notes)


def _chunk(name: bytes, body: bytes) -> bytes:
    return b"".join([len(body).to_bytes(4), name, body, zlib.crc32(body, zlib.crc32(name)).to_bytes(4)])
