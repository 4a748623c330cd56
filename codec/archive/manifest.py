"""The lists of a store's entries, as docs/archiving.md describes them.

Each line is a JSON object that ends in its own checksum, so that damage costs only the lines that it touches.
"""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from isthmus.archive.entries import KINDS, TOP, Entry
from isthmus.errors import UnsupportedFormatError

_VERSION = 1
_ENDING = b',"crc32":"%08x"}'
_ENDING_BYTES = len(_ENDING % 0)
_FIELDS = [field.name for field in fields(Entry)]
_ALWAYS_WRITTEN = ("mode", "mtime_ns")


def manifest_lines(entries: Mapping[str, Entry]) -> Iterator[bytes]:
    yield _line({"isthmus_store": _VERSION, "entries": len(entries)})
    for path in sorted(entries):
        yield entry_line(entries[path])


def entry_line(entry: Entry) -> bytes:
    values = {name: getattr(entry, name) for name in _FIELDS}
    return _line({name: value for name, value in values.items() if value or name in _ALWAYS_WRITTEN})


def removal_line(path: str) -> bytes:
    """For the journal."""
    return _line({"removed": path})


def checksum_lines(entries: Mapping[str, Entry]) -> Iterator[bytes]:
    """The originals' digests, as `sha256sum` writes and reads them."""
    for path in sorted(entries):
        if entries[path].kind == "file":
            name = path.encode("utf-8", "surrogateescape") if path != "-" else b"./-"
            escaped = name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
            mark = b"" if escaped == name else b"\\"
            yield b"%s%s  %s\n" % (mark, entries[path].sha256.encode(), escaped)


def read_manifest(path: Path) -> tuple[dict[str, Entry], str | None]:
    """The entries that can be read, and what is wrong with the file, if anything."""
    if not os.path.lexists(path):
        return {}, "it is missing"
    entries, expected, bad_lines = {}, None, []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            values = _values(line)
            if "isthmus_store" in values:
                if values["isthmus_store"] != _VERSION:
                    raise UnsupportedFormatError(f"{path} was written by a newer version of Isthmus")
                expected = values.get("entries")
            elif entry := _entry(values):
                entries[entry.path] = entry
            else:
                bad_lines.append(number)
    if bad_lines:
        return entries, f"it is damaged, first at line {bad_lines[0]:,}"
    return entries, None if expected == len(entries) else "it is damaged: lines are missing"


def replay_journal(path: Path, entries: dict[str, Entry]) -> None:
    """A line that cannot be read was being written as a run died, and the next run does its work again."""
    with path.open("rb") as file:
        for values in map(_values, file):
            if "removed" in values:
                entries.pop(values["removed"], None)
            elif entry := _entry(values):
                entries[entry.path] = entry


def _line(values: dict[str, Any]) -> bytes:
    start = json.dumps(values, separators=(",", ":")).encode().removesuffix(b"}")
    return start + _ENDING % zlib.crc32(start) + b"\n"


def _values(line: bytes) -> dict[str, Any]:
    """Empty for a damaged line."""
    line = line.rstrip()
    start = line[:-_ENDING_BYTES]
    try:
        return json.loads(start + b"}") if line.endswith(_ENDING % zlib.crc32(start)) else {}
    except ValueError:
        return {}


def _entry(values: dict[str, Any]) -> Entry | None:
    """None unless it stays inside the folder and the store, whoever wrote it."""
    try:
        entry = Entry(**values)
    except TypeError:
        return None
    if entry.path == TOP:
        return entry if entry.kind == "folder" else None
    is_placed = entry.kind != "file" or _is_inside(entry.place)
    return entry if entry.kind in KINDS and _is_inside(entry.path) and is_placed else None


def _is_inside(path: object) -> bool:
    return isinstance(path, str) and "\0" not in path and not {"", ".", ".."} & set(path.split("/"))
