"""Clients and files that are slow cost themselves, and nobody else."""

import asyncio
import gc
import json
import os
import select
import signal
import sys
import tracemalloc
from http.client import IncompleteRead

import pytest

import isthmus

pytest.importorskip("uvicorn")

from isthmus.server import upload
from isthmus.server.admission import headers, pace, transfer
from isthmus.server.problems import Busy

GONE = 'requests_total{route="/v1/compress",status="499"}'
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="headers are read in a thread there")


@pytest.fixture(autouse=True)
def short_lag(monkeypatch):
    for module in pace, transfer:
        monkeypatch.setattr(module, "LAG_SECONDS", 0.2)


@pytest.fixture
def large_replies(monkeypatch, isth):
    """Makes /v1/compress answer with `quality` megabytes more."""
    monkeypatch.setattr(isthmus, "compress", lambda _, quality, **__: isth + bytes(int(quality * 1e6)))


def in_many_pieces(png):
    return png[:33] + b"\0\0\0\1IDAT\0\0\0\0\0" * 290_000 + png[33:]


@pytest.fixture
def slow_files(picture):
    """Each is slow to read, within intake's limits. The JPEG is so in C, with the GIL held."""
    return {
        "jpeg": b"\xff\xd8" + b"\xff" * 20_000_000 + picture(format="JPEG")[2:],
        "png": in_many_pieces(picture()),
        "form": b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + b"\r\n--bx" * 2_000_000,
    }


@needs_fork
def test_files_that_are_slow_to_read_are_refused_before_the_queue(
    serve, slow_files, png, problem, monkeypatch
):
    monkeypatch.setattr(headers, "LONGEST_SECONDS", 0.03)
    monkeypatch.setattr(upload, "_FORM_SECONDS", 0.005)
    monkeypatch.setattr(upload, "_FORM_SECONDS_A_BYTE", 0)
    server = serve()
    for body in slow_files.values():
        form = {"Content-Type": "multipart/form-data; boundary=b"}
        assert "limit" in problem(server.post("/v1/compress", content=body, headers=form), 413)
    assert server.metric("queue_wait_seconds_count") == 0
    assert server.post("/v1/compress", content=png).status_code == 200


@needs_fork
def test_an_ordinary_file_overtakes_slow_ones_of_which_only_so_many_may_wait(png, monkeypatch):
    monkeypatch.setattr(headers, "LONGEST_SECONDS", 0.03)
    slow, ended = in_many_pieces(png), []

    async def measure(reader, data):
        try:
            ended.append((await reader.measure(data, {}))[:2])
        except (Busy, isthmus.LimitError) as error:
            ended.append(type(error))

    async def four_slow_and_then_one():
        reader = headers.HeaderReader(slow_places=3)
        await asyncio.gather(*(measure(reader, data) for data in [slow] * 4 + [png]))

    asyncio.run(four_slow_and_then_one())
    assert ended == [Busy, (96, 64), *[isthmus.LimitError] * 3]


@needs_fork
def test_the_header_process_is_replaced_if_it_dies(server, png):
    assert server.post("/v1/compress", content=png).status_code == 200
    os.killpg(headers._process.running.pid, signal.SIGKILL)
    headers._process.running.wait()
    assert server.post("/v1/compress", content=png).status_code == 200


@pytest.mark.filterwarnings("ignore:.*after its end")
def test_a_large_form_is_not_taken_for_a_slow_one(server, png):
    assert server.post("/v1/compress", files={"file": png * 2000}).content == isthmus.compress(png * 2000)


def test_a_stalled_upload_times_out_and_frees_its_memory(serve):
    server = serve(timeout=0.2)
    connection = server.begin("/v1/compress", bytes(5000), length=10_000)
    assert server.reply(connection).status == 408
    assert connection.recv(1) == b""
    server.wait_for("bytes_in_flight", 0)


@pytest.mark.parametrize("burst", [0, 5_000_000])
def test_a_trickle_does_not_keep_an_upload_alive(serve, burst):
    server = serve(timeout=0.3)
    connection = server.begin("/v1/compress", bytes(burst), length=burst + 1001)
    for _ in range(1000):
        if select.select([connection], [], [], 0.02)[0]:
            break
        connection.sendall(b"x")
    else:
        pytest.fail("the upload was still open")
    assert server.reply(connection).status == 408


