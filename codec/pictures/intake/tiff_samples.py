"""A TIFF's samples, as they are stored.

Pillow misreads many layouts without a word, so it is never shown the file's own. Each plane is restated as
a plain picture in strips, for libtiff to decompress, and the bytes are given their meaning here.
"""

import io
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, TiffImagePlugin, TiffTags
from PIL.ExifTags import Base

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.pictures import packing
from isthmus.pictures.directory import Directory
from isthmus.pictures.intake import extras, files, pillow
from isthmus.pictures.intake.decoded import Request
from isthmus.pictures.intake.tiff_layout import FLOAT, GREY, JPEG, RGB, SIGNED, UNCOMPRESSED, YCBCR, Layout

_OF_BYTES = (UNCOMPRESSED, 5, 8, 32946, 32773, 34925, 50000)  # then LZW, Deflate, PackBits, LZMA, Zstandard
_FAX = (2, 3, 4, 32771)
_JPEG_2000 = (33005, 34712)
_OF_FILES = (34927, 50001, 50002, 52546, 34933, *_JPEG_2000)  # Each piece is a WebP, a JPEG XL or a PNG.
_DIFFERENCES, _FLOAT_DIFFERENCES = 2, 3  # predictors
_CODEC_TAGS = (Base.FillOrder, Base.T4Options, Base.T6Options, Base.YCbCrSubSampling)


def read(data: bytes, tags: Directory, layout: Layout, channels: Sequence[int]) -> np.ndarray:
    """[height, width, channels], with those that are asked for."""
    if layout.is_converted_by_libtiff:
        return _converted(data, layout)
    if layout.compression not in (*_OF_BYTES, *_FAX, JPEG, *_OF_FILES):
        raise UnsupportedFormatError(f"the TIFF has compression {layout.compression}, which is not read")
    if layout.planar:
        return np.dstack([_plane(data, tags, layout, index) for index in channels])
    samples = _plane(data, tags, layout, 0)
    return samples if len(channels) == layout.samples else samples[..., channels]


