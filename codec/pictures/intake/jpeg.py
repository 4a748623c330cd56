"""Catching a cut-off JPEG, which libjpeg would finish with grey."""

import re

from isthmus.errors import DamagedFileError

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # those that end a scan; all but EOI have a length
_END, _SCAN = 0xD9, 0xDA
_SEQUENTIAL_HUFFMAN = (0xC0, 0xC1)
_LOOKAHEAD = bytes(16)  # libjpeg reads a few bytes past the last block that it needs


def without_false_end(data: bytes) -> bytes:
    """The file to decode in place of `data`. Raises if `data` has no end marker.

    Programs that repair or relay a cut file often add the marker, and libjpeg then fills in the rest with
    no error. Where one scan holds the whole picture, the marker is taken away: the decoder then either
    finishes the picture or runs out of data.
    """
    offset, components, single_scan = 2, 0, False
    while match := _MARKER.search(data, offset):
        marker, offset = match[0][1], match.end()
        if single_scan:
            return b"".join([memoryview(data)[: match.start()], _LOOKAHEAD])
        if marker == _END:
            return data
        if marker in _SEQUENTIAL_HUFFMAN:
            components = int.from_bytes(data[offset + 7 : offset + 8])
        elif marker == _SCAN:
            single_scan = int.from_bytes(data[offset + 2 : offset + 3]) == components
        offset += int.from_bytes(data[offset : offset + 2])
    raise DamagedFileError("the JPEG is cut short")
