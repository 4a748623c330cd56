"""BMP, which Pillow reads, apart from its profile."""

import io
import struct
from dataclasses import replace

from PIL.BmpImagePlugin import BmpImageFile

from isthmus.errors import LimitError
from isthmus.format.cost import Shape
from isthmus.pictures.intake import pillow
from isthmus.pictures.intake.decoded import Decoded, Request, trailing
from isthmus.system.notices import notify

_VERSION_5_BYTES = 124
_EMBEDDED_PROFILE, _LINKED_PROFILE = b"DEBM", b"KNIL"
_RUN_LENGTH = (1, 2)
# Runs of one pixel take 2 bytes each, and a row's end 2 more. Codes that paint nothing still take time.
_RUN_BYTES_A_PIXEL, _OTHER_BYTES = 4, 1 << 20


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._image = data, BmpImageFile(io.BytesIO(data))
        self.shape = Shape(*self._image.size, 4, 255)
        most = _RUN_BYTES_A_PIXEL * self.shape.width * self.shape.height + _OTHER_BYTES
        if self._image.info.get("compression") in _RUN_LENGTH and len(data) > most:
            raise LimitError(f"the BMP's runs are over the limit of {_RUN_BYTES_A_PIXEL} bytes a pixel")

    def read(self, request: Request) -> Decoded:
        data, (codec, _, start, arguments) = self._data, self._image.tile[0]
        if codec == "raw" and isinstance(arguments, tuple):
            stop = start + arguments[1] * self.shape.height  # by the bytes of a row
        else:
            stop = start + (int.from_bytes(data[34:38], "little") or len(data))
        decoded = pillow.take(self._image)
        space = data[70:74] if data[14] == _VERSION_5_BYTES else b""
        if space == _EMBEDDED_PROFILE:
            offset, size = struct.unpack_from("<II", data, 126)
            decoded.metadata = replace(decoded.metadata, icc_profile=data[14 + offset : 14 + offset + size])
            stop = max(stop, 14 + offset + size)
        elif space == _LINKED_PROFILE:
            notify("the BMP's ICC profile is in another file, which was not read, so colours may shift")
        decoded.dropped += trailing(data[stop:])
        return decoded
