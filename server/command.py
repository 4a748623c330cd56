"""`isthmus serve`."""

import logging
import socket
import warnings

import click

from isthmus.errors import IsthmusError

# Longer than the 60 s of common load balancers, so that they never reuse a connection as it closes.
_KEEP_ALIVE_SECONDS = 75
_LONGEST_SHUTDOWN_SECONDS = 600

logger = logging.getLogger("isthmus.server")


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

    from isthmus.server.app import create_app
    from isthmus.server.settings import read_settings

    settings = read_settings(host=host, port=port)
    config = uvicorn.Config(
        create_app(settings),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_LONGEST_SHUTDOWN_SECONDS,
    )
    with _listen(settings.host, settings.port) as listener:
        _start_logging()
        address, bound_port = listener.getsockname()[:2]
        logger.info(
            "Serving on http://%s:%d (workers: %d, API key: %s)",
            f"[{address}]" if ":" in address else address,
            bound_port,
            settings.workers,
            "set" if settings.api_key else "none",
        )
        uvicorn.Server(config).run([listener])


def _start_logging() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("isthmus").setLevel(logging.INFO)
    # These two remark on clients' files, outside the request's own line.
    for library in "PIL", "python_multipart":
        logging.getLogger(library).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module=library)


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, so that a failure is one line and port 0 can be reported."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise IsthmusError(f"cannot listen on {host} port {port}: {reason}") from None
    # Connections inherit it. asyncio would not set it, as this socket does not name its protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
