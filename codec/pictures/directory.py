"""One directory of tags, in a TIFF file or in EXIF, which has the same structure."""

import struct
from typing import NamedTuple

MAX_TAGS = 4096  # No more are read. It is libtiff's limit too.

# For each header: byte order, then the struct codes of an entry count and of an offset.
_FORMS = {b"II*\0": "<HI", b"MM\0*": ">HI", b"II+\0": "<QQ", b"MM\0+": ">QQ"}
_CODES = dict(enumerate(("B", "B", "H", "I", "II", "b", "B", "h", "i", "ii", "f", "d", "I"), 1))
_CODES |= {16: "Q", 17: "q", 18: "Q"}
_SIZES = {kind: struct.calcsize("=" + code) for kind, code in _CODES.items()}


class Entry(NamedTuple):
    code: str  # struct's, of one value; a fraction has two letters
    values: int
    body: memoryview


class Directory:
    """Its entries are views into `block`. Those that lie outside it, like a bad offset, give nothing."""

    def __init__(self, block: bytes | memoryview, offset: int | None = None) -> None:
        self._block = view = memoryview(block)
        self.entries: dict[int, Entry] = {}
        self.link = view[:0]  # to the next directory
        self.count, self.is_whole = 0, False  # how many tags it claims, and whether all are in `block`
        self.end = 0  # of the last of its table and values
        form = _FORMS.get(bytes(view[:4]), "")
        self.order, count_code, self._offset_code = tuple(form or ">HI")
        width = struct.calcsize("=" + self._offset_code)
        self.offset = self._read(view[width : 2 * width]) if offset is None else offset
        if not form or self.offset < 8:
            return
        start = self.offset + struct.calcsize("=" + count_code)
        count, size = self._read(view[self.offset : start]), 4 + 2 * width
        self.count, table = count, view[start : start + min(count, MAX_TAGS) * size]
        self.link = view[start + count * size :][:width]
        self.is_whole = len(view) >= start + count * size
        self.end = start + len(table) + width
        for end in range(size, len(table) + 1, size):
            tag, kind, values = struct.unpack_from(f"{self.order}HH{self._offset_code}", table, end - size)
            field, length = table[end - width : end], values * _SIZES.get(kind, 0)
            body = (field if length <= width else view[self._read(field) :])[:length]
            if len(body) < length:
                self.is_whole = False
            elif length:
                self.entries.setdefault(tag, Entry(_CODES[kind], values, body))
                self.end = max(self.end, self._read(field) + length if length > width else 0)

    def _read(self, field: memoryview) -> int:
        return int.from_bytes(field, "little" if self.order == "<" else "big")

    def following(self) -> "Directory":
        return Directory(self._block, self._read(self.link))

    def child(self, tag: int) -> "Directory":
        return Directory(self._block, self.get(tag) or 0)

    def raw(self, tag: int) -> bytes:
        return bytes(self.entries[tag].body) if tag in self.entries else b""

    def integers(self, tag: int, most: int) -> tuple[int, ...]:
        entry = self.entries.get(tag)
        if entry is None or entry.code in ("II", "ii", "f", "d"):
            return ()
        return struct.unpack_from(f"{self.order}{min(entry.values, most)}{entry.code}", entry.body)

    def get(self, tag: int) -> int | None:
        return next(iter(self.integers(tag, 1)), None)

    def numbers(self, tag: int, most: int) -> tuple[float, ...]:
        entry = self.entries.get(tag)
        if entry is None:
            return ()
        body = entry.body[: most * struct.calcsize("=" + entry.code)]
        values = struct.iter_unpack(self.order + entry.code, body)
        return tuple(top / (rest[0] or float("nan")) if rest else top for top, *rest in values)

    def change(self, tag: int, value: int) -> None:
        """In place, if the tag holds one integer and has room for this one."""
        entry = self.entries.get(tag)
        if entry and entry.values == 1 and self.integers(tag, 1) and value < 256 ** len(entry.body):
            entry.body[:] = value.to_bytes(len(entry.body), "little" if self.order == "<" else "big")

    def swap(self, first: int, second: int) -> None:
        one, other = self.entries.get(first), self.entries.get(second)
        if one and other and one[:2] == other[:2]:
            one.body[:], other.body[:] = bytes(other.body), bytes(one.body)
