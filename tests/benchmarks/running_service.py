"""What the service's benchmarks share: a real `isthmus serve` on loopback, and pictures to send it."""

import io
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
from PIL import Image

SAMPLE = Path(__file__).parents[2] / "docs" / "sample.png"
TIMEOUT = 120


class Service:
    def __init__(self, port, process, log):
        self.port, self.process, self.log = port, process, log

    def request(self, route, body=None, headers=None):
        """The status, or the name of the failure, and the reply's body."""
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)) as connection:
                connection.request("GET" if body is None else "POST", route, body, headers or {})
                response = connection.getresponse()
                return response.status, response.read()
        except (OSError, HTTPException) as error:
            return type(error).__name__, b""

    def succeed(self, route, body=None):
        status, content = self.request(route, body)
        if status != 200:
            raise SystemExit(f"{route} gave {status} {content!r}")
        return content

    def begin(self, route, body, length=None):
        """Send a request, or with a larger `length` the start of one, and leave its reply unread."""
        connection = socket.create_connection(("127.0.0.1", self.port), TIMEOUT)
        head = f"POST {route} HTTP/1.1\r\nHost: benchmark\r\nContent-Length: {length or len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return connection

    def metric(self, name):
        return float(re.search(rf"\n{name} (\S+)", self.succeed("/metrics").decode())[1])

    def megabytes(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def fresh_service(**settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ISTHMUS_")}
    environment |= {f"ISTHMUS_{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-m", "isthmus", "serve", "--port", "0"]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=environment, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + TIMEOUT
            while not (port := re.search(r"Serving on \S+:(\d+) ", text := Path(log.name).read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"the service did not start: {text}")
                time.sleep(0.1)
            yield Service(int(port[1]), process, Path(log.name))
        finally:
            process.kill()


def jpeg_of(photo, width, height):
    """The photograph, mirrored out to this size, as a camera's JPEG: the most common upload."""
    padding = (0, max(0, height - photo.shape[0])), (0, max(0, width - photo.shape[1])), (0, 0)
    file = io.BytesIO()
    Image.fromarray(np.pad(photo[:height, :width], padding, "symmetric")).save(file, "JPEG", quality=92)
    return file.getvalue()


def in_parallel(count, function, items):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
