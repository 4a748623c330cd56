"""Load figures for `isthmus serve`, from a real uvicorn on loopback with default settings. Linux only.

    python tests/benchmarks/service_load.py

It takes about two minutes and needs a quiet machine. It exits with 1 if a target is missed.
The clients run on the same cores as the service, so their work counts against it.
"""

import argparse
import io
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
from PIL import Image

import isthmus
from isthmus.pictures.output import render
from isthmus.system.machine import available_cores

WORKERS = available_cores()
CAPACITY = 9 * WORKERS  # the workers and the default queue
TIMEOUT = 120


class Service:
    def __init__(self, port, pid):
        self.port, self.pid = port, pid

    def request(self, route, body=None):
        """The status, or the name of the failure, and the reply's body."""
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)) as connection:
                connection.request("GET" if body is None else "POST", route, body)
                response = connection.getresponse()
                return response.status, response.read()
        except (OSError, HTTPException) as error:
            return type(error).__name__, b""

    def succeed(self, route, body=None):
        status, content = self.request(route, body)
        if status != 200:
            raise SystemExit(f"{route} gave {status} {content!r}")
        return content

    def megabytes(self, field):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def fresh_service():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ISTHMUS_")}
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
            yield Service(int(port[1]), process.pid)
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


def health_under_load(service, make):
    large, waits, queued = make(4000, 3000), [], []
    service.succeed("/health")
    with ThreadPoolExecutor(3 * WORKERS) as clients:
        encodes = [clients.submit(service.succeed, "/v1/compress", large) for _ in range(3 * WORKERS)]
        while not all(encode.done() for encode in encodes):
            start = time.perf_counter()
            service.succeed("/health")
            waits.append(1000 * (time.perf_counter() - start))
            if len(waits) % 5 == 0:
                queued.append(
                    float(re.search(rb"\nisthmus_jobs_queued (\S+)", service.succeed("/metrics"))[1])
                )
            time.sleep(0.02)
    for encode in encodes:
        encode.result()
    width, height = Image.open(io.BytesIO(large)).size
    yield (
        f"`/health` during {len(encodes)} encodes of {width}x{height}",
        f"median {statistics.median(waits):.1f} ms, worst {max(waits):.0f} ms of {len(waits)} calls; "
        f"up to {max(queued, default=0):.0f} queued; peak memory {service.megabytes('VmHWM'):.0f} MB",
        "at most 200 ms, with the pool full",
        max(waits) <= 200 and any(queued),
    )


def overload(service, make):
    body, statuses = make(768, 512), Counter()
    for _ in range(4):
        burst = [body] * 4 * CAPACITY
        statuses.update(in_parallel(len(burst), lambda body: service.request("/v1/compress", body)[0], burst))
    yield (
        f"4 bursts of {4 * CAPACITY} clients, against a capacity of {CAPACITY}",
        ", ".join(f"{count} x {status}" for status, count in statuses.most_common()),
        "only 200 and 503",
        200 in statuses and set(statuses) <= {200, 503},
    )


def memory(service, make):
    chance, readings = random.Random(0), []

    def round_trip(size):
        service.succeed("/v1/decompress", service.succeed("/v1/compress", make(*size)))

    for _ in range(10):
        sizes = [(chance.randint(32, 1400), chance.randint(32, 1400)) for _ in range(25)]
        in_parallel(2 * WORKERS, round_trip, sizes)
        readings.append(service.megabytes("VmRSS"))
    yield (
        "Resident memory after each 50 of 500 requests of different sizes",
        f"{', '.join(f'{reading:.0f}' for reading in readings)} MB; peak {service.megabytes('VmHWM'):.0f} MB",
        "the second half's highest within 10% of the first half's",
        max(readings[5:]) <= 1.1 * max(readings[:5]),
    )


def throughput(service, make):
    picture, count = make(768, 512), 20 * WORKERS
    library = {
        "/v1/compress": (picture, lambda data: isthmus.compress(data, threads=1)),
        "/v1/decompress": (
            isthmus.compress(picture),
            lambda data: render(isthmus.decompress(data, threads=1), "png", 1),
        ),
    }

    def rate(clients, function, body):
        start = time.perf_counter()
        in_parallel(clients, function, [body] * count)
        return count / (time.perf_counter() - start)

    for route, (body, direct) in library.items():

        def served(data, route=route):
            return service.succeed(route, data)

        if served(body) != direct(body):
            raise SystemExit(f"{route} and the library gave different bytes")
        # In turns, so that a change in the machine's speed falls on both.
        rounds = [(rate(2 * WORKERS, served, body), rate(WORKERS, direct, body)) for _ in range(3)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield (
            f"`{route}` throughput, against the library on {WORKERS} threads",
            f"{ours:.1f} against {theirs:.1f} pictures a second: {ours / theirs:.0%}",
            "at least 85%",
            ours >= 0.85 * theirs,
        )


def main():
    checks = {check.__name__: check for check in (health_under_load, overload, memory, throughput)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photo", type=Path, default=Path(__file__).parents[2] / "docs" / "sample.png")
    parser.add_argument("--only", choices=checks, help="run one check")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this, to try the script")
    arguments = parser.parse_args()
    photo = np.asarray(Image.open(arguments.photo).convert("RGB"))

    def make(width, height):
        return jpeg_of(photo, -(-width // arguments.shrink), -(-height // arguments.shrink))

    print(f"{WORKERS} cores\n\n| Check | Result | Target | |\n|---|---|---|---|", flush=True)
    missed = False
    for name in [arguments.only] if arguments.only else checks:
        with fresh_service() as service:
            for what, result, target, met in checks[name](service, make):
                print(f"| {what} | {result} | {target} | {'met' if met else 'MISSED'} |", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
