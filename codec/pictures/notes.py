"""Putting `Metadata.notes` back into PNG, JPEG and TIFF. What a format cannot hold gets a notice."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from PIL.ExifTags import Base

from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import COMMENT, EXTENDED_XMP, IPTC, IPTC_RESOURCE, TEXT, TIME, Note, text_fields
from isthmus.pictures import xmp
from isthmus.system.notices import notify

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

# PNG has no place for these two. The first keyword is ImageMagick's and ExifTool's; the second is ours.
IPTC_KEYWORD, EXTENDED_XMP_KEYWORD = "Raw profile type iptc", "XML:com.adobe.xmp.extended"
PHOTOSHOP_HEADER, EXTENDED_XMP_HEADER = b"Photoshop 3.0\0", b"http://ns.adobe.com/xmp/extension/\0"

_TITLES = {COMMENT: "comment", IPTC: "IPTC", EXTENDED_XMP: "extended XMP", TIME: "modification time"}
_APP1, _APP13, _COM = 0xE1, 0xED, 0xFE
_SEGMENT_BYTES = 65400  # leaves room for any of the headers
_COMPRESS_FROM_BYTES = 1024
_TIFF_UNDEFINED = 7
_TIFF_TEXT_TAGS = {
    "Title": Base.DocumentName,
    "Author": Base.Artist,
    "Copyright": Base.Copyright,
    "Software": Base.Software,
}


def png_chunks(notes: Iterable[Note]) -> list[tuple[bytes, bytes]]:
    """Each chunk's name and body."""
    chunks, left_out = [], []
    for name, value in notes:
        if name == TIME and len(value) == 7:
            chunks.append((b"tIME", value))
        elif name == IPTC:
            block = _photoshop_resource(value)
            text = f"\niptc\n{len(block):8}\n{block.hex(chr(10), -36)}\n"
            chunks.append(_text_chunk(TEXT + IPTC_KEYWORD, text.encode()))
        elif (key := _png_name(name)) and b"\0" not in value.rstrip(b"\0"):
            chunks.append(_text_chunk(key, value.rstrip(b"\0")))
        else:
            left_out.append((name, value))
    report_left_out(left_out, "PNG")
    return chunks


def into_jpeg(file: bytes, metadata: Metadata) -> bytes:
    """`file`, as Pillow wrote it, with the notes after its last application segment. Text is a comment."""
    segments: list[tuple[int, bytes]] = []
    left_out = []
    for name, value in metadata.notes:
        if name == IPTC:
            segments += [(_APP13, PHOTOSHOP_HEADER + part) for _, part in _parts(_photoshop_resource(value))]
        elif name == EXTENDED_XMP and metadata.xmp:
            digest = hashlib.md5(value, usedforsecurity=False).hexdigest().upper().encode()
            header = EXTENDED_XMP_HEADER + (xmp.extension_id(metadata.xmp) or digest) + len(value).to_bytes(4)
            segments += [(_APP1, header + start.to_bytes(4) + part) for start, part in _parts(value)]
        elif name == COMMENT or name.startswith(TEXT):
            text = _as_comment(name, value)
            segments += [(_COM, text)] if len(text) <= 65533 else [(_COM, part) for _, part in _parts(text)]
        else:
            left_out.append((name, value))
    report_left_out(left_out, "JPEG")
    if not segments:
        return file
    end = 2
    while file[end + 1] >> 4 == 0xE:
        end += 2 + int.from_bytes(file[end + 2 : end + 4])
    added = (struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in segments)
    return b"".join([file[:end], *added, memoryview(file)[end:]])


def tiff_directory(tags: dict[int, Any], notes: Iterable[Note]) -> "ImageFileDirectory_v2":
    """`tags` and the notes, for Pillow's `tiffinfo`. Text with no tag of its own joins the description."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags, lines, left_out = dict(tags), [], []
    for name, value in notes:
        tag = Base.IPTCNAA if name == IPTC else _TIFF_TEXT_TAGS.get(name.removeprefix(TEXT))
        if tag and tag not in tags:
            tags[tag] = value
        elif (name == COMMENT or name.startswith(TEXT)) and b"\0" not in value.rstrip(b"\0"):
            lines.append(_as_comment(name, value.rstrip(b"\0")))
        else:
            left_out.append((name, value))
    if lines:
        first = tags.get(Base.ImageDescription, b"")
        first = first if isinstance(first, bytes) else str(first).encode("latin-1", "replace")
        tags[Base.ImageDescription] = b"\n".join(filter(None, [first.rstrip(b"\0 "), *lines]))
    report_left_out(left_out, "TIFF")
    directory = ImageFileDirectory_v2()
    directory.tagtype[Base.IPTCNAA] = _TIFF_UNDEFINED
    directory.update(tags)
    return directory


def report_left_out(notes: Iterable[Note], format_title: str) -> None:
    if titles := dict.fromkeys(title(name) for name, _ in notes):
        notify(f"{format_title} cannot hold the picture's {' or '.join(titles)}, so that was left out")


def title(name: str) -> str:
    return _TITLES.get(name, "text")


def _png_name(name: str) -> str | None:
    name = {COMMENT: TEXT + "Comment", EXTENDED_XMP: TEXT + EXTENDED_XMP_KEYWORD}.get(name, name)
    keyword = text_fields(name)[0]
    is_keyword = 0 < len(keyword) < 80 and max(keyword) <= "\xff"
    return name if name.startswith(TEXT) and is_keyword and "\0" not in name else None


def _text_chunk(name: str, value: bytes) -> tuple[bytes, bytes]:
    keyword, language, translated = text_fields(name)
    head, packed = keyword.encode("latin-1") + b"\0", len(value) >= _COMPRESS_FROM_BYTES
    body = zlib.compress(value) if packed else value
    # The older chunks are Latin-1, which is also the best guess for a comment that is not UTF-8.
    is_utf8 = value.decode(errors="ignore").encode() == value
    if language or translated or (is_utf8 and not value.isascii()):
        fields = f"{language}\0{translated}\0".encode(errors="replace")
        return b"iTXt", head + bytes([packed, 0]) + fields + body
    return (b"zTXt", head + b"\0" + body) if packed else (b"tEXt", head + body)


def _as_comment(name: str, value: bytes) -> bytes:
    keyword = text_fields(name)[0]
    return value if keyword.lower() == COMMENT else keyword.encode(errors="replace") + b": " + value


def _photoshop_resource(iptc: bytes) -> bytes:
    return struct.pack(">4sH2xI", b"8BIM", IPTC_RESOURCE, len(iptc)) + iptc + bytes(len(iptc) % 2)


def _parts(block: bytes) -> Iterator[tuple[int, bytes]]:
    return ((start, block[start : start + _SEGMENT_BYTES]) for start in range(0, len(block), _SEGMENT_BYTES))
