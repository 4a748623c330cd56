"""EXIF, XMP, notes and pixel density: finding them, and keeping them true of the picture that is kept."""

import struct
from contextlib import suppress
from dataclasses import replace

from isthmus.format import note_keys
from isthmus.format.limits import MAX_METADATA_BYTES, check_metadata_size
from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import EXTENDED_XMP, IPTC, IPTC_RESOURCE, TEXT, Note
from isthmus.pictures import exif, notes, xmp
from isthmus.pictures.intake import colour
from isthmus.pictures.intake.decoded import Decoded, Request
from isthmus.pictures.intake.limits import MAX_PARTS
from isthmus.pictures.origin import STRIPPED
from isthmus.system.notices import notify

# Photoshop's density, thumbnails and digest of the IPTC say nothing that the rest of the file does not.
_DERIVED_RESOURCES = (0x03ED, 0x0409, 0x040C, 0x0425)
_NOTE_OVERHEAD = 16  # bytes allowed for storing each note's lengths
_NAMES_SHOWN = 6

XMP_KEYWORD = "XML:com.adobe.xmp"
# ImageMagick and GIMP store these as PNG text: three lines of heading, then hexadecimal.
_RAW_KINDS = {"exif": "exif", "APP1": "exif", "xmp": "xmp", "icc": "icc_profile", "icm": "icc_profile"}
RAW_PROFILES = {
    f"Raw profile type {kind}": key for kind, key in (_RAW_KINDS | {"iptc": IPTC, "8bim": IPTC}).items()
}


def settle(decoded: Decoded, format: str, request: Request) -> int:
    """Makes the metadata what it should be once the picture is upright. Returns the orientation to undo."""
    colour.declare(decoded)
    metadata = decoded.metadata
    stated = exif.orientation(metadata.exif)
    orientation = decoded.orientation or stated or xmp.orientation(metadata.xmp) or 1
    sideways = 5 <= orientation <= 8
    dpi = Metadata.from_info({"dpi": metadata.dpi}).dpi
    if dpi and is_default_density(dpi) and not request.exact:
        dpi = None
    elif metadata.dpi and min(metadata.dpi) > 0 and not dpi:
        decoded.dropped.append("its pixel density, which is out of range")
    metadata = replace(metadata, dpi=dpi[::-1] if dpi and sideways else dpi)
    to_undo = 1 if decoded.turned else orientation
    if request.strip:
        decoded.metadata = metadata.stripped()
        if decoded.dropped or decoded.metadata.to_fields() != metadata.to_fields():
            decoded.facts[STRIPPED] = ""
        return to_undo

    block = metadata.exif
    for name, size in (("EXIF", len(block)), ("XMP", len(metadata.xmp))):
        check_metadata_size(name, size, "; strip it to compress the picture")
    if block and (2 <= orientation <= 8 or 2 <= (stated or 1) <= 8):
        height, width, _ = decoded.samples.shape
        upright = (height, width) if 5 <= to_undo <= 8 else (width, height)
        block = exif.mark_upright(block, *upright, sideways=sideways)
    packet = xmp.without_attachments(metadata.xmp)
    if metadata.xmp and not packet:
        decoded.dropped.append("XMP that is malformed and announces a gain map or video")
    elif packet != metadata.xmp and not decoded.gain_map and not any(loss.notice for loss in decoded.losses):
        notify("the XMP announced a gain map, depth map or video that is not kept, and now does not")
    kept = _that_fit([note for note in metadata.notes if packet or note[0] != EXTENDED_XMP], decoded.dropped)
    decoded.metadata = replace(
        metadata, exif=block, xmp=xmp.mark_upright(packet, sideways=sideways), notes=kept
    )
    if names := list(dict.fromkeys(decoded.dropped)):
        more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        notify(f"this was dropped from the {format or 'picture'}: {', '.join(names[:_NAMES_SHOWN])}{more}")
    return to_undo


def is_default_density(density: tuple[float, ...]) -> bool:
    """Whether it is what programs write when they know nothing of the picture's physical size."""
    return any(all(abs(value - default) <= 0.5 for value in density) for default in (1, 72, 96))


def promote_text(metadata: Metadata, dropped: list[str]) -> Metadata:
    """Moves what only travels as PNG text to its own place, unless that is taken."""
    found: dict[str, bytes] = {}
    kept: list[Note] = []
    for name, value in metadata.notes:
        keyword = note_keys.text_fields(name)[0] if name.startswith(TEXT) else ""
        kind = RAW_PROFILES.get(keyword)
        block = _raw_profile(value) if kind else None
        if keyword == XMP_KEYWORD:
            found.setdefault("xmp", value)
        elif keyword == notes.EXTENDED_XMP_KEYWORD:
            kept.append((EXTENDED_XMP, value))
        elif block is None or not kind or (keyword.endswith("APP1") and not block.startswith(b"Exif")):
            kept.append((name, value))
        elif kind == IPTC:
            new = from_photoshop(block, dropped) if block.startswith(b"8BIM") else [(IPTC, block)]
            kept += [note for note in new if note not in kept]
        else:
            found.setdefault(kind, block)
    promoted = vars(Metadata.from_info(found))
    empty = {field: promoted[field] for field in found if not getattr(metadata, field)}
    return replace(metadata, notes=tuple(kept), **empty)


def from_photoshop(resources: bytes, dropped: list[str]) -> list[Note]:
    """The IPTC among Photoshop's image resources."""
    found, offset = [], 0
    for _ in range(MAX_PARTS):
        if resources[offset : offset + 4] != b"8BIM" or offset + 12 > len(resources):
            break
        kind, name_length = struct.unpack_from(">HB", resources, offset + 4)
        start = offset + 10 + (name_length + 2 & ~1)
        size = int.from_bytes(resources[start - 4 : start])
        if kind == IPTC_RESOURCE:
            found.append((IPTC, resources[start : start + size]))
        elif kind not in _DERIVED_RESOURCES:
            dropped.append("Photoshop's paths or settings")
        offset = start + size + size % 2
    if resources[offset:].strip(b"\0"):
        dropped.append("Photoshop's paths or settings")
    return found


def _raw_profile(text: bytes) -> bytes | None:
    with suppress(ValueError):
        return bytes.fromhex(text.split(b"\n", 3)[-1].decode())
    return None


def _that_fit(found: list[Note], dropped: list[str]) -> tuple[Note, ...]:
    """All the notes share one block. The largest give way."""
    sizes = [len(name.encode(errors="replace")) + len(value) + _NOTE_OVERHEAD for name, value in found]
    excess, left_out = sum(sizes) - MAX_METADATA_BYTES, set()
    for index in sorted(range(len(found)), key=sizes.__getitem__, reverse=True):
        if excess <= 0:
            break
        excess -= sizes[index]
        left_out.add(index)
        dropped.append(over_the_limit(notes.title(found[index][0])))
    return note_keys.ordered(note for index, note in enumerate(found) if index not in left_out)


def over_the_limit(what: str) -> str:
    return f"{what} over the metadata limit of {MAX_METADATA_BYTES:,} bytes"
