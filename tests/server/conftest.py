"""Real uvicorn servers on loopback: in a thread, where a test can hold the codec, or as `isthmus serve`."""

import io
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

import numpy as np
import pytest
from PIL import Image

import isthmus

PATIENCE = 60  # seconds; only a failing test ever waits this long
_stopping = []


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class Server:
    def __init__(self, port, stack, key=None):
        httpx = pytest.importorskip("httpx")
        self.port, self.url, self._stack = port, f"http://127.0.0.1:{port}", stack
        self._authorization = {"Authorization": f"Bearer {key}"} if key else {}
        client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, verify=False)
        self.client = stack.enter_context(client)
        self.get, self.post = client.get, client.post

    def metric(self, sample):
        text = self.get("/metrics", headers=self._authorization).text
        match = re.search(rf"^isthmus_{re.escape(sample)} (\S+)$", text, re.MULTILINE)
        return float(match[1]) if match else 0

    def wait_for(self, sample, value):
        wait_until(lambda: self.metric(sample) == value)

    def begin(self, target, body=b"", length=None, headers="", method="POST"):
        """Send a request, or with a larger `length` only the start of one, and return its connection."""
        connection = self._stack.enter_context(socket.create_connection(("127.0.0.1", self.port), PATIENCE))
        if "chunked" not in headers:
            headers += f"Content-Length: {length or len(body)}\r\n"
        connection.sendall(f"{method} {target} HTTP/1.1\r\nHost: test\r\n{headers}\r\n".encode() + body)
        return connection

    @staticmethod
    def reply(connection):
        response = HTTPResponse(connection)
        response.begin()
        response.content = response.read()
        return response

    def wait_until_closed(self):
        def refuses():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) != 0

        wait_until(refuses)


@contextmanager
def in_thread(**options):
    uvicorn = pytest.importorskip("uvicorn")
    from isthmus.server.command import configure, listen
    from isthmus.server.settings import Settings

    server = uvicorn.Server(configure(Settings(**{"workers": 2, **options})))
    thread = threading.Thread(target=server.run, args=[[listen("127.0.0.1", 0)]], daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started)
        with ExitStack() as stack:
            yield Server(server.servers[0].sockets[0].getsockname()[1], stack, options.get("api_key"))
    finally:
        server.should_exit = True
        _stopping.append(thread)


@pytest.fixture(scope="session", autouse=True)
def all_servers_stop():
    """uvicorn sleeps for 0.2 s as it stops, which no test waits for."""
    yield
    for thread in _stopping:
        thread.join(PATIENCE)
        assert not thread.is_alive()


@pytest.fixture(scope="module")
def server_options():
    return {}


@pytest.fixture(scope="module")
def server(server_options):
    """Shared by a module's tests."""
    with in_thread(**server_options) as running:
        yield running


@pytest.fixture
def serve():
    """Starts a server with the settings given."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(in_thread(**options))


@pytest.fixture
def serve_command():
    """Runs some Python and then `isthmus serve`, with the variables given. The server has its `process`."""
    pytest.importorskip("uvicorn")
    with ExitStack() as stack:

        def start(prelude="", **variables):
            program = f"{prelude}\nfrom isthmus.cli import main; main()"
            command = [sys.executable, "-c", program, "serve", "--port", "0"]
            process = subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            banner = process.stderr.readline()
            port = re.match(r"Serving on http://127\.0\.0\.1:(\d+)", banner)
            assert port, banner
            running = Server(int(port[1]), stack)
            running.process = process
            return running

        yield start


class Gate:
    """Stands before `isthmus.compress`, so that a test decides when work ends."""

    def __init__(self):
        self._compress, self._opened = isthmus.compress, threading.Event()
        self.open = self._opened.set
        self.calls = []

    def __call__(self, image, **options):
        self.calls.append(options)
        assert self._opened.wait(PATIENCE)
        return self._compress(image, **options)


@pytest.fixture
def gate(monkeypatch, serve):  # after `serve`, so that it opens before the servers stop
    gate = Gate()
    monkeypatch.setattr(isthmus, "compress", gate)
    yield gate
    gate.open()


@pytest.fixture(scope="session")
def picture():
    """Makes the file of a smooth picture with some grain."""

    def make(width=96, height=64, format="PNG", mode="RGB", **options):
        random = np.random.default_rng(width * height)
        coarse = Image.fromarray(random.integers(30, 220, (4, 6, 4), np.uint8))
        planes = [plane.resize((width, height), Image.Resampling.BICUBIC) for plane in coarse.split()]
        grainy = np.stack(planes, -1) + random.normal(0, 3, (height, width, 1))
        file = io.BytesIO()
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).convert(mode).save(file, format, **options)
        return file.getvalue()

    return make


@pytest.fixture(scope="session")
def png(picture):
    return picture()


@pytest.fixture(scope="session")
def isth(png):
    return isthmus.compress(png)


@pytest.fixture(scope="session")
def problem():
    """Checks the form of an error, and returns its detail."""

    def check(response, status):
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == status
        assert "\n" not in response.json()["detail"]
        return response.json()["detail"]

    return check
