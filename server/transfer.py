"""Limits on bytes as they cross the socket: the size of a body, the total held, and the time they take."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isthmus.errors import LimitError
from isthmus.server.metrics import Metrics
from isthmus.server.problems import CLIENT_GONE, Busy
from isthmus.server.settings import Settings

SLOWEST_RATE = 10_000  # bytes a second; without a floor, a trickle would hold its memory for ever
LINGER_SECONDS = 5
_PIECE = 256 * 1024


@dataclass
class _Held:
    """Bytes of uploads and replies in memory, over all requests."""

    total: int = 0


class TransferLimits:
    """ASGI middleware. Its errors rise from the route's own read of the body, and are answered there."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._held = app, settings, _Held()
        metrics.bytes_in_flight.set_function(lambda: self._held.total)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        transfer = _Transfer(Headers(scope=scope), receive, send, self._settings, self._held)
        try:
            await self._app(scope, transfer.receive, transfer.send)
        except _ReaderStalled:
            scope["state"]["log"].update(status=CLIENT_GONE, error="the client stopped reading the reply")
        finally:
            transfer.release()


class _ReaderStalled(Exception):
    pass


class _Transfer:
    def __init__(self, headers: Headers, receive: Receive, send: Send, settings: Settings, held: _Held):
        self._receive, self._send, self._settings, self._held = receive, send, settings, held
        self._declared = int(headers.get("content-length", 0))  # the server has checked its form
        self._body_pending = self._declared > 0 or "transfer-encoding" in headers
        self._received = self._holding = 0
        self._start = time.monotonic()

    async def receive(self) -> Message:
        if not self._body_pending:
            return await self._receive()
        self._admit(self._declared - self._received)
        behind = time.monotonic() - self._start - self._received / SLOWEST_RATE
        try:
            async with asyncio.timeout(self._settings.timeout - max(0, behind)):
                message = await self._next()
        except TimeoutError:
            raise HTTPException(408, f"the upload stalled after {self._received} bytes") from None
        size = len(message.get("body", b""))
        self._admit(size)
        self._received += size
        self._hold(size)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] != "http.response.body":
            if self._body_pending:
                message = {**message, "headers": [*message["headers"], (b"connection", b"close")]}
            return await self._send(message)
        body = message.get("body", b"")
        self._hold(len(body))
        # In pieces, so that a slow reader's reply stays on the account and not in the socket's buffer.
        for start in range(0, len(body), _PIECE):
            await self._send_piece(body[start : start + _PIECE], more=True)
        if not message.get("more_body"):
            await self._linger()
            await self._send_piece(b"", more=False)

    def release(self) -> None:
        self._hold(-self._holding)

    def _admit(self, more: int) -> None:
        if self._received + more > self._settings.max_bytes:
            raise LimitError(f"the request's body is over the limit of {self._settings.max_bytes:,} bytes")
        if self._held.total + more > self._settings.bytes_in_flight:
            raise Busy("too many uploads and replies are in memory")

    def _hold(self, size: int) -> None:
        self._holding += size
        self._held.total += size

    async def _next(self) -> Message:
        message = await self._receive()
        self._body_pending = message.get("more_body", False)
        return message

    async def _send_piece(self, body: bytes, more: bool) -> None:
        try:
            async with asyncio.timeout(self._settings.timeout):
                await self._send({"type": "http.response.body", "body": body, "more_body": more})
        except TimeoutError:
            raise _ReaderStalled from None

    async def _linger(self) -> None:
        """Discard what is left of a refused upload.

        Closing a socket with unread data resets it, and a client that is still sending would see
        the reset in place of the reply.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(LINGER_SECONDS, self._settings.timeout)):
                while self._body_pending:
                    await self._next()
