"""JPEG. libjpeg makes the pixels, through Pillow, but would quietly finish a cut-off file with grey."""

import struct

import numpy as np
from PIL import Image

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format import jpeg
from isthmus.format.cost import Shape
from isthmus.pictures.intake import extras, jpeg_metadata, pillow, ultra_hdr
from isthmus.pictures.intake.decoded import Decoded, Request
from isthmus.pictures.intake.limits import MAX_SCANS, Tally
from isthmus.system.notices import notify

SCAN, _LINE_COUNT, _ADOBE, _COMMENT = 0xDA, 0xDC, 0xEE, 0xFE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_HUFFMAN, _PROGRESSIVE = (0xC0, 0xC1), (0xC2, 0xC6, 0xCA, 0xCE)
DESCRIPTIVE = (*range(0xE0, 0xF0), _COMMENT)
_TABLES = (0xC4, 0xCC, 0xDB, 0xDD)
_MODES = {1: ("L", "L"), 3: ("RGB", "RGB"), 4: ("CMYK", "CMYK;I")}  # by the number of components
# libjpeg reads a few bytes past the last block that it needs. If what they hold matters, it needed them.
_FILLERS = (bytes(16), bytes(range(0xA5, 0x25, -8)))


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data = data
        self._segments: list[tuple[int, memoryview]] = []  # the descriptive ones
        self._frame, self._single_scan, self._has_end = 0, False, False
        self._picture_stop = self._stop = len(data)  # of the last scan, and of all that is understood
        self._unfinished: set[tuple[int, int]] = set()  # components and coefficients that lack their last bit
        self._walk()
        if not self._has_end:
            if self._unfinished:
                raise DamagedFileError("the JPEG is cut short")
            del self._segments[self._own_segments :]  # What follows only looked like segments.

    def _walk(self) -> None:
        data, in_scan, scanned = self._data, False, False
        segments, scans = Tally("JPEG", "segments"), Tally("JPEG", "scans", MAX_SCANS)
        for marker, start, end in jpeg.segments(data):
            if in_scan:
                self._picture_stop, in_scan = start, False
            self._has_end, is_segment = marker == jpeg.END, start + 4 <= end <= len(data)
            is_expected = marker in (*DESCRIPTIVE, *_TABLES, _LINE_COUNT, SCAN)
            if self._has_end or (scanned and not self._unfinished and not (is_segment and is_expected)):
                self._stop = end if self._has_end else self._picture_stop
                break
            if not is_segment:
                raise DamagedFileError("the JPEG is cut short")
            segments.add()
            body = memoryview(data)[start + 4 : end]
            if marker in DESCRIPTIVE:
                self._segments.append((marker, body))
            elif marker in _FRAMES and not self._frame:
                self._start_frame(marker, body)
            elif marker == SCAN and self._frame and not self._single_scan:
                scans.add()
                self._single_scan = (
                    not scanned and self._frame in _SEQUENTIAL_HUFFMAN and body[0] == self._count
                )
                self._note_scan(body)
                self._own_segments = len(self._segments)
                self._picture_stop, in_scan, scanned = len(data), True, True
        if not scanned:
            raise DamagedFileError(
                f"the JPEG is {'damaged: it has no picture' if self._has_end else 'cut short'}"
            )

    def _start_frame(self, marker: int, body: memoryview) -> None:
        self._bits, height, width, self._count = struct.unpack_from(">BHHB", body)
        if self._count not in _MODES:
            raise UnsupportedFormatError(
                f"the JPEG has {self._count} components, and only 1, 3 or 4 are read"
            )
        self._frame, self.shape = marker, Shape(width, height, self._count, 255 if self._bits <= 8 else 65535)
        self._unfinished = {(name, index) for name in body[6::3][: self._count] for index in range(64)}

    def _note_scan(self, body: memoryview) -> None:
        first, last, approximation = body[-3:] if self._frame in _PROGRESSIVE else (0, 63, 0)
        if approximation & 15 == 0:
            self._unfinished -= {
                (name, index) for name in body[1:-3:2][:4] for index in range(first, last + 1)
            }
        if self._single_scan:
            self._unfinished.clear()

    def read(self, request: Request) -> Decoded:
        if self._count == 4 and not any(
            kind == _ADOBE and body[:5] == b"Adobe" for kind, body in self._segments
        ):
            raise UnsupportedFormatError(
                "the JPEG is CMYK with no Adobe marker, so it does not say whether its inks are inverted, "
                "and programs disagree; save it as RGB from one that shows it rightly"
            )
        samples = self._samples(_FILLERS[0])
        if not self._has_end:
            if not np.array_equal(samples, self._samples(_FILLERS[1])):
                raise DamagedFileError("the JPEG is cut short")
            notify(
                "the JPEG has no end marker; its picture seems whole, and whatever follows that was dropped"
            )
        decoded = Decoded(samples, maximum=(1 << self._bits) - 1, model="CMYK" if self._count == 4 else None)
        trailer = self._data[self._stop :] if self._has_end else b""
        if request.keep_gain_map and self._bits == 8 and not decoded.model:
            decoded.gain_map, trailer = ultra_hdr.take_gain_map(trailer, self.shape)
        jpeg_metadata.read(self._segments, trailer, decoded)
        return decoded

    def _samples(self, filler: bytes) -> np.ndarray:
        """Programs that repair or relay a cut file often add the end marker, which hides the cut.

        Where one scan holds the whole picture, it is taken away: the decoder then finishes or runs out.
        """
        stream, picture = self._data[: self._stop], memoryview(self._data)[: self._picture_stop]
        if self._single_scan and self._bits == 8:
            stream = b"".join([picture, filler])
        elif not self._has_end:
            stream = b"".join([picture, 4 * filler, b"\xff\xd9"])
        if self._bits == 8:
            mode, unpacking = _MODES[self._count]
            return pillow.decode(Image.new(mode, self.shape[:2], None), stream, "jpeg", unpacking, "")
        if self._count == 4:
            raise UnsupportedFormatError(f"the JPEG is {self._bits}-bit CMYK, which is not read")
        return np.atleast_3d(extras.need("imagecodecs", f"a {self._bits}-bit JPEG").jpeg8_decode(stream))
