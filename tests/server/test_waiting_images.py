"""Requests for stored pictures wait, hold nothing meanwhile, and share their work."""

import io

import pytest
from PIL import Image

import isthmus

JOBS = "queue_wait_seconds_count"


@pytest.fixture
def root(tmp_path, isth):
    (tmp_path / "a.isth").write_bytes(isth)
    return tmp_path


@pytest.fixture
def busy(root, serve, gate, png):
    """Starts a server whose one worker is taken until the gate opens."""

    def start(**options):
        server = serve(root=root, workers=1, **options)
        server.begin("/v1/compress", png)
        server.wait_for("jobs_running", 1)
        return server

    return start


def ask(server, query):
    return server.begin(f"/v1/images/a?{query}", method="GET")


def test_four_visitors_get_every_picture_of_a_page_and_each_is_made_once(busy, gate, png):
    server = busy()
    widths = [*range(1, 61)] * 4
    requests = [ask(server, f"width={width}") for width in widths]
    server.wait_for("images_waiting", 240)
    assert server.metric("bytes_in_flight") == len(png)
    gate.open()
    replies = [server.reply(request) for request in requests]
    assert [Image.open(io.BytesIO(reply.content)).width for reply in replies] == widths
    assert server.metric(JOBS) == 1 + 60


def test_an_upload_keeps_its_places_in_the_queue_and_its_limit(busy, gate, png, problem):
    server = busy(queue=1)
    for width in range(1, 11):
        ask(server, f"width={width}")
    server.wait_for("images_waiting", 10)
    server.wait_for("jobs_queued", 2)  # The other eight are behind any upload.
    upload = server.begin("/v1/compress", png)
    server.wait_for("jobs_queued", 3)
    assert "queue" in problem(server.post("/v1/compress", content=png), 503)
    gate.open()
    assert server.reply(upload).status == 200


def test_only_so_many_different_pictures_may_wait(busy, problem):
    server = busy(image_queue=1)
    ask(server, "width=1"), ask(server, "width=1")
    server.wait_for("images_waiting", 2)
    assert "waiting" in problem(server.get("/v1/images/a?width=2"), 503)
    assert server.get("/v1/images/a.isth").status_code == 200  # which needs no worker


def test_shared_work_outlives_its_first_client_and_is_dropped_with_its_last(busy, gate):
    server = busy()
    first, alone = ask(server, "width=10"), ask(server, "width=20")
    server.wait_for("jobs_queued", 2)
    second = ask(server, "width=10")
    server.wait_for("images_waiting", 3)
    first.close()
    alone.close()
    server.wait_for("images_waiting", 1)
    server.wait_for("jobs_queued", 1)
    gate.open()
    assert server.reply(second).status == 200
    assert server.metric(JOBS) == 1 + 1


def test_a_file_that_is_replaced_during_the_wait_is_sent_as_it_now_is(root, request):
    other = isthmus.compress(Image.new("L", (40, 40)))
    server = request.getfixturevalue("busy")()
    waiting = ask(server, "width=10")
    server.wait_for("jobs_queued", 1)
    (root / "a.isth").write_bytes(other)
    request.getfixturevalue("gate").open()
    reply = server.reply(waiting)
    assert Image.open(io.BytesIO(reply.content)).size == (10, 10)
    assert reply.getheader("etag") == server.get("/v1/images/a?width=10").headers["etag"]


def test_a_reply_that_many_share_is_charged_once(root, picture, request):
    (root / "a.isth").write_bytes(isthmus.compress(picture(800, 600, "BMP"), quality=0))
    server = request.getfixturevalue("busy")(max_bytes=100_000, bytes_in_flight=2_000_000)
    waiting = [ask(server, "format=bmp") for _ in range(4)]
    server.wait_for("images_waiting", 4)
    request.getfixturevalue("gate").open()
    assert [len(server.reply(connection).content) for connection in waiting] == [54 + 800 * 600 * 3] * 4
    server.wait_for("bytes_in_flight", 0)


def test_recent_results_are_kept_within_their_limit(serve, root):
    def made(server, widths):
        before = server.metric(JOBS)
        for width in widths:
            assert server.get(f"/v1/images/a?width={width}").headers["isthmus-width"] == str(width)
        return server.metric(JOBS) - before

    server = serve(root=root, image_cache="30k")  # room for about a dozen of these
    assert made(server, [1, 2, 1, 2]) == server.metric("image_cache_hits_total") == 2
    assert made(server, [width for other in range(3, 21) for width in (other, 1)]) == 18
    assert (made(server, [1]), made(server, [2])) == (0, 1)
    assert made(serve(root=root, image_cache="0"), [1, 1]) == 2
