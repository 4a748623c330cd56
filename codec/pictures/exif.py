"""The little that is read or changed inside EXIF. Blocks here start at their TIFF header."""

import struct
from collections.abc import Iterator
from typing import Any, Literal

from PIL import Image
from PIL.ExifTags import IFD, Base

# What Pillow raises for tags whose types or offsets are wrong.
PARSE_ERRORS = (
    SyntaxError,
    struct.error,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    AttributeError,
    OSError,
)

_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"II*\0": "little", b"MM\0*": "big"}
_INTEGER_SIZES = {1: 1, 3: 2, 4: 4, 8: 2, 9: 4, 13: 4}  # by TIFF type
_ENTRY_BYTES = 12
_SIZE_TAGS = ((Base.ImageWidth, Base.ImageLength), (Base.ExifImageWidth, Base.ExifImageHeight))
# In a TIFF file these stand among the tags that lay out the pixels, which must not be copied.
_DESCRIPTIVE_TAGS = (
    Base.DocumentName,
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.HostComputer,
    Base.Rating,
    Base.Copyright,
    *range(Base.XPTitle, Base.XPSubject + 1),
)


class _Directory:
    """The single-integer entries of one directory, as views into the block. Bad offsets give none."""

    def __init__(self, block: memoryview, offset: int | None = None) -> None:
        self._order = _BYTE_ORDERS.get(bytes(block[:4]), "big")
        self._values: dict[int, memoryview] = {}
        self.link = block[:0]  # to the next directory
        start = (self._read(block[4:8]) if offset is None else offset) + 2
        if bytes(block[:4]) in _BYTE_ORDERS and start >= 10:
            end = start + _ENTRY_BYTES * self._read(block[start - 2 : start])
            self._values = dict(self._entries(block[start:end]))
            self.link = block[end : end + 4]

    def _entries(self, table: memoryview) -> Iterator[tuple[int, memoryview]]:
        for start in range(0, len(table) - _ENTRY_BYTES + 1, _ENTRY_BYTES):
            entry = table[start : start + _ENTRY_BYTES]
            size = _INTEGER_SIZES.get(self._read(entry[2:4]))
            if size and self._read(entry[4:8]) == 1:
                yield self._read(entry[:2]), entry[8 : 8 + size]

    def _read(self, field: memoryview) -> int:
        return int.from_bytes(field, self._order)

    def next_offset(self) -> int:
        return self._read(self.link)

    def get(self, tag: int) -> int | None:
        return self._read(self._values[tag]) if tag in self._values else None

    def change(self, tag: int, value: int) -> None:
        field = self._values.get(tag)
        if field is not None and value < 256 ** len(field):
            field[:] = value.to_bytes(len(field), self._order)


def orientation(block: bytes) -> int | None:
    return _Directory(memoryview(block)).get(Base.Orientation)


def mark_upright(block: bytes, width: int, height: int) -> bytes:
    """The block for a picture that has been turned upright, and now has this size.

    It is patched in place, since writing it afresh would break the offsets inside a maker's notes.
    """
    patched = memoryview(bytearray(block))
    main = _Directory(patched)
    directories = (main, _Directory(patched, main.get(IFD.Exif) or 0))
    main.change(Base.Orientation, 1)
    for directory, (width_tag, height_tag) in zip(directories, _SIZE_TAGS, strict=True):
        directory.change(width_tag, width)
        directory.change(height_tag, height)
    # The next directory is a thumbnail, which was not turned. Its bytes can go too if nothing follows them.
    thumbnail = _Directory(patched, main.next_offset())
    main.link[:] = bytes(len(main.link))
    start, length = thumbnail.get(Base.JpegIFOffset) or 0, thumbnail.get(Base.JpegIFByteCount) or 0
    is_last = patched[start : start + 2] == b"\xff\xd8" and not any(patched[start + length :])
    return bytes(patched[:start] if is_last else patched)


def descriptive_tags(source: bytes | Image.Exif) -> dict[int, Any]:
    """The tags that say nothing of how the pixels are stored, with their sub-directories."""
    tags = source if isinstance(source, Image.Exif) else _parse(source)
    kept = {int(tag): tags[tag] for tag in _DESCRIPTIVE_TAGS if tag in tags}
    for pointer in (IFD.Exif, IFD.GPSInfo):
        if pointer in tags:
            kept[pointer] = {tag: value for tag, value in tags.get_ifd(pointer).items() if tag != IFD.Interop}
    return kept


def from_tags(tags: dict[int, Any]) -> bytes:
    block = Image.Exif()
    block.update(tags)
    return block.tobytes()[6:] if tags else b""


def is_well_formed(block: bytes) -> bool:
    """Whether Pillow can take it apart and put it together again."""
    try:
        _parse(block).tobytes()
    except PARSE_ERRORS:
        return False
    return True


def _parse(block: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(block)
    return tags
