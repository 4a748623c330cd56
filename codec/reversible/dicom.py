"""Where a DICOM file keeps uncompressed samples. The JPEGs of a compressed one are found like any others."""

from collections.abc import Iterator

from isthmus.reversible.original import Original
from isthmus.reversible.rasters import Raster, flags_of, pages

PREAMBLE_BYTES = 128
MAGIC = b"DICM"

_META_GROUP, _PICTURE_GROUP, _DELIMITER_GROUP = 0x0002, 0x0028, 0xFFFE
_TRANSFER_SYNTAX, _PIXEL_DATA = (_META_GROUP, 0x0010), (0x7FE0, 0x0010)
_SEQUENCE_END = (_DELIMITER_GROUP, 0xE0DD)
# Elements of the picture's group.
_BANDS, _PLANAR, _ROWS, _COLUMNS, _BITS, _SIGNED = 0x0002, 0x0006, 0x0010, 0x0011, 0x0100, 0x0103

_IMPLICIT, _BIG_ENDIAN = b"1.2.840.10008.1.2", b"1.2.840.10008.1.2.2"
_LONG_TYPES = b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split()
_UNDEFINED = 0xFFFFFFFF


def rasters(original: Original) -> Iterator[Raster]:
    at, syntax = PREAMBLE_BYTES + len(MAGIC), b""
    described: list[dict[int, int]] = [{}]  # A sequence may hold a picture of its own, such as an icon.
    while at < original.size:
        is_meta = original.unpack("<H", at) == (_META_GROUP,)  # That group has one syntax in every file.
        order = ">" if syntax == _BIG_ENDIAN and not is_meta else "<"
        tag, length, at = _element(original, at, order, is_explicit=is_meta or syntax != _IMPLICIT)
        if length == _UNDEFINED:  # Its contents follow, as elements.
            if tag[0] != _DELIMITER_GROUP:
                described.append({})
            continue
        if tag == _SEQUENCE_END and len(described) > 1:
            described.pop()
        elif tag == _TRANSFER_SYNTAX:
            syntax = original.read(at, min(length, 64)).rstrip(b"\0 ")
        elif tag[0] == _PICTURE_GROUP and length == 2:
            (described[-1][tag[1]],) = original.unpack(order + "H", at)
        elif tag == _PIXEL_DATA:
            first = _first_frame(described[-1], at, order)
            yield from pages(first, length // max(first.size, 1), original.size)
        at += length


def _element(
    original: Original, at: int, order: str, *, is_explicit: bool
) -> tuple[tuple[int, int], int, int]:
    """Its tag, the length of its value, and where that starts."""
    group, number, kind = original.unpack(order + "HH2s", at)
    if not is_explicit or group == _DELIMITER_GROUP or not kind.isupper():
        form = "4xI"
    else:
        form = "8xI" if kind in _LONG_TYPES else "6xH"
    (length,) = original.unpack(order + form, at)
    return (group, number), length, at + (12 if form == "8xI" else 8)


def _first_frame(fields: dict[int, int], start: int, order: str) -> Raster:
    bands = fields.get(_BANDS) or 1
    is_planar = bands > 1 and fields.get(_PLANAR) == 1
    flags = flags_of(big_endian=order == ">", signed=fields.get(_SIGNED) == 1, planar=is_planar)
    return Raster(start, fields.get(_COLUMNS, 0), fields.get(_ROWS, 0), bands, fields.get(_BITS, 0), flags)
