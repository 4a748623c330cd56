"""One line of JSON, and one count in the metrics, for each request; and JSON for any other message."""

import json
import logging
import time
from datetime import UTC, datetime
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isthmus.server.metrics import Metrics
from isthmus.server.problems import shortened

logger = logging.getLogger("isthmus.access")

_POLLED = ("/health", "/metrics")
_LONGEST_TEXT = 500


class JsonLines(logging.Formatter):
    """Gives other libraries' messages, and tracebacks, the form of the requests' lines."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name == logger.name:
            return record.getMessage()
        message = shortened(record.getMessage().strip(), _LONGEST_TEXT)
        line = {"time": _now(), "level": record.levelname.lower(), "message": message}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class AccessLog:
    """ASGI middleware. Inner code adds to the line through `request.state.log`."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        line: dict[str, Any] = {
            "time": _now(),
            "client": scope["client"] and scope["client"][0],
            "method": shortened(scope["method"], _LONGEST_TEXT),
            "path": shortened(scope["path"], _LONGEST_TEXT),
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


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