def _plane(data: bytes, tags: Directory, layout: Layout, index: int) -> np.ndarray:
    (width, height), (across, down) = layout.size, layout.piece
    pieces, depth = layout.pieces_of(index), 1 if layout.planar else layout.samples
    shape = len(pieces) * down if layout.tiled else height, across, depth  # with its pieces one below another
    if layout.compression in _OF_BYTES:
        row_bytes = -(-across * depth * layout.bits // 8)
        rows = _bytes(data, tags, layout, pieces, (shape[0], row_bytes))
        column = _numbers(rows, tags, layout, shape)
    elif layout.compression in _OF_FILES:
        column = np.vstack([_from_file(data[at : at + size], layout, depth) for at, size in pieces])
    else:
        column = _decompressed(data, tags, layout, pieces, shape, layout.bits)
    if len(column) < shape[0] or column.shape[1:] != shape[1:]:
        raise DamagedFileError("the TIFF is damaged: its pieces do not fill its picture")
    tiles_across = -(-width // across)
    if tiles_across > 1:
        tiles = column.reshape(-1, tiles_across, down, across, depth)
        column = tiles.swapaxes(1, 2).reshape(-1, tiles_across * across, depth)
    return column[:height, :width]


def _bytes(
    data: bytes, tags: Directory, layout: Layout, pieces: list[tuple[int, int]], shape: tuple[int, int]
) -> np.ndarray:
    if layout.compression != UNCOMPRESSED:
        return _decompressed(data, tags, layout, pieces, (*shape, 1), 8)[..., 0]
    rows, down = np.empty(shape, np.uint8), layout.piece[1]
    for top, (offset, _) in zip(range(0, shape[0], down), pieces, strict=True):  # Writers misstate the sizes.
        piece = rows[top : top + down]
        if offset + piece.size > len(data):
            raise EOFError
        piece[:] = np.frombuffer(data, np.uint8, piece.size, offset).reshape(piece.shape)
    if tags.get(Base.FillOrder) == 2:
        return np.packbits(np.unpackbits(rows, axis=1), axis=1, bitorder="little")
    return rows


def _numbers(rows: np.ndarray, tags: Directory, layout: Layout, shape: tuple[int, int, int]) -> np.ndarray:
    if layout.bits not in (8, 16, 32, 64):
        return packing.unpack(rows, layout.bits, shape[1] * shape[2]).reshape(shape)
    size, order = layout.bits // 8, tags.order
    predictor = None if layout.compression == UNCOMPRESSED else tags.get(Base.Predictor)
    if predictor == _FLOAT_DIFFERENCES:  # A row has all its first bytes, then all its second, and so on.
        summed = rows.reshape(len(rows), -1, shape[2]).cumsum(1, np.uint8)
        rows, order = summed.reshape(len(rows), size, -1).swapaxes(1, 2).copy(), ">"
    elif predictor not in (None, 1, _DIFFERENCES):
        raise UnsupportedFormatError(f"the TIFF has predictor {predictor}, which is not read")
    numbers = rows.view(f"{order}u{size}").reshape(shape).astype(f"=u{size}", copy=False)
    if predictor == _DIFFERENCES:
        numbers = numbers.cumsum(1, numbers.dtype)
    return numbers.view({SIGNED: "i", FLOAT: "f"}.get(layout.kind, "u") + str(size))


def _decompressed(
    data: bytes,
    tags: Directory,
    layout: Layout,
    pieces: list[tuple[int, int]],
    shape: tuple[int, ...],
    bits: int,
) -> np.ndarray:
    height, width, depth = shape
    restated: dict[int, Any] = {tag: tags.integers(tag, 2) for tag in _CODEC_TAGS if tag in tags.entries}
    restated |= {
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (bits,) * depth,
        Base.Compression: layout.compression,
        Base.PhotometricInterpretation: GREY if depth < 3 else YCBCR if layout.photometric == YCBCR else RGB,
        Base.SamplesPerPixel: depth,
        Base.RowsPerStrip: layout.piece[1],
        Base.StripOffsets: tuple(offset for offset, _ in pieces),  # Pillow adds the length of what it writes.
        Base.StripByteCounts: tuple(size for _, size in pieces),
    }
    if depth % 2 == 0:
        restated[Base.ExtraSamples] = 2
    if Base.JPEGTables in tags.entries:
        restated[Base.JPEGTables] = tags.raw(Base.JPEGTables)
    directory, file = TiffImagePlugin.ImageFileDirectory_v2(), io.BytesIO()
    directory.tagtype.update(dict.fromkeys((Base.StripOffsets, Base.StripByteCounts), TiffTags.LONG))
    directory.update(restated)
    directory.save(file)
    file.write(data)
    samples = _with_pillow(file)
    return samples & 1 if bits == 1 else samples


def _converted(data: bytes, layout: Layout) -> np.ndarray:
    unturned = bytearray(data)  # libtiff would turn it in part
    Directory(memoryview(unturned)).change(Base.Orientation, 1)
    if layout.compression == UNCOMPRESSED or layout.planar:  # For these, Pillow does not call it.
        return extras.need("imagecodecs", f"a TIFF with {layout}").tiff_decode(unturned, asrgb=True)[..., :3]
    return _with_pillow(io.BytesIO(unturned))


def _with_pillow(file: io.BytesIO) -> np.ndarray:
    file.seek(0)
    image = TiffImagePlugin.TiffImageFile(file)
    image.info.pop("xmp", None)  # by which it would turn the picture
    image.im = Image.new(image.mode, image.size).im  # If it has to allocate that, it applies its own limit.
    return pillow.take(image).samples


def _from_file(piece: bytes, layout: Layout, depth: int) -> np.ndarray:
    """Each states its own size, which is checked before it is decoded."""
    across, down = layout.piece
    if layout.compression in _JPEG_2000:
        width, height, count = struct.unpack_from(">8xII24xH", piece, piece.index(b"\xff\x4f\xff\x51"))
        if width > across or height > down or count != depth:
            raise DamagedFileError(
                "the TIFF is damaged: a piece of JPEG 2000 is not of the size that it should be"
            )
        return np.atleast_3d(extras.need("imagecodecs", "a TIFF in JPEG 2000").jpeg2k_decode(piece))
    samples = files.decode(piece, Request(across * down, exact=True)).samples
    if samples.shape[2] < depth:  # WebP leaves out alpha that is opaque.
        samples = np.dstack([samples, np.full_like(samples[..., 0], 255)])
    return samples[..., :depth]
