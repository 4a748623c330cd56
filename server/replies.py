"""The headers of a reply that carries a file."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from fastapi import Response

from isthmus.server.pool import Outcome

HEADERS = {
    "Isthmus-Width": "Width of the picture in the reply, in pixels.",
    "Isthmus-Height": "Its height.",
    "Isthmus-Input-Size": "Bytes in the file that was sent, or is stored.",
    "Isthmus-Output-Size": "Bytes in the reply.",
    "Isthmus-Model-Id": "The id of the model that was used. Absent for a coding that has none.",
    "Isthmus-Notices": "A JSON list of what was dropped or changed. Absent when nothing was.",
    "Server-Timing": "Milliseconds spent waiting (`queue`) and working (`codec`).",
    "Content-Disposition": "The name of the upload, with the new extension.",
}
_LONGEST_NOTICE = 200  # a proxy may refuse a reply with over 4 kB of headers


def described(
    what: str, media_types: Iterable[str], named: bool = True
) -> dict[int | str, dict[str, object]]:
    """The OpenAPI response for a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    headers = {name: {"description": text, "schema": {"type": "string"}} for name, text in HEADERS.items()}
    if not named:
        del headers["Content-Disposition"]
    return {200: {"description": what, "content": content, "headers": headers}}


def file_reply(
    file: bytes,
    media_type: str,
    size: tuple[int, int],
    input_size: int,
    model_id: str,
    outcome: Outcome[Any] | None = None,
) -> Response:
    headers = {
        "Isthmus-Width": str(size[0]),
        "Isthmus-Height": str(size[1]),
        "Isthmus-Input-Size": str(input_size),
        "Isthmus-Output-Size": str(len(file)),
        "X-Content-Type-Options": "nosniff",
    }
    if model_id:
        headers["Isthmus-Model-Id"] = model_id
    if outcome:
        queue, codec = 1000 * outcome.queue_seconds, 1000 * outcome.codec_seconds
        headers["Server-Timing"] = f"queue;dur={queue:.1f}, codec;dur={codec:.1f}"
    if outcome and outcome.notices:
        notices = [notice[:_LONGEST_NOTICE] for notice in outcome.notices]
        headers["Isthmus-Notices"] = json.dumps(notices)
    return Response(file, headers=headers, media_type=media_type)


def content_disposition(name: str, extension: str) -> str:
    """RFC 6266: a plain ASCII name for old clients, and the true one beside it when they differ."""
    printable = "".join(character if character.isprintable() else " " for character in name)
    stem = PurePosixPath(printable).stem.strip(" .").encode()[:200].decode(errors="ignore")
    name = (stem or "image") + extension
    plain = re.sub(r"[^\w ().+-]", "_", name, flags=re.ASCII)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{plain}"{exact}'
