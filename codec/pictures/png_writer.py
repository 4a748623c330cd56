"""Writing PNG on several threads. Pillow's writer has one, and takes about as long as decoding does."""

import struct
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image

from isthmus.format.metadata import PNG_UNIT, Metadata
from isthmus.system.parallel import map_in_threads

_COLOUR_TYPES = {"L": 0, "LA": 4, "RGB": 2, "RGBA": 6}
_STRIP_PIXELS = 1 << 17  # fixed, so that the bytes do not depend on the number of threads
_UP_FILTER = 2
_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521
_METRES_AN_INCH = 0.0254


def write_png(image: Image.Image, metadata: Metadata, threads: int) -> bytes:
    rows = max(1, _STRIP_PIXELS // image.width)
    strips = map_in_threads(
        lambda top: _compress_strip(image, top, min(rows, image.height - top)),
        range(0, image.height, rows),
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
            _chunk(b"IHDR", struct.pack(">IIBB3x", *image.size, 8, _COLOUR_TYPES[image.mode])),
            *_metadata_chunks(metadata),
            *(chunk for chunk, _, _ in strips),
            _chunk(b"IDAT", _LAST_BLOCK + struct.pack(">HH", high, low)),
            _chunk(b"IEND", b""),
        ]
    )


def _compress_strip(image: Image.Image, top: int, rows: int) -> tuple[bytes, int, int]:
    """An IDAT chunk that ends on a byte and refers to no other, and its rows' Adler-32 and length."""
    strip = Image.new(image.mode, (image.width, rows + 1))
    strip.paste(image, (0, 1 - top))  # Unlike `crop`, this is not subject to Pillow's pixel limit.
    samples = np.asarray(strip).reshape(rows + 1, -1)
    # Of the simple filters, Up gave the smallest files for decoded photographs.
    filtered = np.empty((rows, 1 + samples.shape[1]), np.uint8)
    filtered[:, 0] = _UP_FILTER
    np.subtract(samples[1:], samples[:-1], out=filtered[:, 1:])
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, memLevel=9)
    stream = compressor.compress(filtered.data) + compressor.flush(zlib.Z_SYNC_FLUSH)
    return (
        _chunk(b"IDAT", stream if top else _ZLIB_HEADER + stream),
        zlib.adler32(filtered.data),
        filtered.size,
    )


def _metadata_chunks(metadata: Metadata) -> Iterator[bytes]:
    if metadata.icc_profile:
        yield _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc_profile))
    if metadata.gamma:
        yield _chunk(b"gAMA", struct.pack(">I", round(metadata.gamma * PNG_UNIT)))
    if metadata.chromaticity:
        yield _chunk(
            b"cHRM", struct.pack(">8I", *(round(value * PNG_UNIT) for value in metadata.chromaticity))
        )
    if metadata.dpi:
        yield _chunk(b"pHYs", struct.pack(">IIB", *(round(dpi / _METRES_AN_INCH) for dpi in metadata.dpi), 1))
    if metadata.exif:
        yield _chunk(b"eXIf", metadata.exif)
    if metadata.xmp:
        yield _chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp)


def _chunk(name: bytes, body: bytes) -> bytes:
    return b"".join([len(body).to_bytes(4), name, body, zlib.crc32(body, zlib.crc32(name)).to_bytes(4)])
