"""GIF. Pillow reads the first frame; the blocks around it are walked here, under the limits."""

import io
import struct
from dataclasses import replace

from PIL.GifImagePlugin import GifImageFile

from isthmus.format.cost import Shape
from isthmus.format.note_keys import COMMENT
from isthmus.pictures import palette
from isthmus.pictures.intake import pillow
from isthmus.pictures.intake.decoded import Decoded, Request, label, several, trailing
from isthmus.pictures.intake.limits import MAX_PIECES, Tally

_CONTROL, _COMMENT, _APPLICATION = b"\xf9", b"\xfe", b"\xff"
_LOOP_COUNTS = (b"NETSCAPE2.0", b"ANIMEXTS1.0")
_XMP_END = bytes([1, *range(255, 240, -1)])  # the start of the ramp that follows the packet
_FULL_BLOCK = 128  # A large picture has a million of these, and they pay their way.


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._frames = data, 0
        self._extensions: list[tuple[bytes, int, int]] = []  # the label, and where its blocks start and stop
        self._pieces = Tally("GIF", "short data blocks", MAX_PIECES)
        width, height, flags = struct.unpack_from("<HHB", data, 6)
        offset, blocks = 13 + _palette_bytes(flags), Tally("GIF", "blocks")
        while (kind := data[offset : offset + 1]) not in (b"", b";") and self._frames < 2:
            blocks.add()
            if kind == b"!":
                start, offset = offset + 2, self._skip(offset + 2)
                self._extensions.append((data[start - 1 : start], start, offset))
            elif kind == b"," and not self._frames:
                left, top, across, down, flags = struct.unpack_from("<4HB", data, offset + 1)
                width, height = max(width, left + across), max(height, top + down)  # as Pillow stretches it
                offset = self._skip(offset + 11 + _palette_bytes(flags))
            else:
                offset += 1
            self._frames += kind == b","
        self.shape, self._stop = Shape(width, height, 4, 255), offset + 1

    def _skip(self, offset: int) -> int:
        data = self._data
        while offset < len(data) and (length := data[offset]):
            if length < _FULL_BLOCK:
                self._pieces.add()
            offset += 1 + length
        return offset + 1

    def _joined(self, offset: int, stop: int) -> bytes:
        blocks = []
        while offset < min(stop, len(self._data)):
            blocks.append(self._data[offset + 1 : offset + 1 + self._data[offset]])
            offset += 1 + self._data[offset]
        return b"".join(blocks)

    def read(self, request: Request) -> Decoded:
        decoded = pillow.take(GifImageFile(io.BytesIO(self._data)))
        profile, packet, notes = b"", b"", []
        for kind, start, stop in self._extensions:
            name = self._data[start + 1 : start + 12] if kind == _APPLICATION else b""
            if kind == _COMMENT:
                notes.append((COMMENT, self._joined(start, stop)))
            elif name == b"ICCRGBG1012":
                profile = self._joined(start + 12, stop)
            elif name == b"XMP DataXMP":  # It is not cut into blocks.
                packet = self._data[start + 12 : stop].partition(_XMP_END)[0]
            elif kind != _CONTROL and name not in _LOOP_COUNTS:
                decoded.dropped.append(f"its {label(name) or 'plain text'} extension")
        decoded.metadata = replace(decoded.metadata, icc_profile=profile, xmp=packet, notes=tuple(notes))
        if profile and decoded.palette is None:  # Pillow drops a palette that is a ramp of greys.
            alphas = b"" if decoded.key is None else b"\xff" * decoded.key[0] + b"\0"
            decoded.palette = palette.make(bytes(index // 3 for index in range(768)), alphas)
            decoded.key = None
        if self._frames > 1:
            decoded.losses.append(several("GIF"))
        else:
            decoded.dropped += trailing(self._data[self._stop :])
        return decoded


def _palette_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0
