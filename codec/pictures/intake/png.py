"""PNG. Pillow's decoder makes the pixels, and the chunks are read here: its reader loses bits and cICP."""

import struct
import zlib

import numpy as np

from isthmus.errors import DamagedFileError
from isthmus.pictures import eight_bits, palette
from isthmus.pictures.intake import canvas, png_metadata
from isthmus.pictures.intake.decoded import Decoded, Loss, Request, attachment, label, several, trailing
from isthmus.pictures.intake.limits import MAX_PIECES, Tally
from isthmus.system.notices import notify

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
# For each colour type and depth: a mode of Pillow's with room for the samples, and how to unpack them.
_MODES = {
    (_GREY, 1): ("1", "1"),
    (_GREY, 2): ("L", "L;2"),
    (_GREY, 4): ("L", "L;4"),
    (_GREY, 8): ("L", "L"),
    (_GREY, 16): ("I;16", "I;16"),
    (_GREY_ALPHA, 8): ("I;16", "I;16"),
    (_GREY_ALPHA, 16): ("RGBA", "RGBA"),
    (_RGB, 8): ("RGB", "RGB"),
    (_RGB, 16): ("RGB", "RGB;16B"),
    (_RGBA, 8): ("RGBA", "RGBA"),
    (_RGBA, 16): ("RGBA", "RGBA;16B"),
    (_PALETTE, 8): ("P", "P"),
} | {(_PALETTE, bits): ("P", f"P;{bits}") for bits in (1, 2, 4)}
_PICTURE_DATA = (b"IDAT", b"fdAT", b"fcTL")
_READ = (b"IHDR", b"PLTE", b"tRNS", b"CgBI", b"acTL", *png_metadata.SINGLE_CHUNKS)
# Hints for displays with few colours and for decoders. They change nothing that viewers show.
_HINTS = (b"bKGD", b"hIST", b"sPLT", b"sBIT", b"iDOT", b"fdAT", b"fcTL")
_GAIN_MAP = (b"gmAP", b"gdAT")
# The left, top, column step and row step of each pass.
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_INFLATE_BLOCK = 1 << 12  # DEFLATE expands at most 1032 times, so a block stays near 4 MB


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        if not data.startswith(_SIGNATURE):
            raise DamagedFileError("the PNG is damaged: its signature is wrong, as after a transfer as text")
        self._data = memoryview(data)
        self._chunks: list[tuple[bytes, int, int]] = []  # the name, and where the body starts and stops
        self._has_end, self._stop = False, len(_SIGNATURE)
        parts, pieces = Tally("PNG", "chunks"), Tally("PNG", "chunks of picture data", MAX_PIECES)
        while not self._has_end and self._stop + 12 <= len(data):
            length, name = struct.unpack_from(">I4s", data, self._stop)
            if not name.isalpha() or self._stop + 12 + length > len(data):
                break
            (pieces if length and name in _PICTURE_DATA else parts).add()
            self._chunks.append((name, self._stop + 8, self._stop + 8 + length))
            self._has_end, self._stop = name == b"IEND", self._stop + 12 + length
        start, stop = next((chunk[1:] for chunk in self._chunks if chunk[0] == b"IHDR"), (0, 0))
        width, height, self._bits, self._type, self._interlaced = struct.unpack(">IIBB2xB", data[start:stop])
        if (self._type, self._bits) not in _MODES:
            raise DamagedFileError("the PNG is damaged: its header is invalid")
        self.size = width, height

    def read(self, request: Request) -> Decoded:
        stream, texts = [], []
        found: dict[bytes, bytes] = {}
        dropped: list[str] = []
        losses: list[Loss] = []
        for name, start, stop in self._chunks:
            body = self._data[start:stop]
            if name == b"IEND" or name in _HINTS:
                continue
            if zlib.crc32(self._data[start - 4 : stop]) != int.from_bytes(self._data[stop : stop + 4]):
                damage = f"the checksum of its {label(name)} chunk at byte {stop:,} does not match"
                if name[:1].isupper() or name == b"tRNS":
                    raise DamagedFileError(f"the PNG is damaged: {damage}")
                if name in _READ:  # It may bear on the look, so `strip` does not hush it.
                    notify(f"the PNG is damaged: {damage}, so that chunk was ignored")
                else:
                    dropped.append(f"a {label(name)} chunk with a wrong checksum")
            elif name == b"IDAT":
                stream.append(body)
            elif name in _READ:
                found.setdefault(name, bytes(body))
            elif name in png_metadata.NOTE_CHUNKS:
                texts.append((name, bytes(body)))
            elif name in _GAIN_MAP:
                losses.append(attachment("PNG", "an HDR gain map"))
            else:
                dropped.append(f"its {label(name)} chunk")
        if not stream:
            raise DamagedFileError(
                f"the PNG is {'damaged: it has no picture' if self._has_end else 'cut short'}"
            )

        metadata = png_metadata.read(found, texts, dropped, request.strip)
        key = self._key(found.get(b"tRNS", b""))
        is_apple = b"CgBI" in found  # Its stream has no zlib header, and its pixels are premultiplied BGRA.
        whole = (
            request.exact or key is not None or (self._bits == 16 and eight_bits.needs_every_bit(metadata))
        )
        samples = self._samples([memoryview(b"\x78\x01"), *stream] if is_apple else stream, whole)
        decoded = Decoded(samples, metadata, 255 if samples.dtype == np.uint8 else 65535, max(self._bits, 8))
        decoded.key, decoded.srgb, decoded.losses, decoded.dropped = key, b"sRGB" in found, losses, dropped
        if is_apple and self._type in (_RGB, _RGBA):
            samples[..., [0, 2]] = samples[..., [2, 0]]
            decoded.premultiplied = self._type == _RGBA
        if self._type == _PALETTE:
            if b"PLTE" not in found:
                raise DamagedFileError("the PNG is damaged: it has no palette")
            decoded.palette = palette.make(found[b"PLTE"], found.get(b"tRNS", b""))
        if b"acTL" in found and any(name == b"fdAT" for name, _, _ in self._chunks):
            losses.append(several("PNG"))
        if not self._has_end:
            notify("the PNG's picture is whole, but its end is missing, with any metadata that stood there")
        elif rest := len(bytes(self._data[self._stop :]).strip(b"\0\r\n")):
            dropped.append(trailing(rest))
        return decoded

    def _key(self, body: bytes) -> tuple[int, ...] | None:
        if self._type not in (_GREY, _RGB) or len(body) < 2 * _CHANNELS[self._type]:
            return None
        top = (1 << self._bits) - 1
        values = struct.unpack_from(f">{_CHANNELS[self._type]}H", body)
        return tuple((value & top) * max(255 // top, 1) for value in values)

    def _samples(self, stream: list[memoryview], whole: bool) -> np.ndarray:
        """Of 16-bit colour, only the high bytes unless `whole`: the low ones take a second pass."""
        mode, unpacking = _MODES[self._type, self._bits]
        samples = canvas.decode(mode, self.size, "zip", (unpacking, self._interlaced), stream)
        # Pillow stops without complaint where the zlib stream does, and leaves the remaining rows zero.
        # Interlacing ends on whichever of the last two rows is odd.
        if not all(row.any() for row in samples[-2:]) and not _inflates_to(stream, self._stream_size()):
            raise DamagedFileError("the PNG is cut short: its picture data ends early")
        if self._bits == 16 and self._type in (_GREY, _GREY_ALPHA):
            return samples.view(">u2").byteswap(inplace=True).view("<u2")
        if self._bits == 16 and whole:
            samples = samples.astype(np.uint16)
            samples <<= 8
            samples |= canvas.decode(mode, self.size, "zip", (mode + ";16L", self._interlaced), stream)
        return samples

    def _stream_size(self) -> int:
        size, (width, height) = 0, self.size
        for left, top, across, down in _ADAM7 if self._interlaced else ((0, 0, 1, 1),):
            if columns := len(range(left, width, across)):
                row = (columns * self._bits * _CHANNELS[self._type] + 7) // 8
                size += len(range(top, height, down)) * (1 + row)
        return size


def _inflates_to(stream: list[memoryview], needed: int) -> bool:
    decompressor = zlib.decompressobj()
    for body in stream:
        for start in range(0, len(body), _INFLATE_BLOCK):
            needed -= len(decompressor.decompress(body[start : start + _INFLATE_BLOCK]))
            if needed <= 0 or decompressor.eof:
                return needed <= 0
    return False
