"""Limits on bytes as they cross the socket: the size of a body, the total held, and the time they take."""

import asyncio
import contextlib
from collections.abc import Hashable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isthmus.errors import LimitError
from isthmus.server import problems
from isthmus.server.admission.budget import Budget
from isthmus.server.admission.connection import Connection
from isthmus.server.admission.pace import LAG_SECONDS, Pace
from isthmus.server.metrics import Metrics
from isthmus.server.settings import Settings

LINGER_SECONDS = 5
STOPPING_SECONDS = 4  # the patience once the server is stopping: with a linger, within Docker's 10
PIECE = 64 * 1024
_NO_ROOM = "too many uploads and replies are in memory"


class TransferLimits:
    """ASGI middleware. An upload's errors rise from the route's own read of it, and are answered there."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._budget = app, settings, Budget(settings.bytes_in_flight)
        metrics.bytes_in_flight.set_function(lambda: self._budget.total)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        state = scope["state"]
        transfer = state["transfer"] = Transfer(scope, receive, send, self._settings, self._budget)
        connection: Connection | None = state.get("connection")  # another server has none
        if connection:
            connection.on_stopping = transfer.hurry
            if connection.stopping:
                transfer.hurry()
        try:
            if not await self._serve(scope, transfer):
                refusal = await problems.answer(Request(scope), problems.Busy(_NO_ROOM))
                await refusal(scope, transfer.receive, transfer.send)
        except _ReaderStalled:
            state["log"].update(status=problems.CLIENT_GONE, error="the client stopped reading the reply")
            if connection:
                await connection.drop()
        finally:
            self._budget.hold(transfer, 0)
            del state["transfer"]

    async def _serve(self, scope: Scope, transfer: "Transfer") -> bool:
        """False if the reply had no room. It is freed on return, along with the traceback."""
        try:
            await self._app(scope, transfer.receive, transfer.send)
        except _NoRoomForReply:
            return False
        return True


class _ReaderStalled(Exception):
    pass


class _NoRoomForReply(Exception):
    pass


class Transfer:
    """One request's bytes. Routes have it as `request.state.transfer`."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, settings: Settings, budget: Budget):
        self._receive, self._send, self._settings, self._budget = receive, send, settings, budget
        headers = Headers(scope=scope)
        self._declared = int(headers.get("content-length", 0))  # the server has checked its form
        self._body_pending = self._declared > 0 or "transfer-encoding" in headers
        self._received = 0
        self._patience = settings.timeout
        self.pace = Pace(self._patience)
        self.holds: Hashable = object()  # A route sets it to a result that other requests send too.

    def hurry(self) -> None:
        self._patience = min(self._patience, STOPPING_SECONDS)
        self.pace.shorten(self._patience)

    async def take(self, size: int) -> None:
        """Put `size` more bytes of input on this request's account."""
        await self._admit(self._received + size)
        self._received += size
        self._budget.hold(self, self._received)

    async def receive(self) -> Message:
        if not self._body_pending:
            return await self._receive()
        if not self._received:
            await self._admit(self._declared)
        try:
            async with self.pace.waiting():
                message = await self._next()
        except TimeoutError:
            raise HTTPException(408, f"the upload stalled after {self._received} bytes") from None
        size = len(message.get("body", b""))
        await self.take(size)
        self.pace.moved(size, self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            return await self._start_reply(message)
        body = message.get("body", b"")
        # In pieces, so that a slow reader's reply stays on the account and not in the socket's buffer.
        for start in range(0, len(body), PIECE):
            piece = body[start : start + PIECE]
            await self._send_in_time({"type": "http.response.body", "body": piece, "more_body": True})
            self.pace.moved(len(piece), len(body))
        if not message.get("more_body"):
            await self._linger()
            await self._send_in_time({"type": "http.response.body"})

    async def _admit(self, size: int) -> None:
        if size > self._settings.max_bytes:
            raise LimitError(f"the upload is over the limit of {self._settings.max_bytes:,} bytes")
        if not self._budget.make_room(self, size):
            await asyncio.sleep(LAG_SECONDS)  # long enough to tell whether those who hold it have stalled
            if not self._budget.make_room(self, size):
                raise problems.Busy(_NO_ROOM)
            self.pace.start_stride()

    async def _start_reply(self, message: Message) -> None:
        """The reply takes the upload's place on the account."""
        size = int(Headers(raw=message["headers"]).get("content-length", 0))
        # An error or /health must always get out. A reply over the whole budget may go when it is alone.
        if size <= PIECE:
            size = 0
        elif not self._budget.make_room(self, min(size, self._budget.limit)):
            raise _NoRoomForReply
        self._budget.hold(self, size)
        self.pace = Pace(self._patience)
        if self._body_pending:
            message = {**message, "headers": [*message["headers"], (b"connection", b"close")]}
        await self._send_in_time(message)

    async def _next(self) -> Message:
        message = await self._receive()
        self._body_pending = message.get("more_body", False)
        return message

    async def _send_in_time(self, message: Message) -> None:
        try:
            async with self.pace.waiting():
                await self._send(message)
        except TimeoutError:
            raise _ReaderStalled from None

    async def _linger(self) -> None:
        """Discard what is left of a refused upload.

        Closing a socket with unread data resets it, and a client that is still sending would see
        the reset in place of the reply.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(LINGER_SECONDS, self._patience)):
                while self._body_pending:
                    await self._next()
