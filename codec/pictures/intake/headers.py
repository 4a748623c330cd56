"""Facts in a picture file's header that Pillow does not pass on, or passes on too late."""

import re
import struct
from dataclasses import dataclass

import numpy as np
from PIL import Image

from isthmus.pictures.intake import jpeg_xl
from isthmus.pictures.intake.boxes import top_level_box

_TIFF_SUBFILE_TYPE, _TIFF_BITS, _TIFF_PHOTOMETRIC = 254, 258, 262
_BMP_EMBEDDED_PROFILE = b"DEBM"


@dataclass
class Facts:
    bits: int | None = None  # a sample, as stored
    grey: bool = False  # whatever mode Pillow gives it
    white_is_zero: bool = False
    animated: bool = False  # though its reader does not say so
    preview: bool = False  # of a larger picture in the same file
    cicp: tuple[int, int] | None = None  # colour primaries and transfer function, as in ITU-T H.273
    icc_profile: bytes = b""
    low_bytes: np.ndarray | None = None  # of 16-bit RGB, where a colour key has to be matched


def read_facts(image: Image.Image, name: str, data: bytes) -> Facts:
    """Call it before `image` is loaded. `data` is its file, or empty. For PNG, `png.load` does this."""
    facts = Facts()
    if tags := getattr(image, "tag_v2", None):
        facts.bits = max(tags.get(_TIFF_BITS, (1,)))
        facts.white_is_zero = tags.get(_TIFF_PHOTOMETRIC) == 0
        facts.preview = bool(tags.get(_TIFF_SUBFILE_TYPE, 0) & 1)
    elif name == "AVIF":
        _read_item_properties(top_level_box(data, b"meta"), facts)
    elif image.format == "HEIF":
        facts.bits = image.info.get("bit_depth")
        if nclx := image.info.get("nclx_profile"):
            facts.cicp = nclx["color_primaries"], nclx["transfer_characteristics"]
    elif name == "JPEG XL":
        _, facts.bits, facts.animated = jpeg_xl.read_header(data)
    elif name == "BMP" and data[70:74] == _BMP_EMBEDDED_PROFILE and data[14] == 124:
        offset, size = struct.unpack_from("<II", data, 126)
        facts.icc_profile = data[14 + offset : 14 + offset + size]
    elif name == "PNM" and image.mode == "RGB":
        for decoder, _, _, arguments in getattr(image, "tile", ()):
            if decoder != "raw":  # Its last argument is then the file's greatest value.
                facts.bits = max(8, arguments[-1].bit_length())
    return facts


def canvas_size(name: str, data: bytes) -> tuple[int, int] | None:
    """For the formats whose readers allocate a canvas as soon as they are opened."""
    if name == "JPEG XL":
        return jpeg_xl.read_header(data).size
    if name == "GIF":
        return _gif_size(data)
    if name == "WebP" and data[12:16] == b"VP8X":
        return _little(data, 24, 3) + 1, _little(data, 27, 3) + 1
    if name == "WebP" and data[12:16] == b"VP8L":
        return (_little(data, 21, 4) & 0x3FFF) + 1, (_little(data, 21, 4) >> 14 & 0x3FFF) + 1
    if name == "WebP" and data[12:16] == b"VP8 ":
        return _little(data, 26, 2) & 0x3FFF, _little(data, 28, 2) & 0x3FFF
    return None


def _little(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size], "little")


def _gif_size(data: bytes) -> tuple[int, int]:
    """The screen's size, stretched as Pillow stretches it to hold the first frame."""
    flags = _little(data, 10, 1)
    offset = 13 + (6 << (flags & 7) if flags & 0x80 else 0)
    while data[offset : offset + 1] == b"!":
        offset += 2
        while length := _little(data, offset, 1):
            offset += 1 + length
        offset += 1
    framed = data[offset : offset + 1] == b","
    left, top, width, height = (_little(data, offset + field, 2) if framed else 0 for field in (1, 3, 5, 7))
    return max(_little(data, 6, 2), left + width), max(_little(data, 8, 2), top + height)


def _read_item_properties(meta: memoryview, facts: Facts) -> None:
    """Writers list the main picture's properties before those of its alpha, thumbnails and gain map."""
    if match := re.search(rb"colrnclx\0(.)\0(.)", meta, re.DOTALL):
        facts.cicp = match[1][0], match[2][0]
    if match := re.search(rb"pixi\0\0\0\0([\x01-\x04])(.)", meta, re.DOTALL):
        facts.grey, facts.bits = match[1][0] == 1, match[2][0]
