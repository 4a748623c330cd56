"""`isthmus serve`."""

import contextlib
import logging
import socket
import warnings
from typing import TYPE_CHECKING

import click

from isthmus.errors import IsthmusError

if TYPE_CHECKING:
    import uvicorn

    from isthmus.server.settings import Settings

# Longer than the 60 s of common load balancers, so that they never reuse a connection as it closes.
_KEEP_ALIVE_SECONDS = 75
_LONGEST_SHUTDOWN_SECONDS = 600
_UNSENT_BYTES = 128 * 1024


@click.command()
@click.option("--host", help="Address to listen on.  [default: ISTHMUS_HOST, or 127.0.0.1]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Port; 0 picks a free one.  [default: ISTHMUS_PORT, or 8000]",
)
def serve(host: str | None, port: int | None) -> None:
    """Run the HTTP service, with a page to try it on at / and its reference at /docs.

    Limits, the API key and your own models are set by ISTHMUS_* variables: see docs/deployment.md.

    \b
    Examples:
      isthmus serve
      ISTHMUS_API_KEY=secret isthmus serve --host 0.0.0.0 --port 9000
      curl --data-binary @photo.png -o photo.isth http://127.0.0.1:8000/v1/compress
    """
    import uvicorn

    from isthmus.server.settings import read_settings

    settings = read_settings(host=host, port=port)
    config = configure(settings)
    with listen(settings.host, settings.port) as listener:
        _start_logging()
        address, bound_port = listener.getsockname()[:2]
        url = f"http://[{address}]:{bound_port}" if ":" in address else f"http://{address}:{bound_port}"
        key = "set" if settings.api_key else "none"
        click.echo(f"Serving on {url} (workers: {settings.workers}, API key: {key})", err=True)
        uvicorn.Server(config).run([listener])


def configure(settings: "Settings") -> "uvicorn.Config":
    import uvicorn

    from isthmus.server.admission.connection import Connection
    from isthmus.server.app import create_app

    return uvicorn.Config(
        create_app(settings),
        http=Connection,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_LONGEST_SHUTDOWN_SECONDS,
    )


def _start_logging() -> None:
    from isthmus.server.access_log import JsonLines

    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("isthmus").setLevel(logging.INFO)
    # These remark on clients' files, outside the request's own line.
    for library in "PIL", "tifffile", "python_multipart":
        logging.getLogger(library).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module=library)


def listen(host: str, port: int) -> socket.socket:
    """Bound here, so that a failure is one line and port 0 can be reported."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise IsthmusError(f"cannot listen on {host} port {port}: {reason}") from None
    # Connections inherit it. asyncio would not set it, as this socket does not name its protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    # Otherwise the kernel takes megabytes of a reply at a time, and a steady reader looks like a stalled one.
    with contextlib.suppress(AttributeError, OSError):  # not every system has it
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return listener
