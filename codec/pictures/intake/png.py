"""What Pillow's PNG reader leaves out: checks on the picture data, cICP, and keys at other depths than 8."""

import io
import struct
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image

from isthmus.errors import DamagedFileError
from isthmus.pictures.intake.headers import Facts

_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
# The left, top, column step and row step of each pass.
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_INFLATE_BLOCK = 1 << 12  # DEFLATE expands at most 1032 times, so a block stays near 4 MB


def load(image: Image.Image, data: bytes, facts: Facts) -> None:
    """Load `image`, whose file is `data`, and complete `facts`."""
    header, stream = b"", []
    for name, body in _chunks(data):
        if name == b"IHDR":
            header = bytes(body)
        elif name == b"IDAT":
            stream.append(body)
        elif name == b"cICP" and len(body) == 4:
            facts.cicp = body[0], body[1]
    width, height, facts.bits, colour_type, interlaced = struct.unpack_from(">IIBB2xB", header)
    facts.grey = colour_type in (0, 4)
    image.load()

    # Pillow stops without complaint where the zlib stream does, and leaves the remaining rows zero.
    if image.tell() == 0 and _ends_blank(image):
        needed = _stream_size(width, height, facts.bits * _CHANNELS[colour_type], bool(interlaced))
        if not _inflates_to(stream, needed):
            raise DamagedFileError("the PNG is cut short: its picture data ends early")
    if facts.bits == 16 and image.mode == "RGB" and isinstance(image.info.get("transparency"), tuple):
        facts.low_bytes = _low_bytes(data)


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    view, offset, name = memoryview(data), 8, b""
    while name != b"IEND":
        end = offset + 8 + int.from_bytes(view[offset : offset + 4])
        if end + 4 > len(view):
            raise DamagedFileError("the PNG is cut short")
        if zlib.crc32(view[offset + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise DamagedFileError(f"the PNG is damaged: the checksum at byte {end:,} does not match")
        name = data[offset + 4 : offset + 8]
        yield name, view[offset + 8 : end]
        offset = end + 4


def _ends_blank(image: Image.Image) -> bool:
    """Whether either of the last two rows is zero. Interlacing ends on whichever of them is odd."""
    rows = Image.new(image.mode, (image.width, 2))
    rows.paste(image, (0, 2 - image.height))
    return not np.asarray(rows).reshape(2, -1).any(axis=1).all()


def _stream_size(width: int, height: int, bits: int, interlaced: bool) -> int:
    size = 0
    for left, top, across, down in _ADAM7 if interlaced else ((0, 0, 1, 1),):
        if columns := len(range(left, width, across)):
            size += len(range(top, height, down)) * (1 + (columns * bits + 7) // 8)
    return size


def _inflates_to(stream: list[memoryview], needed: int) -> bool:
    decompressor = zlib.decompressobj()
    for body in stream:
        for start in range(0, len(body), _INFLATE_BLOCK):
            needed -= len(decompressor.decompress(body[start : start + _INFLATE_BLOCK]))
            if needed <= 0 or decompressor.eof:
                return needed <= 0
    return False


def _low_bytes(data: bytes) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit RGB. Read as little-endian, the file gives the other."""
    from PIL.PngImagePlugin import PngImageFile

    image = PngImageFile(io.BytesIO(data))
    image.tile = [tile._replace(args="RGB;16L") for tile in image.tile]
    return np.asarray(image)
