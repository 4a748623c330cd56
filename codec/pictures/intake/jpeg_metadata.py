"""What a JPEG holds beside its picture: application segments, comments, and whatever follows its end."""

import struct
from dataclasses import replace

from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import COMMENT, EXTENDED_XMP, Note
from isthmus.pictures import exif, xmp
from isthmus.pictures.directory import Directory
from isthmus.pictures.intake import colour, tags
from isthmus.pictures.intake.decoded import Decoded, attachment, label, trailing
from isthmus.pictures.notes import EXTENDED_XMP_HEADER, PHOTOSHOP_HEADER
from isthmus.system.notices import notify

_Kind = tuple[int, bytes]  # a segment's marker, and what its body starts with
_JFIF, _EXIF, _XMP = (0xE0, b"JFIF\0"), (0xE1, b"Exif\0"), (0xE1, b"http://ns.adobe.com/xap/1.0/\0")
_EXTENSION, _PHOTOSHOP = (0xE1, EXTENDED_XMP_HEADER), (0xED, PHOTOSHOP_HEADER)
_PROFILE, _GAIN_MAP, _COMMENT = (0xE2, b"ICC_PROFILE\0"), (0xE2, b"urn:iso:std:iso:ts:21496:-1"), (0xFE, b"")
# These only lay the file out: the index of its further pictures, and how its colours are coded.
_LAYOUT = ((0xE2, b"MPF\0"), (0xEE, b"Adobe"))
_KINDS = (_JFIF, _EXIF, _XMP, _EXTENSION, _PHOTOSHOP, _PROFILE, _GAIN_MAP, _COMMENT, *_LAYOUT)
_INCHES = {1: 1, 2: 1 / 2.54}  # in each of JFIF's units


def read(segments: list[tuple[int, memoryview]], trailer: bytes, decoded: Decoded) -> None:
    found: dict[_Kind, list[bytes]] = {kind: [] for kind in _KINDS}
    for marker, body in segments:
        kind = next((kind for kind in _KINDS if (marker, body[: len(kind[1])]) == kind), None)
        if kind:
            found[kind].append(bytes(body[len(kind[1]) :]))
        elif bytes(body).strip(b"\0"):
            decoded.dropped.append(
                f"its APP{marker & 15} segment" + (f" ({label(body)})" if label(body) else "")
            )
    if len(set(found[_XMP])) > 1:
        decoded.dropped.append("all but the last of its XMP packets")
    packet = found[_XMP][-1] if found[_XMP] else b""
    metadata = Metadata.from_info({"exif": b"".join(part[1:] for part in found[_EXIF]), "xmp": packet})
    notes = [
        *((COMMENT, text) for text in found[_COMMENT]),
        *tags.from_photoshop(b"".join(found[_PHOTOSHOP]), decoded.dropped),
        *_extension(found[_EXTENSION], packet, decoded.dropped),
    ]
    dpi = _density(found[_JFIF], decoded.dropped) or exif.density(Directory(metadata.exif))
    decoded.metadata = replace(metadata, icc_profile=_profile(found[_PROFILE]), dpi=dpi, notes=tuple(notes))

    has_pictures, has_video = b"\xff\xd8\xff" in trailer, b"ftyp" in trailer
    if has_video:
        decoded.losses.append(attachment("JPEG", "a video"))
    names_gain_map = found[_GAIN_MAP] or xmp.announces_gain_map(packet) or b"HDRGainMap" in trailer
    if has_pictures and names_gain_map and not decoded.gain_map:
        decoded.losses.append(attachment("JPEG", "an HDR gain map"))
    elif has_pictures and not has_video:
        decoded.losses.append(attachment("JPEG", "further pictures, such as a preview or a depth map"))
    elif not has_video:
        decoded.dropped += trailing(trailer)


def _density(headers: list[bytes], dropped: list[str]) -> tuple[float, ...] | None:
    unit, across, down = struct.unpack_from(">2xBHH", (headers or [b""])[0].ljust(7, b"\0"))
    if unit not in _INCHES and across != down:
        dropped.append("the shape of its pixels, which are not square")
    return (across / _INCHES[unit], down / _INCHES[unit]) if unit in _INCHES else None


def _profile(parts: list[bytes]) -> bytes:
    """Each part starts with its number, and the number of parts. Some files repeat them."""
    parts = sorted(set(parts))
    if parts and int.from_bytes(parts[0][1:2]) != len(parts):
        notify(colour.UNUSABLE_PROFILE)
        return b""
    return b"".join(part[2:] for part in parts)


def _extension(parts: list[bytes], packet: bytes, dropped: list[str]) -> list[Note]:
    """Each part starts with the id that `packet` gives, the whole length, and its own offset."""
    if not parts:
        return []
    name = xmp.extension_id(packet) or parts[0][:32]
    ours = sorted({part for part in parts if part.startswith(name)})
    whole = b"".join(part[40:] for part in ours)
    is_whole = bool(packet and ours) and len(whole) == int.from_bytes(ours[0][32:36])
    if not is_whole or len(ours) < len(set(parts)):
        dropped.append("extended XMP that is incomplete or belongs to no packet")
    return [(EXTENDED_XMP, whole)] if is_whole else []
