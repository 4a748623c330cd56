"""The headers of a reply that carries a file."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from fastapi import Response

from isthmus.format.signatures import MEDIA_TYPE
from isthmus.server.admission.pool import Outcome

ANY_FILE = "application/octet-stream"
HEADERS = {
    "Isthmus-Width": "Width of the picture in the reply, in pixels. Absent for a file that is no picture.",
    "Isthmus-Height": "Its height.",
    "Isthmus-Input-Size": "Bytes in the file that was sent, or is stored.",
    "Isthmus-Output-Size": "Bytes in the reply.",
    "Isthmus-Model-Id": "The id of the model that was used. Absent for a coding that has none.",
    "Isthmus-Notices": "A JSON list of what was dropped or changed. Absent when nothing was.",
    "Server-Timing": "Milliseconds spent waiting (`queue`) and working (`codec`).",
    "Content-Disposition": "The name of the upload, with the new extension.",
}
_LONGEST_NOTICE = 200  # a proxy may refuse a reply with over 4 kB of headers


@dataclass(frozen=True, eq=False)
class Result:
    file: bytes
    media_type: str
    size: tuple[int, int] | None  # None for a file that is no picture
    input_size: int
    model_id: str = ""
    outcome: Outcome[Any] | None = None  # None if no worker was needed
    extension: str = ".isth"


def described(
    what: str, media_types: Iterable[str], named: bool = True
) -> dict[int | str, dict[str, object]]:
    """The OpenAPI response for a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    headers = {name: {"description": text, "schema": {"type": "string"}} for name, text in HEADERS.items()}
    if not named:
        del headers["Content-Disposition"]
    return {200: {"description": what, "content": content, "headers": headers}}


def file_reply(result: Result) -> Response:
    outcome = result.outcome
    headers = {
        "Isthmus-Input-Size": str(result.input_size),
        "Isthmus-Output-Size": str(len(result.file)),
        "X-Content-Type-Options": "nosniff",
    }
    if result.size:
        headers["Isthmus-Width"], headers["Isthmus-Height"] = map(str, result.size)
    if result.model_id:
        headers["Isthmus-Model-Id"] = result.model_id
    if outcome:
        queue, codec = 1000 * outcome.queue_seconds, 1000 * outcome.codec_seconds
        headers["Server-Timing"] = f"queue;dur={queue:.1f}, codec;dur={codec:.1f}"
    if outcome and outcome.notices:
        notices = [notice[:_LONGEST_NOTICE] for notice in outcome.notices]
        headers["Isthmus-Notices"] = json.dumps(notices)
    return Response(result.file, headers=headers, media_type=result.media_type)


def file_to_save(result: Result, upload_name: str, *, keeps_extension: bool = False) -> Response:
    """With `keeps_extension`, `a.pdf` gives `a.pdf.isth`, since nothing else would tell what it holds."""
    printable = "".join(character if character.isprintable() else " " for character in upload_name)
    stem = printable if keeps_extension else PurePosixPath(printable).stem
    stem = stem.strip(" .").encode()[:200].decode(errors="ignore") or "image"
    inner = PurePosixPath(stem).suffix.lower()
    is_whole_name = inner == result.extension or (inner and result.media_type == ANY_FILE)
    name = stem if is_whole_name and result.media_type != MEDIA_TYPE else stem + result.extension
    reply = file_reply(result)
    reply.headers["Content-Disposition"] = _content_disposition(name)
    return reply


def _content_disposition(name: str) -> str:
    """RFC 6266: a plain ASCII name for old clients, and the true one beside it when they differ."""
    plain = re.sub(r"[^\w ().+-]", "_", name, flags=re.ASCII)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{plain}"{exact}'