def test_a_lagging_upload_keeps_its_memory_only_until_another_needs_it(serve, png):
    server = serve(workers=1, queue=0, max_bytes=100_000, bytes_in_flight=100_000)
    small = server.begin("/v1/compress", png[:1000], length=len(png))
    server.wait_for("bytes_in_flight", 1000)
    assert server.post("/v1/compress", content=png).status_code == 200  # it has no place in the queue
    hog = server.begin("/v1/compress", bytes(98_000), length=99_000)
    server.wait_for("bytes_in_flight", 99_000)

    assert server.post("/v1/compress", content=png).status_code == 200
    assert server.reply(hog).status == 408
    small.sendall(png[1000:])
    assert server.reply(small).status == 200


def test_an_upload_that_waits_for_a_worker_keeps_its_memory(serve, gate, png, problem):
    server = serve(max_bytes=len(png), bytes_in_flight=len(png))
    first = server.begin("/v1/compress", png)
    server.wait_for("jobs_running", 1)
    assert "memory" in problem(server.post("/v1/compress", content=png), 503)
    gate.open()
    assert server.reply(first).status == 200


def test_a_reply_that_is_never_read_is_given_up(serve, png, large_replies):
    server = serve(timeout=0.3)
    connection = server.begin("/v1/compress?quality=20", png)
    server.wait_for(GONE, 1)
    assert server.metric("bytes_in_flight") == 0
    with pytest.raises((IncompleteRead, ConnectionError)):
        server.reply(connection)


def test_a_reply_with_no_room_is_a_503(serve, png, isth, large_replies, problem, monkeypatch):
    monkeypatch.setattr(pace, "LAG_SECONDS", 60)
    server = serve(max_bytes=100_000, bytes_in_flight=30_000_000, cors_origins="*")
    first = server.begin("/v1/compress?quality=20", png)
    server.wait_for("bytes_in_flight", 20_000_000 + len(isth))
    refused = server.post("/v1/compress?quality=20", content=png, headers={"Origin": "https://app.example"})
    assert "memory" in problem(refused, 503)
    assert refused.headers["access-control-allow-origin"] == "*"
    assert len(server.reply(first).content) == 20_000_000 + len(isth)


def test_a_stalled_reader_gives_way_even_if_its_reply_is_over_the_whole_budget(
    serve, png, isth, large_replies
):
    server = serve(max_bytes=100_000, bytes_in_flight=10_000_000)
    server.begin("/v1/compress?quality=20", png)
    server.wait_for("bytes_in_flight", 20_000_000 + len(isth))
    assert len(server.post("/v1/compress?quality=20", content=png).content) == 20_000_000 + len(isth)
    server.wait_for(GONE, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_stalled_clients_do_not_block_sigterm_and_every_log_line_is_json(serve_command, picture):
    hurried = "from isthmus.server.admission import transfer; transfer.STOPPING_SECONDS = 0.2"
    server = serve_command(hurried, ISTHMUS_TIMEOUT="500")
    server.begin("not a target").recv(1)
    reader = server.begin("/v1/decompress?format=bmp", isthmus.compress(picture(1000, 600, "BMP"), quality=0))
    reader.recv(1)
    server.begin("/v1/compress", bytes(100), length=1000, headers="Expect: 100-continue\r\n").recv(1)

    server.process.terminate()
    assert server.process.wait(60) == -signal.SIGTERM
    remark, *requests = map(json.loads, server.process.stderr.read().splitlines())
    assert remark["level"] == "warning"
    assert sorted(line["status"] for line in requests) == [408, 499]


@pytest.mark.parametrize("lag", [0, 60], ids=["dropped", "refused"])
def test_unsent_replies_are_freed_without_the_cycle_collector(serve, png, large_replies, monkeypatch, lag):
    monkeypatch.setattr(pace, "LAG_SECONDS", lag)
    server = serve(max_bytes=100_000, bytes_in_flight=15_000_000)
    server.begin("/v1/compress?quality=10", png).recv(1)
    gc.disable()
    tracemalloc.start()
    try:
        for count in range(1, 5):
            server.begin("/v1/compress?quality=10", png).recv(1)
            server.wait_for(GONE.replace("499", "503") if lag else GONE, count)
        assert tracemalloc.get_traced_memory()[0] < 25_000_000
    finally:
        tracemalloc.stop()
        gc.enable()
