import gc
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import reference_container as container

import isthmus

CHUNKED = "Transfer-Encoding: chunked\r\n"


@pytest.fixture(scope="module")
def server_options():
    return {"max_bytes": 1000}


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_a_body_may_be_exactly_the_limit(serve, png, problem):
    server = serve(max_bytes=len(png))
    assert server.post("/v1/compress", content=png).status_code == 200
    assert f"{len(png):,} bytes" in problem(server.post("/v1/compress", content=png + b"\0"), 413)


def test_a_declared_excess_is_refused_before_the_client_is_told_to_continue(server):
    connection = server.begin("/v1/compress", length=1001, headers="Expect: 100-continue\r\n")
    assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("route", ["/v1/compress", "/v1/decompress", "/v1/info", "/page/original"])
@pytest.mark.parametrize("content_type", ["image/png", "multipart/form-data; boundary=b"])
def test_a_chunked_body_is_refused_while_it_is_still_coming(server, route, content_type):
    start = chunk(b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n') + chunk(bytes(1000))
    connection = server.begin(route, start, headers=f"{CHUNKED}Content-Type: {content_type}\r\n")
    assert server.reply(connection).status == 413


def test_a_client_that_sends_everything_before_reading_still_gets_its_refusal(server):
    connection = server.begin("/v1/compress", bytes(20_000_000), headers="Connection: close\r\n")
    assert server.reply(connection).status == 413


def test_too_many_pixels_are_refused_from_the_header_alone(serve, png, problem):
    server = serve()
    ihdr = b"IHDR" + struct.pack(">II", 10_000, 5001) + png[24:29]
    huge_png = png[:12] + ihdr + struct.pack(">I", zlib.crc32(ihdr)) + png[33:]
    huge_isth = container.write(container.Header(10_000, 5001, 3, False, "00" * 6, 0), [b""] * 6)
    for route, body in [("compress", huge_png), ("decompress?scale=32", huge_isth), ("info", huge_isth)]:
        assert "10000x5001" in problem(server.post(f"/v1/{route}", content=body), 413)
    assert server.metric("queue_wait_seconds_count") == 0


def test_overflow_gets_503_while_health_and_info_still_answer(serve, gate, png, isth, problem):
    server = serve(workers=2, queue=1)
    held = [server.begin("/v1/compress", png) for _ in range(3)]
    server.wait_for("jobs_queued", 1)
    assert server.metric("jobs_running") == 2

    refused = server.post("/v1/compress", content=png)
    assert "queue" in problem(refused, 503)
    assert int(refused.headers["retry-after"]) > 0
    assert server.reply(server.begin("/v1/decompress", length=1000)).status == 503  # with no body read
    assert server.get("/health").json() == {"status": "ok"}
    assert server.post("/v1/info", content=isth).status_code == 200

    gate.open()
    assert [server.reply(connection).content for connection in held] == [isth] * 3


def test_a_burst_at_four_times_capacity_gets_only_200_and_503(serve, png):
    server = serve(workers=1, queue=2)
    with ThreadPoolExecutor(12) as clients:
        replies = clients.map(lambda _: server.reply(server.begin("/v1/compress", png)).status, range(36))
        assert set(replies) - {503} == {200}
    server.wait_for("bytes_in_flight", 0)
    assert server.metric("pixels_in_flight") == 0


def test_the_pixel_budget_holds_pictures_back_in_order(serve, gate, picture):
    server = serve(workers=4, max_pixels=15_000, pixels_in_flight=15_000)
    held = []
    for queued, side in enumerate([100, 100, 64]):  # the last would fit, but may not overtake
        held.append(server.begin(f"/v1/compress?quality={queued}", picture(side, side)))
        server.wait_for("jobs_queued", queued)
        server.wait_for("pixels_in_flight", 10_000)
    assert [call["quality"] for call in gate.calls] == [0]
    gate.open()
    assert [server.reply(connection).status for connection in held] == [200] * 3


def test_work_is_charged_the_librarys_estimate_and_waits_for_that_memory(serve, gate, png):
    needed = isthmus.memory_to_compress(png, threads=4)
    server = serve(workers=4, max_memory=2 * needed + 1)
    held = [server.begin("/v1/compress", png) for _ in range(3)]
    server.wait_for("jobs_queued", 1)
    assert server.metric("memory_in_flight_bytes") == 2 * needed
    gate.open()
    assert [server.reply(connection).status for connection in held] == [200] * 3
    assert [call["max_memory"] for call in gate.calls] == [needed] * 3


def test_work_that_needs_more_than_all_the_memory_is_refused(serve, png, isth, problem):
    server = serve(max_memory=1000)
    assert "memory" in problem(server.post("/v1/compress", content=png), 413)
    assert "memory" in problem(server.post("/v1/decompress", content=isth), 413)


def test_a_small_file_that_holds_one_over_the_limit_is_refused_before_the_queue(serve, picture, problem):
    jpeg = picture(8, 8, "JPEG") + bytes(100_000)
    server, stored = serve(max_bytes=50_000), isthmus.compress(jpeg, lossless=True)
    for format in "original", "png":
        refusal = server.post(f"/v1/decompress?format={format}", content=stored)
        assert f"{len(jpeg):,} bytes" in problem(refusal, 413)
    reversible = isthmus.compress(bytes(100_001), reversible=True)
    assert "100,001 bytes" in problem(server.post("/v1/decompress?format=original", content=reversible), 413)
    assert server.metric("queue_wait_seconds_count") == 0


def test_a_lone_picture_gets_every_core_and_later_ones_share(serve, gate, png):
    server = serve(workers=4)
    held = []
    for running in range(1, 5):
        held.append(server.begin("/v1/compress", png))
        server.wait_for("jobs_running", running)
    gate.open()
    assert [server.reply(connection).status for connection in held] == [200] * 4
    assert sorted(call["threads"] for call in gate.calls) == [1, 1, 2, 4]


def test_a_client_that_has_gone_is_dropped_from_the_queue(serve, gate, png):
    server = serve(workers=1)
    running = server.begin("/v1/compress?quality=10", png)
    server.wait_for("jobs_running", 1)
    waiting = server.begin("/v1/compress?quality=20", png)
    server.wait_for("jobs_queued", 1)
    waiting.close()
    server.wait_for("jobs_queued", 0)

    running.close()
    server.wait_for('requests_total{route="/v1/compress",status="499"}', 2)
    assert server.metric("jobs_running") == 1  # its thread still holds the memory
    gate.open()
    assert server.post("/v1/compress?quality=30", content=png).status_code == 200
    assert [call["quality"] for call in gate.calls] == [10, 30]


@pytest.mark.parametrize("as_form", [False, True])
def test_uploads_are_freed_without_waiting_for_the_cycle_collector(serve, png, as_form):
    server = serve()
    padding = bytes(2_000_000)
    bodies = [png + padding, png[:5000] + padding, padding]
    headers = ""
    if as_form:
        headers = "Content-Type: multipart/form-data; boundary=b\r\n"
        part = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n%s\r\n--b--\r\n'
        bodies = [part % body for body in bodies]

    def send_all():
        return [server.reply(server.begin("/v1/compress", body, headers=headers)).status for body in bodies]

    assert send_all() == [200, 422, 415]
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(3):
            send_all()
        server.wait_for("bytes_in_flight", 0)
        assert tracemalloc.get_traced_memory()[0] < len(padding)
    finally:
        tracemalloc.stop()
        gc.enable()
