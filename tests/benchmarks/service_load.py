"""Load figures for `isthmus serve`, from a real uvicorn on loopback. Linux only.

    python tests/benchmarks/service_load.py

Settings are the defaults, but for a memory budget that a check names.
It takes about two minutes and needs a quiet machine. It exits with 1 if a target is missed.
The clients run on the same cores as the service, so their work counts against it.
"""

import argparse
import io
import json
import random
import statistics
import struct
import sys
import tempfile
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from PIL import Image
from running_service import SAMPLE, TIMEOUT, fresh_service, in_parallel, jpeg_of

import isthmus
from isthmus.pictures.output import render
from isthmus.system.machine import available_cores

WORKERS = available_cores()
CAPACITY = 9 * WORKERS  # the workers and the default queue
BUDGET = 20_000_000  # for the checks that fill it
BROWSER = "image/avif,image/webp,image/*,*/*;q=0.8"
STORE = tempfile.TemporaryDirectory()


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
                queued.append(service.metric("isthmus_jobs_queued"))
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


def four_visitors(service, make):
    """Each asks for all of a page's pictures at once, as a browser does through an HTTP/2 proxy."""
    visitors, pictures = 4, 60
    for index in range(pictures):
        Path(STORE.name, f"{index}.isth").write_bytes(isthmus.compress(make(1200 + index, 800)))

    def fetch(index):
        return service.request(f"/v1/images/{index}.jpg?width=400", headers={"Accept": BROWSER})[0]

    start, page = time.perf_counter(), [*range(pictures)] * visitors
    statuses = Counter(in_parallel(len(page), fetch, page))
    seconds, made = time.perf_counter() - start, service.metric("isthmus_queue_wait_seconds_count")
    yield (
        f"{visitors} visitors open a page of {pictures} stored pictures at once",
        ", ".join(f"{count} x {status}" for status, count in statuses.most_common())
        + f" in {seconds:.1f} s; {made:.0f} pictures made; peak memory {service.megabytes('VmHWM'):.0f} MB",
        "all load, and each is made once",
        set(statuses) == {200} and made == pictures,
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


def ordinary_upload(service, body):
    """Its status and seconds."""
    start = time.perf_counter()
    return service.request("/v1/compress", body)[0], time.perf_counter() - start


def slow_files():
    def box(name, body):
        return struct.pack(">I4s", 8 + len(body), name) + body

    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "PNG")
    png, chunks = file.getvalue(), struct.pack(">I4sI", 0, b"abCd", zlib.crc32(b"abCd")) * 1_500_000
    yield "a PNG with 1.5 million empty chunks before its pixels", png[:33] + chunks + png[33:]
    yield "a PNG with as many after them", png[:-12] + chunks + png[-12:]
    items = b"".join(box(b"infe", struct.pack(">B3xIH5s", 3, item, 0, b"none")) for item in range(1, 200_001))
    meta = box(b"hdlr", bytes(8) + b"pict" + bytes(13)) + box(
        b"iinf", struct.pack(">B3xI", 1, 200_000) + items
    )
    yield "an AVIF with 200,000 items", box(b"ftyp", b"avif\0\0\0\0avifmif1") + box(b"meta", bytes(4) + meta)


def slow_headers(service, make):
    picture = make(768, 512)
    service.succeed("/v1/compress", picture)
    for name, slow in slow_files():
        with ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(service.begin("/v1/compress", slow))
            status, seconds = ordinary_upload(service, picture)
        yield (
            f"An upload behind four of {name}",
            f"{status} after {seconds:.2f} s",
            "200 within 2 s",
            status == 200 and seconds < 2,
        )


def trickling_uploads(service, make):
    picture = make(768, 512)
    service.succeed("/v1/compress", picture)
    with ExitStack() as stack, ThreadPoolExecutor(1) as client:
        burst = bytes(BUDGET // 4 - 1000)
        hogs = [stack.enter_context(service.begin("/v1/compress", burst, BUDGET // 4)) for _ in range(4)]
        deadline = time.monotonic() + TIMEOUT
        while service.metric("isthmus_bytes_in_flight") < 4 * len(burst) and time.monotonic() < deadline:
            time.sleep(0.01)
        upload = client.submit(ordinary_upload, service, picture)
        while not upload.done():
            for hog in hogs:
                with suppress(OSError):
                    hog.send(b"x")
            time.sleep(0.1)
    status, seconds = upload.result()
    yield (
        "An upload while four fill the memory budget with a burst, and then trickle",
        f"{status} after {seconds:.2f} s",
        "200 within 2 s",
        status == 200 and seconds < 2,
    )


def stalled_readers(service, make):
    route, file = "/v1/decompress?format=bmp", isthmus.compress(make(1400, 1100))
    size, held, peaks = len(service.succeed(route, file)), [], []
    with ExitStack() as stack:
        for _ in range(2):
            for _ in range(12):
                stack.enter_context(service.begin(route, file)).recv(1)
                held.append(service.metric("isthmus_bytes_in_flight"))
            peaks.append(service.megabytes("VmHWM"))
        yield (
            f"24 readers stall on replies of {size / 1e6:.1f} MB, under a budget of {BUDGET / 1e6:.0f} MB",
            f"at most {max(held) / 1e6:.1f} MB held; peak {peaks[0]:.0f} MB after 12, then {peaks[1]:.0f}",
            "within the budget, and growing by less than it",
            0 < max(held) <= BUDGET and peaks[1] - peaks[0] < BUDGET / 1e6,
        )
        start = time.perf_counter()
        service.process.terminate()
        service.process.wait(TIMEOUT)
        seconds = time.perf_counter() - start
    _, *lines = service.log.read_text().splitlines()
    statuses = Counter(json.loads(line).get("status") for line in lines)
    yield (
        "SIGTERM while they stall",
        f"gone after {seconds:.1f} s; {len(lines)} log lines, all JSON, {statuses[499]} of them 499",
        "within Docker's 10 s",
        seconds < 10,
    )


def main():
    small_budget = {"max_bytes": BUDGET, "bytes_in_flight": BUDGET}
    settings = {
        four_visitors: {"root": STORE.name},
        trickling_uploads: small_budget,
        stalled_readers: small_budget,
    }
    checks = {
        check.__name__: check
        for check in (health_under_load, overload, memory, throughput, slow_headers, *settings)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photo", type=Path, default=SAMPLE)
    parser.add_argument("--only", choices=checks, nargs="+", help="run these checks")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this, to try the script")
    arguments = parser.parse_args()
    photo = np.asarray(Image.open(arguments.photo).convert("RGB"))

    def make(width, height):
        return jpeg_of(photo, -(-width // arguments.shrink), -(-height // arguments.shrink))

    print(f"{WORKERS} cores\n\n| Check | Result | Target | |\n|---|---|---|---|", flush=True)
    missed = False
    for name in arguments.only or checks:
        with fresh_service(**settings.get(checks[name], {})) as service:
            for what, result, target, met in checks[name](service, make):
                print(f"| {what} | {result} | {target} | {'met' if met else 'MISSED'} |", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
