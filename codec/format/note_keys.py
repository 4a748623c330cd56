"""The names of `Metadata.notes` (docs/pictures.md), and where each stands in a Pillow image's `info`."""

from collections.abc import Iterable, Mapping
from typing import Any

Note = tuple[str, bytes]

COMMENT, IPTC, EXTENDED_XMP, TIME = "comment", "iptc", "extended-xmp", "time"
# Then a PNG keyword and, if the text has them, a tab, its language, a tab and its translated keyword.
TEXT = "text:"
IPTC_RESOURCE = 0x0404  # among Photoshop's

# Pillow reads a meaning into these, so text under them is not PNG text, and PNG text cannot go under them.
_RESERVED = frozenset(
    {"aspect", "background", "bbox", "blend", "chromaticity", "cicp", "comment", "compression", "disposal"}
    | {"default_image", "dpi", "duration", "exif", "gamma", "icc_profile", "interlace", "loop", "notes"}
    | {"photoshop", "resolution", "srgb", "timestamp", "transparency", "xmp"}
)


def ordered(notes: Iterable[Note]) -> tuple[Note, ...]:
    """By name. Notes of one name stay in their order."""
    return tuple(sorted(notes, key=lambda note: note[0]))


def from_info(info: Mapping[Any, Any]) -> tuple[Note, ...]:
    found: list[tuple[object, object]] = [(COMMENT, info.get("comment"))]
    if isinstance(resources := info.get("photoshop"), Mapping):
        found.append((IPTC, resources.get(IPTC_RESOURCE)))
    for key, value in info.items():
        if isinstance(key, str) and isinstance(value, str) and key not in _RESERVED:
            language, translated = getattr(value, "lang", None) or "", getattr(value, "tkey", None) or ""
            found.append((text_name(key, language, translated), value))
    if isinstance(others := info.get("notes"), tuple | list):
        found += [tuple(note) for note in others if isinstance(note, tuple | list) and len(note) == 2]
    return ordered(
        (name, value.encode(errors="replace") if isinstance(value, str) else value)
        for name, value in found
        if isinstance(name, str) and isinstance(value, str | bytes)
    )


def to_info(notes: Iterable[Note]) -> dict[str, Any]:
    """Those for which Pillow has no key, or whose key is taken, stay pairs, under "notes"."""
    info: dict[str, Any] = {}
    others, seen = [], set()
    for name, value in notes:
        keyword, is_first = name.removeprefix(TEXT), name not in seen
        seen.add(name)
        if is_first and name == COMMENT:
            info["comment"] = value
        elif is_first and name == IPTC:
            info["photoshop"] = {IPTC_RESOURCE: value}
        elif is_first and keyword != name and keyword not in _RESERVED and "\t" not in keyword:
            info[keyword] = value.decode(errors="replace")
        else:
            others.append((name, value))
    return info | {"notes": tuple(others)} if others else info


def text_name(keyword: str, language: str = "", translated: str = "") -> str:
    return f"{TEXT}{keyword}\t{language}\t{translated}" if language or translated else TEXT + keyword


def text_fields(name: str) -> tuple[str, str, str]:
    """The inverse of `text_name`."""
    keyword, language, translated, *_ = (*name.removeprefix(TEXT).split("\t", 2), "", "")
    return keyword, language, translated
