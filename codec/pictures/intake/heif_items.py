"""The items and tracks of a HEIF container (ISO/IEC 23008-12), which AVIF and HEIC share."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field

from isthmus.pictures.intake.bits import Bits
from isthmus.pictures.intake.boxes import boxes
from isthmus.pictures.intake.limits import MAX_PIECES, Tally

_EMPTY = memoryview(b"")
_SAMPLE_ENTRY_BYTES = 78  # before a visual sample entry's own boxes


@dataclass(eq=False)
class Item:
    """An item, or the first frame of a track."""

    kind: bytes = b""
    size: tuple[int, int] = (0, 0)  # as declared
    extents: list[memoryview] = field(default_factory=list)
    properties: dict[bytes, memoryview] = field(default_factory=dict)  # `colr` boxes go by their own type
    references: dict[bytes, list["Item"]] = field(default_factory=dict)
    frames: int = 1

    def add(self, name: bytes, body: memoryview) -> None:
        if name == b"ispe":
            self.size = struct.unpack_from(">4xII", body)
        self.properties.setdefault(*((bytes(body[:4]), body[4:]) if name == b"colr" else (name, body)))


class Container:
    """Raises EOFError if an item lies beyond the end of the file."""

    def __init__(self, data: bytes, format: str) -> None:
        self._view = memoryview(data)
        self._boxes = Tally(format, "boxes")
        self._entries = Tally(format, "entries in its tables", MAX_PIECES)
        self._items: defaultdict[int, Item] = defaultdict(Item)
        self._new_items, self._extents = Tally(format, "items"), Tally(format, "pieces of items")
        self.top = self._children(self._view)
        meta = self._children(self.top.get(b"meta", _EMPTY)[4:])
        self._read_kinds(meta.get(b"iinf", _EMPTY))
        self._read_locations(meta.get(b"iloc", _EMPTY), meta.get(b"idat", _EMPTY))
        self._read_properties(meta.get(b"iprp", _EMPTY))
        self._read_references(meta.get(b"iref", _EMPTY))
        self.primary = self._items.get(int.from_bytes(meta[b"pitm"][4:8])) if b"pitm" in meta else None
        self.items = list(self._items.values())
        tracks = (body for name, body in boxes(self.top.get(b"moov", _EMPTY), self._boxes) if name == b"trak")
        self.tracks = [track for track in map(self._track, tracks) if track]

    def _children(self, view: memoryview) -> dict[bytes, memoryview]:
        return dict(reversed(list(boxes(view, self._boxes))))  # The first of a name counts.

    def _item(self, number: int) -> Item:
        self._entries.add()
        self._new_items.add(number not in self._items)
        return self._items[number]

    def _read_kinds(self, table: memoryview) -> None:
        entries = boxes(table[8 if table and table[0] else 6 :], self._boxes)
        for entry in (body for name, body in entries if name == b"infe"):
            number, kind = struct.unpack_from(">4xI2x4s" if entry[0] > 2 else ">4xH2x4s", entry)
            self._item(number).kind = kind

    def _read_locations(self, table: memoryview, inline: memoryview) -> None:
        if not table:
            return
        bits, version = Bits(table[4:]), table[0]
        offset_bits, length_bits, base_bits, index_bits = (8 * bits.take(4) for _ in range(4))
        number_bits = 32 if version > 1 else 16
        for _ in range(bits.take(number_bits)):
            item = self._item(bits.take(number_bits))
            source = inline if version and bits.take(16) & 15 == 1 else self._view
            _, base, count = bits.take(16), bits.take(base_bits), bits.take(16)
            self._extents.add(max(count, 1))
            for _ in range(count):
                bits.take(index_bits if version else 0)
                start, length = base + bits.take(offset_bits), bits.take(length_bits)
                item.extents.append(_part(source, start, length or len(source) - start))

    def _read_properties(self, container: memoryview) -> None:
        children = list(boxes(container, self._boxes))
        listed = list(boxes(next((body for name, body in children if name == b"ipco"), _EMPTY), self._boxes))
        for table in (body for name, body in children if name == b"ipma"):
            count, offset = int.from_bytes(table[4:8]), 8
            head, code, mask = ">IB" if table[0] else ">HB", *(("H", 0x7FFF) if table[3] & 1 else ("B", 0x7F))
            for _ in range(count):
                number, associations = struct.unpack_from(head, table, offset)
                item, form = self._item(number), f">{struct.calcsize(head)}x{associations}{code}"
                self._entries.add(associations)
                for index in struct.unpack_from(form, table, offset):
                    if 0 < index & mask <= len(listed):
                        item.add(*listed[(index & mask) - 1])
                offset += struct.calcsize(form)

    def _read_references(self, table: memoryview) -> None:
        code = "I" if table and table[0] else "H"
        for kind, body in boxes(table[4:], self._boxes):
            source, count = struct.unpack_from(f">{code}H", body)
            targets = struct.unpack_from(f">{code}H{count}{code}", body)[2:]
            self._item(source).references.setdefault(kind, []).extend(map(self._item, targets))

    def _track(self, body: memoryview) -> Item | None:
        tables = parts = self._children(body)
        for name in (b"mdia", b"minf", b"stbl"):
            tables = self._children(tables.get(name, _EMPTY))
        kind, entry = next(boxes(tables.get(b"stsd", _EMPTY)[8:], self._boxes), (b"", _EMPTY))
        if kind not in (b"av01", b"hvc1"):
            return None
        width, height = struct.unpack(">H2xH2x", parts[b"tkhd"][-8:])
        common_size, frames, first_size = struct.unpack_from(">4xIII", bytes(tables[b"stsz"][:16]) + bytes(4))
        start = int.from_bytes(tables[b"stco"][8:12] if b"stco" in tables else tables[b"co64"][8:16])
        track = Item(kind, extents=[_part(self._view, start, common_size or first_size)], frames=frames)
        for name, box in boxes(entry[_SAMPLE_ENTRY_BYTES:], self._boxes):
            track.add(name, box)
        track.size = width, height
        if b"auxl" in self._children(parts.get(b"tref", _EMPTY)):
            track.references[b"auxl"] = []
        return track


def _part(source: memoryview, start: int, length: int) -> memoryview:
    if not 0 <= start <= start + length <= len(source):
        raise EOFError
    return source[start : start + length]
