"""WebP. Pillow's reader allocates a canvas as soon as it is opened, so the size is read here first."""

import io
import struct

from PIL import WebPImagePlugin

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.cost import Shape
from isthmus.pictures.intake import pillow
from isthmus.pictures.intake.decoded import Decoded, Request, label, several, trailing
from isthmus.pictures.intake.limits import MAX_PIECES, Tally

_READ = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP "}


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        def number(offset: int, size: int) -> int:
            return int.from_bytes(data[offset : offset + size], "little")

        if data[12:16] == b"VP8X":
            size = number(24, 3) + 1, number(27, 3) + 1
        elif data[12:16] == b"VP8L":
            size = (number(21, 4) & 0x3FFF) + 1, (number(21, 4) >> 14 & 0x3FFF) + 1
        elif data[12:16] == b"VP8 ":
            size = number(26, 2) & 0x3FFF, number(28, 2) & 0x3FFF
        else:
            raise DamagedFileError("the WebP is damaged: its header is invalid")
        self.shape, self._data, self._names = Shape(*size, 4, 255), data, []
        chunks, frames = Tally("WebP", "chunks"), Tally("WebP", "frames", MAX_PIECES)
        offset = 12
        while offset + 8 <= min(len(data), 8 + number(4, 4)):
            name, length = struct.unpack_from("<4sI", data, offset)
            (frames if name == b"ANMF" and length else chunks).add()
            self._names.append(name)
            offset += 8 + length + length % 2
        self._stop = offset

    def read(self, request: Request) -> Decoded:
        if not WebPImagePlugin.SUPPORTED:
            raise UnsupportedFormatError("this build of Pillow cannot read WebP")
        decoded = pillow.take(WebPImagePlugin.WebPImageFile(io.BytesIO(self._data)))
        decoded.dropped += [f"its {label(name)} chunk" for name in self._names if name not in _READ]
        decoded.dropped += trailing(self._data[self._stop :])
        if self._names.count(b"ANMF") > 1:
            decoded.losses.append(several("WebP"))
        return decoded
