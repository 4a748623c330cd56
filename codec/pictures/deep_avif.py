"""Writing AVIF of 10 bits, which Pillow cannot do.

imagecodecs codes the samples but takes no profile, EXIF or XMP, so its items are put in a container of ours.
"""

import struct
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, eight_bits, notes, output
from isthmus.pictures.intake.heif_items import Container, Item

MAXIMUM = 1023

_SRGB = (1, cicp.SRGB)  # primaries and transfer function
_BT_709_MATRIX, _BT_2020_MATRIX, _BT_2020_PRIMARIES = 1, 9, 9
_VERSION_0 = bytes(4)
_MAIN = 1  # the picture's item number


class _Entry(NamedTuple):
    kind: bytes
    data: bytes
    properties: list[bytes]  # whole boxes
    reference: bytes = b""  # how it relates to the picture
    content_type: bytes = b""


def is_available() -> bool:
    return find_spec("imagecodecs") is not None


def write(samples: np.ndarray, maximum: int, metadata: Metadata, quality: int | None, threads: int) -> bytes:
    """The file for unsigned samples [height, width, 1 to 4] whose white is `maximum`."""
    import imagecodecs

    output.check_size((samples.shape[1], samples.shape[0]), "avif")
    notes.report_left_out(metadata.notes, "AVIF")
    samples, metadata = eight_bits.to_fewer_bits(samples, maximum, metadata, MAXIMUM)
    metadata = output.what_fits(_with_profile(metadata, grey=samples.shape[2] < 3), "avif")
    primaries, transfer, *_ = metadata.cicp or ((cicp.UNSPECIFIED,) * 2 if metadata.icc_profile else _SRGB)
    options = output.writer_options("avif", quality)
    coded = imagecodecs.avif_encode(
        samples,
        # It takes 0 for its default, and 100 for a lossless form that names no colour space.
        min(max(options["quality"], 1), 99),
        speed=options["speed"],
        bitspersample=MAXIMUM.bit_length(),
        pixelformat="yuv" + options["subsampling"].replace(":", ""),
        primaries=primaries,
        transfer=transfer,
        matrix=_BT_2020_MATRIX if primaries == _BT_2020_PRIMARIES else _BT_709_MATRIX,
        numthreads=max(2, threads),  # libaom's bytes differ on one thread alone
    )
    container = Container(bytes(coded), "AVIF")
    return _joined(_box(b"ftyp", container.top[b"ftyp"]), _entries(container, metadata))


def _with_profile(metadata: Metadata, *, grey: bool) -> Metadata:
    """Readers take a profile before code points, and know no other way to name a colour space."""
    if metadata.cicp:
        return replace(metadata, icc_profile=b"")
    return replace(metadata, icc_profile=output.declared_profile(metadata, grey=grey))


def _entries(container: Container, metadata: Metadata) -> list[_Entry]:
    assert container.primary
    profile = [_box(b"colr", b"prof", metadata.icc_profile)] if metadata.icc_profile else []
    entries = [_Entry(b"av01", b"".join(container.primary.extents), _boxes(container.primary) + profile)]
    alphas = (item for item in container.items if b"auxl" in item.references)
    entries += [_Entry(b"av01", b"".join(item.extents), _boxes(item), b"auxl") for item in alphas]
    if metadata.exif:
        entries.append(_Entry(b"Exif", bytes(4) + metadata.exif, [], b"cdsc"))  # after its header's offset
    if metadata.xmp:
        entries.append(_Entry(b"mime", metadata.xmp, [], b"cdsc", b"application/rdf+xml\0"))
    return entries


def _boxes(item: Item) -> list[bytes]:
    return [
        _box(b"colr", name, body) if name == b"nclx" else _box(name, body)
        for name, body in item.properties.items()
    ]


def _box(name: bytes, *parts: bytes | memoryview) -> bytes:
    return b"".join([struct.pack(">I4s", 8 + sum(map(len, parts)), name), *parts])


def _joined(start: bytes, entries: list[_Entry]) -> bytes:
    """The table of items is as long wherever they lie."""
    first_offset = len(start) + len(_table(entries, 0)) + len(_box(b"mdat"))
    return start + _table(entries, first_offset) + _box(b"mdat", *(entry.data for entry in entries))


def _table(entries: list[_Entry], offset: int) -> bytes:
    locations, kinds, references, associations = [], [], [], []
    properties: list[bytes] = []
    for number, entry in enumerate(entries, _MAIN):
        locations.append(struct.pack(">HHHII", number, 0, 1, offset, len(entry.data)))
        offset += len(entry.data)
        kinds.append(_box(b"infe", struct.pack(">B3xH2x4sx", 2, number, entry.kind), entry.content_type))
        if entry.reference:
            references.append(_box(entry.reference, struct.pack(">HHH", number, 1, _MAIN)))
        if entry.properties:
            # The top bit marks a property as essential.
            indices = [
                index | (box[4:8] == b"av1C") << 7
                for index, box in enumerate(entry.properties, len(properties) + 1)
            ]
            associations.append(struct.pack(">HB", number, len(indices)) + bytes(indices))
            properties += entry.properties
    count = struct.pack(">H", len(entries))
    association_table = _box(b"ipma", _VERSION_0, struct.pack(">I", len(associations)), *associations)
    return _box(
        b"meta",
        _VERSION_0,
        _box(b"hdlr", struct.pack(">8x4s13x", b"pict")),
        _box(b"pitm", _VERSION_0, struct.pack(">H", _MAIN)),
        _box(b"iloc", _VERSION_0, b"\x44\0", count, *locations),  # with offsets and lengths of 4 bytes
        _box(b"iinf", _VERSION_0, count, *kinds),
        _box(b"iref", _VERSION_0, *references) if references else b"",
        _box(b"iprp", _box(b"ipco", *properties), association_table),
    )
