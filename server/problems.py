"""Every failure as application/problem+json (RFC 9457), and the one map from errors to statuses."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from isthmus.errors import IsthmusError, LimitError, UnsupportedFormatError

MEDIA_TYPE = "application/problem+json"
CLIENT_GONE = 499  # nginx's number for it; seen only in logs and metrics
_LONGEST_WORD, _LONGEST_DETAIL = 80, 400
_MOST_BAD_OPTIONS = 3

MEANINGS = {
    401: "The service has an API key, and the request does not carry it.",
    403: "The link is not signed, or asks for a size that the service does not allow.",
    404: "There is no such picture, or the service has no folder of them.",
    406: "The Accept header allows none of the output formats.",
    408: "The upload stalled.",
    412: "`If-Match` does not have the picture's `ETag`.",
    413: "The body, the picture, its metadata or the memory that it needs is over a limit.",
    415: "The body is not a kind of file that this route reads.",
    422: "The file is damaged or needs a model that is not loaded, or an option is wrong.",
    503: "The service is full. Try again after Retry-After seconds.",
}


class Problem(BaseModel):
    title: str = Field(description="The name of the status.")
    status: int
    detail: str = Field(description="One line that names the cause, fit to show to a user.")


class Busy(HTTPException):
    def __init__(self, reason: str) -> None:
        super().__init__(503, f"{reason}; try again shortly", {"Retry-After": "1"})


def described(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for a route's failures."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def install(app: FastAPI) -> None:
    # A handler for Exception answers and then lets the traceback reach the log.
    for kind in IsthmusError, HTTPException, RequestValidationError, ClientDisconnect, MemoryError, Exception:
        app.add_exception_handler(kind, answer)


async def answer(request: Request, error: Exception) -> JSONResponse:
    status, detail, headers = _explain(error)
    detail = request.state.log["error"] = _brief(detail)
    title = "Client Closed Request" if status == CLIENT_GONE else HTTPStatus(status).phrase
    problem = Problem(title=title, status=status, detail=detail)
    # Caches would otherwise keep a 404 for a picture that has since been stored.
    headers = {**(headers or {}), "Cache-Control": "no-store"}
    return JSONResponse(problem.model_dump(), status, headers, MEDIA_TYPE)


def shortened(text: str, length: int) -> str:
    """Cut in the middle, since a message often names the cause after quoting the input."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2 - 1) :]}"


def _brief(detail: str) -> str:
    """One short line of UTF-8, whatever input it quotes."""
    detail = re.sub(r"\S+", lambda word: shortened(word[0], _LONGEST_WORD), detail)
    return "".join(letter if letter.isprintable() else "?" for letter in shortened(detail, _LONGEST_DETAIL))


def _explain(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    match error:
        case HTTPException():
            return error.status_code, error.detail, error.headers
        case LimitError():
            return 413, str(error), None
        case UnsupportedFormatError():
            return 415, str(error), None
        case IsthmusError():
            return 422, str(error), None
        case RequestValidationError():
            return 422, "; ".join(map(_bad_option, error.errors()[:_MOST_BAD_OPTIONS])), None
        case ClientDisconnect():
            return CLIENT_GONE, "the client left before the reply", None
        case MemoryError():
            return _explain(Busy("out of memory"))
        case _:
            return 500, "internal error; the service's log has the cause", None


def _bad_option(error: Mapping[str, Any]) -> str:
    name = error["loc"][-1]
    if error["type"] == "extra_forbidden":
        return f"there is no option {name!r} on this route"
    return f"{name}: {error['msg']}"
