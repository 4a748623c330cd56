"""The file in a request, whether it is the raw body or the multipart field `file`."""

import io
import re
import time
from dataclasses import dataclass
from urllib.parse import unquote

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from isthmus.errors import LimitError, OptionError, UnsupportedFormatError
from isthmus.server.admission.pool import Pool

_BINARY = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "properties": {"file": _BINARY},
    "required": ["file"],
    "additionalProperties": False,
}
_LONGEST_NAME = 255
# Processor time for a form. The parser searches real ones in C, but loops in Python over near-boundaries.
_FORM_SECONDS, _FORM_SECONDS_A_BYTE = 0.1, 1e-8
_FORM_PIECE = 64 * 1024


@dataclass(frozen=True)
class Upload:
    data: bytes
    name: str = ""


def described(what: str) -> dict[str, object]:
    """The OpenAPI request body. Routes do not declare one, or FastAPI would read it before the key check."""
    return {
        "requestBody": {
            "required": True,
            "description": f"{what}: the raw body under any Content-Type, or the multipart field `file`.",
            "content": {
                "application/octet-stream": {"schema": _BINARY},
                "multipart/form-data": {"schema": _FORM},
            },
        }
    }


async def read_upload(request: Request, pool: Pool) -> Upload:
    """In memory throughout, so that the service needs no writable folder."""
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise UnsupportedFormatError("send the file as it is, with no Content-Encoding")
    with io.BytesIO() as buffer:
        async for chunk in request.stream():
            buffer.write(chunk)
        body = buffer.getvalue()
    kind, options = parse_options_header(request.headers.get("content-type"))
    boundary = options.get(b"boundary")
    # Clients mislabel raw bodies, so it is a form only if it also starts like one.
    if kind == b"multipart/form-data" and boundary and b"--" + boundary in body[:1024]:
        upload = await pool.inspect(lambda: _Form().parse(body, boundary))
    else:
        upload = Upload(body)
    request.state.log["input_size"] = len(upload.data)
    if upload.name:
        request.state.log["file"] = upload.name
    if not upload.data:
        raise UnsupportedFormatError("the request holds no file: send it as the body or as the field 'file'")
    return upload


class _Form:
    """Collects the one part that a form may have."""

    def __init__(self) -> None:
        self._header, self._value = b"", b""
        self._disposition: dict[bytes, bytes] = {}
        self._content = io.BytesIO()
        self._parts = 0
        self._complete = False

    def parse(self, body: bytes, boundary: bytes) -> Upload:
        with self._content:
            try:
                parser = MultipartParser(
                    boundary,
                    {
                        "on_header_field": self._on_header_name,
                        "on_header_value": self._on_header_value,
                        "on_header_end": self._on_header_end,
                        "on_headers_finished": self._on_headers_finished,
                        "on_part_data": self._on_data,
                        "on_end": self._on_end,
                    },
                )
                began = time.thread_time()
                for start in range(0, len(body), _FORM_PIECE):
                    if time.thread_time() - began > _FORM_SECONDS + start * _FORM_SECONDS_A_BYTE:
                        raise LimitError("the form is over the limit on time to read; send a raw body")
                    parser.write(body[start : start + _FORM_PIECE])
            except FormParserError:
                self._complete = False
            if not self._complete:
                raise OptionError("the multipart body is malformed or cut short")
            return Upload(self._content.getvalue(), _file_name(self._disposition.get(b"filename", b"")))

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            _, self._disposition = parse_options_header(self._value)
        self._header, self._value = b"", b""

    def _on_headers_finished(self) -> None:
        # Ignoring a field such as quality=30 would give the client a file that it did not ask for.
        field = self._disposition.get(b"name", b"").decode(errors="replace")[:_LONGEST_NAME]
        if field != "file":
            raise OptionError(f"the form has a field {field!r}: send only 'file', with options in the URL")
        self._parts += 1
        if self._parts > 1:
            raise OptionError("the form has several files: send one in each request")

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._content.write(memoryview(data)[start:end])

    def _on_end(self) -> None:
        self._complete = True


def _file_name(sent: bytes) -> str:
    # Browsers and curl percent-encode these three characters, and no others.
    name = re.sub("%22|%0A|%0D", lambda match: unquote(match[0]), sent.decode(errors="replace"))
    return re.split(r"[/\\]", name)[-1][:_LONGEST_NAME]
