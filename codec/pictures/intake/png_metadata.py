"""The chunks of a PNG that stand beside its picture: colour, density, EXIF and text."""

import struct
import zlib
from dataclasses import replace
from typing import Any

from isthmus.errors import LimitError
from isthmus.format import note_keys
from isthmus.format.limits import MAX_METADATA_BYTES
from isthmus.format.metadata import PNG_UNIT, Metadata
from isthmus.pictures.intake import colour, tags
from isthmus.pictures.intake.decoded import label
from isthmus.system.notices import notify

Chunk = tuple[bytes, bytes]  # its name and body

SINGLE_CHUNKS = (b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"pHYs", b"eXIf")
NOTE_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"tIME")

_MAX_TEXT_BYTES = 8 * MAX_METADATA_BYTES  # inflated in all; EXIF, XMP and a profile may be in hexadecimal
_MAX_EXPANSION = 1032  # DEFLATE's
_METRES_AN_INCH = 0.0254


def read(single: dict[bytes, bytes], notes: list[Chunk], dropped: list[str], strip: bool) -> Metadata:
    """From the bodies of SINGLE_CHUNKS, by name, and the names and bodies of NOTE_CHUNKS."""
    metadata = replace(_from_chunks(single, dropped), notes=_notes(notes, dropped, strip))
    return tags.promote_text(metadata, dropped)


def _from_chunks(found: dict[bytes, bytes], dropped: list[str]) -> Metadata:
    def numbers(name: bytes, form: str) -> tuple[int, ...]:
        body = found.get(name, b"")
        return struct.unpack(form, body) if len(body) == struct.calcsize(form) else ()

    info: dict[str, Any] = {"exif": found.get(b"eXIf")}
    if b"iCCP" in found:
        info["icc_profile"] = _inflate(found[b"iCCP"].partition(b"\0")[2][1:], MAX_METADATA_BYTES + 1)
        if not info["icc_profile"]:
            notify(colour.UNUSABLE_PROFILE)
        elif len(info["icc_profile"]) > MAX_METADATA_BYTES:
            raise LimitError(f"the PNG has {tags.over_the_limit('an ICC profile')}")
    if b"sRGB" not in found:  # Beside it, these two are only for old viewers.
        info["gamma"] = next((value / PNG_UNIT for value in numbers(b"gAMA", ">I")), None)
        info["chromaticity"] = [value / PNG_UNIT for value in numbers(b"cHRM", ">8I")]
    if (codes := numbers(b"cICP", "4B")) and codes[2] == 0:  # No other matrix is allowed.
        info["cicp"] = (*codes[:3], min(codes[3], 1))
    elif b"cICP" in found:
        notify("the PNG's cICP chunk is invalid, and was ignored")
    across, down, is_metric = numbers(b"pHYs", ">IIB") or (0, 0, 0)
    if is_metric:
        info["dpi"] = across * _METRES_AN_INCH, down * _METRES_AN_INCH
    elif across != down:
        dropped.append("the shape of its pixels, which are not square")
    return Metadata.from_info(info)


def _notes(chunks: list[Chunk], dropped: list[str], strip: bool) -> tuple[note_keys.Note, ...]:
    notes, room = [], _MAX_TEXT_BYTES
    for name, body in chunks:
        if name == b"tIME":
            notes.append((note_keys.TIME, body))
            continue
        head, _, text = body.partition(b"\0")
        keyword, language, translated, packed = head.decode("latin-1"), b"", b"", name == b"zTXt"
        is_block = keyword == tags.XMP_KEYWORD or keyword in tags.RAW_PROFILES
        if strip and not is_block:  # Those may hold the orientation or the profile.
            dropped.append("text")
            continue
        if name == b"iTXt":
            packed = text[:1] == b"\1"
            language, translated, text, *_ = *text[2:].split(b"\0", 2), b"", b""
        elif packed:
            text = text[1:]
        most = max(1, min(room, 3 * MAX_METADATA_BYTES))
        value = _inflate(text, most) if packed else text
        room -= min(most, _MAX_EXPANSION * len(text)) if value is None else len(value)
        if value is None or not keyword:
            dropped.append(f"a damaged {label(name)} chunk")
        elif packed and len(value) == most and not (is_block and most > MAX_METADATA_BYTES):
            dropped.append(tags.over_the_limit("text"))
        else:
            is_utf8 = name == b"iTXt" or keyword == tags.XMP_KEYWORD
            fields = (field.decode(errors="replace") for field in (language, translated))
            value = value if is_utf8 else value.decode("latin-1").encode()
            notes.append((note_keys.text_name(keyword, *fields), value))
    return tuple(notes)


def _inflate(stream: bytes, most: int) -> bytes | None:
    """The first `most` bytes, or None if the stream is damaged."""
    decompressor = zlib.decompressobj()
    try:
        data = decompressor.decompress(stream, most)
    except zlib.error:
        return None
    return data if decompressor.eof or len(data) == most else None
