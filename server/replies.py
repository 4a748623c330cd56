"""The headers of a reply that carries a file, and the choice of its format."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import HTTPException, Response

from isthmus.pictures.output import FORMATS
from isthmus.server.pool import Outcome
from isthmus.server.upload import Upload

HEADERS = {
    "Isthmus-Width": "Width of the picture in the reply, in pixels.",
    "Isthmus-Height": "Its height.",
    "Isthmus-Input-Size": "Bytes in the file that was sent.",
    "Isthmus-Output-Size": "Bytes in the reply.",
    "Isthmus-Model-Id": "The id of the model that was used.",
    "Isthmus-Notices": "A JSON list of what was dropped or changed. Absent when nothing was.",
    "Server-Timing": "Milliseconds spent waiting (`queue`) and working (`codec`).",
    "Content-Disposition": "The name of the upload, with the new extension.",
}
_LONGEST_NOTICE = 200  # a proxy may refuse a reply with over 4 kB of headers


def described(what: str, media_types: Iterable[str]) -> dict[int | str, dict[str, object]]:
    """The OpenAPI response for a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    headers = {name: {"description": text, "schema": {"type": "string"}} for name, text in HEADERS.items()}
    return {200: {"description": what, "content": content, "headers": headers}}


def file_reply(
    upload: Upload,
    outcome: Outcome[bytes],
    size: tuple[int, int],
    model_id: str,
    media_type: str,
    extension: str,
) -> Response:
    queue, codec = 1000 * outcome.queue_seconds, 1000 * outcome.codec_seconds
    headers = {
        "Isthmus-Width": str(size[0]),
        "Isthmus-Height": str(size[1]),
        "Isthmus-Input-Size": str(len(upload.data)),
        "Isthmus-Output-Size": str(len(outcome.value)),
        "Isthmus-Model-Id": model_id,
        "Server-Timing": f"queue;dur={queue:.1f}, codec;dur={codec:.1f}",
        "Content-Disposition": content_disposition(upload.name, extension),
    }
    if outcome.notices:
        headers["Isthmus-Notices"] = json.dumps([notice[:_LONGEST_NOTICE] for notice in outcome.notices])
    return Response(outcome.value, headers=headers, media_type=media_type)


def content_disposition(name: str, extension: str) -> str:
    """RFC 6266: a plain ASCII name for old clients, and the true one beside it when they differ."""
    printable = "".join(character if character.isprintable() else " " for character in name)
    stem = PurePosixPath(printable).stem.strip(" .").encode()[:200].decode(errors="ignore")
    name = (stem or "image") + extension
    plain = re.sub(r"[^\w ().+-]", "_", name, flags=re.ASCII)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{plain}"{exact}'


def negotiate(accept: str) -> str:
    """The format that an Accept header weighs highest; then the one it names outright; then PNG first."""
    weights = dict(_weighted(entry) for entry in accept.lower().split(",") if entry.strip()) or {"*/*": 1}

    def rank(name: str) -> tuple[float, bool]:
        exact = FORMATS[name].media_type
        weight = next((weights[kind] for kind in (exact, "image/*", "*/*") if kind in weights), 0)
        return weight, exact in weights

    best = max(FORMATS, key=rank)
    if rank(best)[0] > 0:
        return best
    if weights.get("application/octet-stream"):
        return "png"
    offered = ", ".join(output.media_type for output in FORMATS.values())
    raise HTTPException(406, f"Accept allows none of {offered}")


def _weighted(entry: str) -> tuple[str, float]:
    kind, *parameters = (part.strip() for part in entry.split(";"))
    for parameter in parameters:
        if re.fullmatch(r"q=[01]?(\.[0-9]*)?", parameter):
            with suppress(ValueError):
                return kind, float(parameter[2:])
    return kind, 1
