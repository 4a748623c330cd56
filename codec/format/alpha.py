"""The alpha plane, coded without loss (docs/format.md, section 6)."""

import zlib
from collections.abc import Mapping

import numpy as np
from PIL import Image

from isthmus.errors import DamagedFileError
from isthmus.format.container import SEGMENT_SCALES, Chunk, Cursor, Header, Kind, varint
from isthmus.format.deflate import deflate, inflate
from isthmus.system.parallel import map_in_threads

_NAME = "alpha plane"
_BAND_PIXELS = 1 << 20
_SAMPLE_PIXELS = 1 << 15
_FILTERS = range(3)  # how many axes are differenced: none, down, down and across
_STRATEGIES = (zlib.Z_RLE, zlib.Z_DEFAULT_STRATEGY)  # runs suit cut-outs; matches suit text and patterns
_LEVEL = 6
_PREVIEW_SCALE = 8
_PREVIEW_FROM_BYTES = 4096  # a smaller plane delays a thumbnail too little to pay for a preview


def to_chunks(plane: np.ndarray, threads: int) -> list[Chunk]:
    """Placed so that any prefix of the file that gives a picture also gives its alpha."""
    exact = _encode(plane, threads)
    if len(exact) >= _PREVIEW_FROM_BYTES:
        preview = _encode(np.asarray(Image.fromarray(plane).reduce(_PREVIEW_SCALE)), threads)
        if 4 * len(preview) <= len(exact):
            after_thumbnails = SEGMENT_SCALES.index(_PREVIEW_SCALE) + 1
            return [Chunk(Kind.ALPHA_PREVIEW, 0, preview), Chunk(Kind.ALPHA, after_thumbnails, exact)]
    return [Chunk(Kind.ALPHA, 0, exact)]


def from_chunks(
    chunks: Mapping[int, memoryview], header: Header, scale: int, threads: int
) -> Image.Image | None:
    """The plane at `scale`, or None if a partial file lacks it."""
    if scale >= _PREVIEW_SCALE and Kind.ALPHA_PREVIEW in chunks:
        kind, stored_scale = Kind.ALPHA_PREVIEW, _PREVIEW_SCALE
    elif Kind.ALPHA in chunks:
        kind, stored_scale = Kind.ALPHA, 1
    else:
        return None
    plane = Image.fromarray(_decode(chunks[kind], *header.size_at(stored_scale), threads))
    return plane if scale == stored_scale else plane.reduce(scale // stored_scale)


def _bands(plane: np.ndarray) -> list[np.ndarray]:
    height, width = plane.shape
    rows = _BAND_PIXELS // width
    return [plane[top : top + rows] for top in range(0, height, rows)]


def _encode(plane: np.ndarray, threads: int) -> bytes:
    return b"".join(map_in_threads(_encode_band, _bands(plane), threads))


def _encode_band(band: np.ndarray) -> bytes:
    band = np.ascontiguousarray(band)
    # Runs of 8 rows, evenly spread, so that the trial sees both matches between rows and the whole band.
    sample = np.arange(len(band)) // 8 % max(1, band.size // _SAMPLE_PIXELS) == 0
    filtered = [band, _differences(band)]
    filtered.append(_differences(filtered[1].T).T)
    _, order, strategy = min(
        (len(deflate(filtered[order][sample].tobytes(), _LEVEL, strategy)), order, strategy)
        for order in _FILTERS
        for strategy in _STRATEGIES
    )
    stream = deflate(filtered[order].tobytes(), _LEVEL, strategy)
    return bytes([order]) + varint(len(stream)) + stream


def _differences(rows: np.ndarray) -> np.ndarray:
    differences = rows.copy(order="K")
    differences[1:] -= rows[:-1]
    return differences


def _decode(payload: memoryview, width: int, height: int, threads: int) -> np.ndarray:
    plane = np.empty((height, width), np.uint8)
    cursor = Cursor(payload, _NAME)
    pieces = [(band, cursor.integer(1), cursor.take(cursor.varint())) for band in _bands(plane)]
    if cursor.rest() or any(order not in _FILTERS for _, order, _ in pieces):
        raise DamagedFileError(f"the file is damaged: its {_NAME} is malformed")
    map_in_threads(lambda piece: _decode_band(*piece), pieces, threads)
    return plane


def _decode_band(band: np.ndarray, order: int, stream: memoryview) -> None:
    band[:] = np.frombuffer(inflate(stream, band.size, _NAME), np.uint8).reshape(band.shape)
    for axis in range(order):
        np.cumsum(band, axis=axis, dtype=np.uint8, out=band)
