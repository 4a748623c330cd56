"""PBM, PGM, PPM, PAM and PFM. Pillow rescales their samples, and in Python, one at a time."""

import re

import numpy as np

from isthmus.errors import DamagedFileError, LimitError, UnsupportedFormatError
from isthmus.format.cost import Shape
from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import COMMENT
from isthmus.pictures.intake.decoded import Decoded, Request, label, several, trailing
from isthmus.pictures.origin import NEGATIVE

_MAX_HEADER_BYTES = 1 << 16
_FIELD = rb"(?:\s|#[^\r\n]*+)++([-+.\w]{1,32}+)"
_COMMENT = re.compile(rb"#[ \t]?([^\r\n]*)")
_CHANNELS = {b"P3": 3, b"P6": 3, b"PF": 3}
_BITMAPS, _TEXT, _FLOATS = (b"P1", b"P4"), (b"P2", b"P3"), (b"Pf", b"PF")
_TUPLE_TYPES = (b"", b"BLACKANDWHITE", b"GRAYSCALE", b"RGB")


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._kind = data, data[:2]
        fields = _FIELD * (2 if self._kind in _BITMAPS else 3) + rb"(?:#[^\r\n]*+)?\s"
        header = re.match(
            rb"(?s)P7.*?\nENDHDR\r?\n" if self._kind == b"P7" else b"P." + fields, data[:_MAX_HEADER_BYTES]
        )
        if header is None and len(data) > _MAX_HEADER_BYTES:
            raise LimitError(f"the PNM's header is invalid, or over the limit of {_MAX_HEADER_BYTES:,} bytes")
        if header is None:
            raise DamagedFileError("the PNM is cut short or damaged: its header is invalid")
        self._header, self._channels = header[0], _CHANNELS.get(self._kind, 1)
        width, height, scale, *_ = (*header.groups(), b"1", b"", b"")
        if self._kind == b"P7":
            named = dict(re.findall(rb"(?m)^([A-Z]+)[ \t]+(\S+)", self._header))
            width, height, scale = named[b"WIDTH"], named[b"HEIGHT"], named[b"MAXVAL"]
            self._channels, kind = int(named[b"DEPTH"]), named.get(b"TUPLTYPE", b"")
            if kind.removesuffix(b"_ALPHA") not in _TUPLE_TYPES or not 1 <= self._channels <= 4:
                raise UnsupportedFormatError(
                    f"the PNM has {self._channels} channels of {label(kind)}, which is not read"
                )
        self._scale, is_deep = float(scale), self._kind in _FLOATS or float(scale) > 255
        self.shape = Shape(int(width), int(height), self._channels, 65535 if is_deep else 255)
        if self._kind not in _FLOATS and not 1 <= int(scale) <= 65535:
            raise DamagedFileError("the PNM is damaged: its greatest value is not from 1 to 65,535")

    def read(self, request: Request) -> Decoded:
        (width, height, *_), body = self.shape, memoryview(self._data)[len(self._header) :]
        count, maximum, rest = width * height * self._channels, 255, b""
        if self._kind in _BITMAPS:
            if self._kind == b"P4":
                packed, rest = _binary(body, "u1", height * -(-width // 8))
                black = np.unpackbits(packed.reshape(height, -1), axis=1, count=width)
            else:
                digits, rest = _binary(_COMMENT.sub(b"", body).translate(None, b" \t\r\n"), "u1", count)
                black = digits - ord("0")
            maximum, samples = 1, np.array([1, 0], np.uint8)[black]
        elif self._kind in _FLOATS:  # The rows run upwards, and the scale's sign gives the byte order.
            samples, rest = _binary(body, "<f4" if self._scale < 0 else ">f4", count)
            samples = samples.reshape(height, -1)[::-1]
        elif self._kind in _TEXT:
            text, marker, rest = _COMMENT.sub(b"", body).partition(b"P")
            numbers = np.fromstring(text.strip(), np.int64, sep=" ")
            maximum, samples, rest = int(self._scale), _binary(numbers.data, "=i8", count)[0], marker + rest
        else:
            maximum = int(self._scale)
            samples, rest = _binary(body, ">u2" if maximum > 255 else "u1", count)
        notes = tuple((COMMENT, text) for text in _COMMENT.findall(self._header))
        decoded = Decoded(samples.reshape(height, width, self._channels), Metadata(notes=notes), maximum)
        if self._kind in _BITMAPS:
            decoded.facts[NEGATIVE] = ""
        if re.match(rb"\s*P[1-7fF]", rest):
            decoded.losses.append(several("PNM", "picture"))
        else:
            decoded.dropped += trailing(rest)
        return decoded


def _binary(body: bytes | memoryview, dtype: str, count: int) -> tuple[np.ndarray, bytes]:
    """`count` values, as a view, and the bytes that follow them."""
    view, size = memoryview(body).cast("B"), count * np.dtype(dtype).itemsize
    if len(view) < size:
        raise EOFError
    return np.frombuffer(view[:size], dtype), bytes(view[size:])
