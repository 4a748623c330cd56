"""One line of JSON, and one count in the metrics, for each request."""

import json
import logging
import time
from datetime import UTC, datetime
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isthmus.server.metrics import Metrics

logger = logging.getLogger("isthmus.access")

_POLLED = ("/health", "/metrics")


class AccessLog:
    """ASGI middleware. Inner code adds to the line through `request.state.log`."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        line: dict[str, Any] = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "client": scope["client"] and scope["client"][0],
            "method": scope["method"],
            "path": scope["path"],
            "status": 500,
        }
        scope.setdefault("state", {})["log"] = line
        start = time.perf_counter()

        async def note_status(message: Message) -> None:
            if message["type"] == "http.response.start":
                line["status"] = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            seconds = time.perf_counter() - start
            # The route's pattern, never the path: clients must not be able to invent labels.
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, line["status"]).inc()
            self._metrics.latency.labels(route).observe(seconds)
            if route not in _POLLED or line["status"] != 200:
                # JSON's escapes keep line breaks and terminal codes in a file name from acting.
                logger.info("%s", json.dumps({**line, "ms": round(seconds * 1000)}))
