"""What ASGI leaves out: dropping a connection, and knowing that the client or the server is leaving."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect, Request
from uvicorn.protocols.http.h11_impl import H11Protocol


class Connection(H11Protocol):
    """uvicorn's protocol. Each of its requests has it as `scope["state"]["connection"]`.

    uvicorn only ever closes a connection, which waits for ever on a client that does not read.
    """

    stopping = False
    on_stopping: Callable[[], None] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {**self.app_state, "connection": self}
        # So a reply ends only once the kernel has all of it, and no close has anything left to wait for.
        transport.set_write_buffer_limits(0)

    def shutdown(self) -> None:
        super().shutdown()
        self.stopping = True
        if self.on_stopping:
            self.on_stopping()

    async def drop(self) -> None:
        self.transport.abort()
        await asyncio.sleep(0)  # uvicorn learns of it, and then expects no more of the reply


@asynccontextmanager
async def until_client_leaves(request: Request) -> AsyncIterator[None]:
    """Cancels the wait inside it, and raises ClientDisconnect, if the client goes away."""

    async def give_up_with_client(wait: asyncio.Timeout) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        wait.reschedule(0)

    try:
        async with asyncio.timeout(None) as wait:
            watcher = asyncio.create_task(give_up_with_client(wait))
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        raise ClientDisconnect from None
