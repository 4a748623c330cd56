"""PNG. Pillow's decoder makes the pixels, and the chunks are read here: its reader loses bits and cICP."""

import struct
import zlib

import numpy as np
from PIL import Image

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.cost import Shape
from isthmus.pictures import eight_bits, palette
from isthmus.pictures.intake import pillow, png_metadata
from isthmus.pictures.intake.decoded import Decoded, Request, attachment, label, several, trailing
from isthmus.pictures.intake.limits import MAX_PIECES, Tally
from isthmus.pictures.intake.png_metadata import Chunk
from isthmus.pictures.origin import PNG_HINTS
from isthmus.system.notices import notify

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
# For each colour type and depth: a mode of Pillow's with room for the samples, and how to unpack them.
_MODES = {
    (_GREY, 8): ("L", "L"),
    (_GREY, 16): ("I;16", "I;16B"),
    (_GREY_ALPHA, 8): ("LA", "LA"),
    (_GREY_ALPHA, 16): ("RGBA", "RGBA"),
    (_RGB, 8): ("RGB", "RGB"),
    (_RGB, 16): ("RGB", "RGB;16B"),
    (_RGBA, 8): ("RGBA", "RGBA"),
    (_RGBA, 16): ("RGBA", "RGBA;16B"),
    (_PALETTE, 8): ("L", "L"),
} | {(kind, bits): ("P", f"P;{bits}") for kind in (_GREY, _PALETTE) for bits in (1, 2, 4)}
_PICTURE_DATA = (b"IDAT", b"fdAT", b"fcTL")
_READ = (b"IHDR", b"PLTE", b"tRNS", b"CgBI", b"acTL", *png_metadata.SINGLE_CHUNKS)
_HINTS = (b"bKGD", b"hIST", b"sPLT", b"sBIT")  # They change nothing that viewers show.
_LAYOUT = (b"IEND", b"iDOT", b"fdAT", b"fcTL")
_GAIN_MAP = (b"gmAP", b"gdAT")
_UNWRITTEN = 77  # any value that is unlikely to fill a row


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
        has_key = any(name == b"tRNS" for name, _, _ in self._chunks)
        channels = 4 if self._type == _PALETTE or has_key else _CHANNELS[self._type]
        self.shape = Shape(width, height, channels, 65535 if self._bits == 16 else 255)

    def read(self, request: Request) -> Decoded:
        decoded = self.describe(request)
        stream = b"".join(self._data[start:stop] for name, start, stop in self._chunks if name == b"IDAT")
        if self._has_end and not stream:
            raise DamagedFileError("the PNG is damaged: it has no picture")
        # Apple's stream has no zlib header, and its pixels are premultiplied BGRA.
        is_apple = any(name == b"CgBI" for name, _, _ in self._chunks)
        decoded.samples = samples = self._decode(b"\x78\x01" + stream if is_apple else stream)
        whole = self._bits == 16 and (
            request.wants_every_bit or decoded.key or eight_bits.needs_every_bit(decoded.metadata)
        )
        if self._type == _GREY:
            decoded.maximum = (1 << self._bits) - 1
        elif self._bits == 16 and self._type == _GREY_ALPHA:
            decoded.samples, decoded.maximum = samples.view(">u2"), 65535
        elif whole:
            decoded.samples, decoded.maximum = samples.astype(np.uint16) << 8, 65535
            decoded.samples |= self._decode(stream, low_bytes=True)
        if is_apple and self._type in (_RGB, _RGBA):
            decoded.samples[..., [0, 2]] = decoded.samples[..., [2, 0]]
            decoded.premultiplied = self._type == _RGBA
        return decoded

    def describe(self, request: Request) -> Decoded:
        """All but the samples, which have only their shape."""
        shape = self.shape.height, self.shape.width, _CHANNELS[self._type]
        decoded = Decoded(np.broadcast_to(np.uint8(0), shape), bits=self._bits)
        found, texts = self._sort_chunks(decoded, request.exact)
        decoded.metadata = png_metadata.read(found, texts, decoded.dropped, request.strip)
        decoded.srgb, transparency = b"sRGB" in found, found.get(b"tRNS", b"")
        if self._type == _PALETTE:
            if b"PLTE" not in found:
                raise DamagedFileError("the PNG is cut short or damaged: it has no palette")
            decoded.palette = palette.make(found[b"PLTE"], transparency)
        elif self._type in (_GREY, _RGB) and len(transparency) >= 2 * shape[2]:
            decoded.key = tuple(
                value % (1 << self._bits) for value in struct.unpack_from(f">{shape[2]}H", transparency)
            )
        hints = {name: found[name.encode()] for name in PNG_HINTS if name.encode() in found}
        if decoded.key is None:
            decoded.facts = {name: body[:8].hex() for name, body in hints.items()}
        else:  # The key becomes a channel, which they do not describe.
            decoded.dropped += [f"its {name} chunk" for name in hints]
        if b"acTL" in found and any(name == b"fdAT" for name, _, _ in self._chunks):
            decoded.losses.append(several("PNG"))
        if self._has_end:
            decoded.dropped += trailing(self._data[self._stop :])
        else:
            notify("the PNG's picture is whole, but its end is missing, with any metadata that stood there")
        return decoded

    def _sort_chunks(self, decoded: Decoded, exact: bool) -> tuple[dict[bytes, bytes], list[Chunk]]:
        """Those of which there is one, and the notes. The rest are checked, and reported if they matter."""
        found: dict[bytes, bytes] = {}
        texts = []
        for name, start, stop in self._chunks:
            body = self._data[start:stop]
            if name in _LAYOUT or (name in _HINTS and not exact):
                continue
            if zlib.crc32(self._data[start - 4 : stop]) != int.from_bytes(self._data[stop : stop + 4]):
                damage = f"the checksum of its {label(name)} chunk at byte {stop:,} does not match"
                if name[:1].isupper() or name == b"tRNS":
                    raise DamagedFileError(f"the PNG is damaged: {damage}")
                if name in _READ:  # It may bear on the look, so `strip` does not hush it.
                    notify(f"the PNG is damaged: {damage}, so that chunk was ignored")
                else:
                    decoded.dropped.append(f"a {label(name)} chunk with a wrong checksum")
            elif name in _READ or name.decode() in PNG_HINTS:
                found.setdefault(name, bytes(body))
            elif name in png_metadata.NOTE_CHUNKS:
                texts.append((name, bytes(body)))
            elif name in _GAIN_MAP:
                decoded.losses.append(attachment("PNG", "an HDR gain map"))
            elif name[:1].islower():
                decoded.dropped.append(f"its {label(name)} chunk")
            elif name != b"IDAT":
                raise UnsupportedFormatError(
                    f"the PNG has a chunk, {label(name)}, that is needed to show it and is not known"
                )
        return found, texts

    def _decode(self, stream: bytes, *, low_bytes: bool = False) -> np.ndarray:
        """Of 16-bit colour, Pillow gives one byte a sample at a time."""
        mode, unpacking = _MODES[self._type, self._bits]
        arguments = mode + ";16L" if low_bytes else unpacking, self._interlaced

        def onto(value: int) -> np.ndarray:
            background = Image.new(mode, self.shape[:2], (value,) * Image.getmodebands(mode))
            return pillow.decode(background, stream, "zip", *arguments)

        # Pillow stops without complaint where the zlib stream does. Interlacing ends on the last odd row.
        samples = onto(_UNWRITTEN)
        if any((row == _UNWRITTEN).all() for row in samples[-2:]) and not np.array_equal(samples, onto(0)):
            raise DamagedFileError("the PNG is cut short: its picture data ends early")
        return samples
