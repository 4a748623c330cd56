import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from reference_container import undigested

import isthmus

CHROME = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"
OLD_SAFARI = "image/png,image/svg+xml,image/*;q=0.8,video/*;q=0.8,*/*;q=0.5"
STORED = "image/x-isthmus"
PHOTO, CUTOUT = "/v1/images/2024/a.jpg", "/v1/images/cut out 写真.png"
GRAINY, CHART, KEPT = "/v1/images/grainy", "/v1/images/chart", "/v1/images/kept.jpg"
NOTES = b"A camera", b"A caption"


@pytest.fixture(scope="module")
def original(picture):
    exif = Image.Exif()
    exif[0x010F] = NOTES[0].decode()
    return picture(format="JPEG", exif=exif, xmp=b"<x>%s</x>" % NOTES[1])


@pytest.fixture(scope="module")
def root(tmp_path_factory, original, picture, isth):
    outside = tmp_path_factory.mktemp("images")
    root = outside / "root"
    for name, data in {
        "root/2024/a.jpg.isth": isthmus.compress(original),
        "root/cut out 写真.png.isth": isthmus.compress(picture(mode="RGBA")),
        "root/chart.isth": isthmus.compress(Image.new("RGB", (96, 64), "teal"), coding="graphics"),
        "root/kept.jpg.isth": isthmus.compress(original, lossless=True),
        "root/grainy.isth": isthmus.compress(picture(), coding="graphics", lossless=True),
        "root/kept.isth": isth,
        "root/cut.isth": isth[:-1],
        "root/plain.png": picture(),
        "root/folder.isth/a.isth": isth,
        "root.isth": isth,
        "secret.isth": isth,
        "root-2/secret.isth": isth,
    }.items():
        (outside / name).parent.mkdir(parents=True, exist_ok=True)
        (outside / name).write_bytes(data)
    links = {"out.isth": "../secret.isth", "up": "..", "near": "../root-2", "loop.isth": "loop.isth"}
    for name, target in (links | {"latest": "2024"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.isth")
    return root


@pytest.fixture(scope="module")
def server_options(root):
    return {"root": root}


def fetch(server, target, accept="*/*", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.get(target, headers={"Accept": accept, **headers})


def opened(response):
    assert response.status_code == 200, response.text
    image = Image.open(io.BytesIO(response.content))
    assert response.headers["content-type"] == image.get_format_mimetype()
    return image


@pytest.mark.parametrize(
    ("query", "size"),
    [
        ("", (96, 64)),
        ("width=30&v=2", (30, 20)),
        ("width=30&height=10", (15, 10)),
        ("height=999", (96, 64)),
        ("width=30&dpr=1.5", (45, 30)),
        ("width=16&height=16&fit=cover&gravity=west&dpr=2", (32, 32)),
        ("fbclid=a&width=30&utm_source=b&utm_source=c&strip=false", (30, 20)),
    ],
)
def test_a_picture_has_the_size_asked_for_whatever_else_the_link_holds(server, query, size):
    response = server.get(f"{PHOTO}?{query}")
    assert opened(response).size == size
    assert response.headers["isthmus-width"] == str(size[0])


@pytest.mark.parametrize(
    ("accept", "photo", "cutout", "graphics"),
    [
        (CHROME, "AVIF", "AVIF", "WEBP"),
        ("image/webp,*/*", "WEBP", "WEBP", "WEBP"),
        ("image/avif;q=0.5,image/webp", "WEBP", "WEBP", "WEBP"),
        (OLD_SAFARI, "JPEG", "PNG", "PNG"),
        ("", "JPEG", "PNG", "PNG"),
        ("image/avif;q=0,image/jpeg;q=0,image/*", "PNG", "PNG", "PNG"),
        ("image/jpeg", "JPEG", "JPEG", "JPEG"),
        (f"{STORED};q=0.5,image/webp", "WEBP", "WEBP", "WEBP"),
    ],
)
def test_accept_and_the_kind_of_picture_choose_the_format(server, accept, photo, cutout, graphics):
    formats = [opened(fetch(server, target, accept)).format for target in (PHOTO, CUTOUT, CHART)]
    assert formats == [photo, cutout, graphics]


def test_photographs_are_sent_lossy_and_graphics_exactly(server, root):
    def size(query):
        return len(server.get(f"{PHOTO}?{query}").content)

    for format in "jpg", "webp", "avif":
        assert size(f"format={format}&quality=10") < size(f"format={format}") < size("format=png") / 2
    exact = isthmus.decompress(root / "chart.isth")
    assert np.array_equal(opened(fetch(server, CHART, CHROME)), exact)


def test_graphics_are_sent_lossy_where_that_is_far_smaller_unless_the_link_names_a_format(server):
    exact = server.get(f"{GRAINY}?format=webp")
    assert np.array_equal(opened(exact), opened(server.get(f"{GRAINY}?format=png")))
    for accept, format in (CHROME, "AVIF"), ("image/webp,*/*", "WEBP"), (OLD_SAFARI, "JPEG"):
        response = fetch(server, GRAINY, accept)
        assert opened(response).format == format and len(response.content) < len(exact.content) / 2
    assert opened(fetch(server, GRAINY, "image/png")).format == "PNG"


def test_a_picture_is_found_under_the_name_that_it_had_and_under_its_own(server, root):
    def size_of_stored(name):
        return server.get(f"/v1/images/{name}").headers.get("isthmus-input-size")

    chart, kept = (str((root / name).stat().st_size) for name in ("chart.isth", "kept.jpg.isth"))
    assert [size_of_stored(name) for name in ("chart.png", "chart.JPG", "chart.isth")] == [chart] * 3
    assert size_of_stored("kept.jpg") == kept != size_of_stored("kept.png")
    assert size_of_stored("chart.2024") is None
    assert fetch(server, f"{CHART}.isth", CHROME).headers["content-type"] == STORED


def test_a_stored_jpeg_is_sent_with_its_coefficients_and_without_its_tags(server, serve, root, original):
    for jpeg in (
        server.get(f"{KEPT}?format=jpg").content,
        isthmus.restore(fetch(server, KEPT, STORED).content),
    ):
        assert np.array_equal(Image.open(io.BytesIO(jpeg)), Image.open(io.BytesIO(original)))
        assert not any(note in jpeg for note in NOTES)
    small = fetch(server, f"{KEPT}?width=30", CHROME)
    assert opened(small).width == 30 and not any(note in small.content for note in NOTES)
    assert serve(root=root, send_metadata=True).get(f"{KEPT}?format=jpg").content == original


def test_an_archives_pictures_are_sent_without_their_notes_and_its_other_files_not_at_all(
    serve, tmp_path, picture
):
    exif = Image.Exif()
    exif[0x010F] = NOTES[0].decode()
    png = picture(exif=exif) + NOTES[1]
    for name, file in ("a.png", png), ("a.txt", NOTES[1]):
        (tmp_path / f"{name}.isth").write_bytes(isthmus.compress(file, reversible=True))
    server = serve(root=tmp_path)
    exact = server.get("/v1/images/a.png?format=png")
    assert np.array_equal(opened(exact), Image.open(io.BytesIO(png)))
    assert not any(note in exact.content for note in NOTES)
    assert opened(fetch(server, "/v1/images/a.png", CHROME)).format == "AVIF"
    facts = isthmus.info(fetch(server, "/v1/images/a.png", STORED).content)
    assert (facts.lossless, facts.original, facts.exif_size) == (True, False, 0)
    telling = serve(root=tmp_path, send_metadata=True)
    assert telling.get("/v1/images/a.txt.isth").content == telling.get("/v1/images/missing").content


def test_a_format_too_small_for_the_picture_is_passed_over(serve, tmp_path):
    (tmp_path / "strip.isth").write_bytes(isthmus.compress(Image.new("L", (16_384, 1)), coding="photo"))
    assert opened(fetch(serve(root=tmp_path), "/v1/images/strip", "image/webp,*/*")).format == "JPEG"


def test_a_client_that_names_isthmus_gets_the_stored_picture_unless_it_asks_for_another(server, original):
    both, stripped = f"{STORED},{CHROME}", undigested(isthmus.compress(original, strip=True))
    for query, accept in ("", both), ("width=96", both), ("width=30", STORED):
        response = fetch(server, f"{PHOTO}?{query}", accept)
        assert (response.headers["content-type"], response.content) == (STORED, stripped)
    for query in "width=30", "quality=50", "format=avif":
        assert opened(fetch(server, f"{PHOTO}?{query}", both)).format == "AVIF"


def test_exif_and_xmp_are_sent_only_if_the_setting_allows(server, serve, root):
    telling = serve(root=root, send_metadata=True)
    for format in "jpeg", "png", "webp", "avif", "tiff":
        for query in f"format={format}", f"format={format}&width=30":
            assert not any(note in server.get(f"{PHOTO}?{query}").content for note in NOTES)
            assert all(note in telling.get(f"{PHOTO}?{query}").content for note in NOTES)
    whole = fetch(telling, PHOTO, STORED)
    assert whole.content == (root / "2024/a.jpg.isth").read_bytes()
    assert whole.headers["etag"] != fetch(server, PHOTO, STORED).headers["etag"]


def test_a_known_tag_gets_304_with_the_same_caching_and_no_work(server):
    first = fetch(server, PHOTO, CHROME)
    tag, jobs = first.headers["etag"], server.metric("queue_wait_seconds_count")
    assert (first.headers["cache-control"], first.headers["vary"]) == ("public, max-age=86400", "Accept")
    for sent in tag, f'"other", W/{tag}', "*":
        again = fetch(server, PHOTO, CHROME, if_none_match=sent)
        assert (again.status_code, again.content) == (304, b"")
        assert all(again.headers[name] == first.headers[name] for name in ("etag", "cache-control", "vary"))
    assert server.metric("queue_wait_seconds_count") == jobs
    for query, accept in ("", "*/*"), ("", STORED), ("width=30", CHROME), ("quality=30", CHROME):
        assert fetch(server, f"{PHOTO}?{query}", accept, if_none_match=tag).status_code == 200


def test_if_match_needs_the_very_tag_and_comes_before_if_none_match(server, problem):
    tag = server.get(PHOTO).headers["etag"]
    for sent in tag, f'"other", {tag}', "*":
        assert fetch(server, PHOTO, if_match=sent).status_code == 200
    for sent in '"other"', f"W/{tag}", "":
        problem(fetch(server, PHOTO, if_match=sent, if_none_match=tag), 412)
    assert fetch(server, PHOTO, if_match=tag, if_none_match=tag).status_code == 304


@pytest.mark.parametrize(
    ("target", "accept", "audience", "is_negotiated"),
    [
        (PHOTO, CHROME, "public", True),
        (CUTOUT, OLD_SAFARI, "public", True),
        (PHOTO, STORED, "private", True),
        (PHOTO, "image/tiff", "private", True),
        (CUTOUT, "image/jpeg", "private", True),
        (f"{PHOTO}?format=avif", STORED, "public", False),
        (f"{PHOTO}.isth", CHROME, "public", False),
    ],
)
def test_a_cdn_keeps_a_negotiated_reply_only_if_it_is_known_to_vary(
    server, serve, root, target, accept, audience, is_negotiated
):
    headers = fetch(server, target, accept).headers
    assert headers["cache-control"] == f"{audience}, max-age=86400"
    told = headers.get("vary"), headers.get("cdn-cache-control")
    assert told == (("Accept", "no-store") if is_negotiated else (None, None))
    trusting = fetch(serve(root=root, cdn_varies=True), target, accept).headers
    assert trusting["cache-control"].startswith("public") and "cdn-cache-control" not in trusting
    assert trusting.get("vary") == headers.get("vary")


def test_the_tag_follows_the_content_and_not_the_date(serve, tmp_path):
    server, file, tags = serve(root=tmp_path), tmp_path / "a.isth", []
    for level, date in (100, 1), (100, 2), (140, 2):
        file.write_bytes(isthmus.compress(Image.new("L", (8, 8), level)))
        os.utime(file, (date, date))
        tags.append(server.get("/v1/images/a").headers["etag"])
    assert tags[0] == tags[1] != tags[2]


def test_head_works_wherever_get_does(server):
    paths = [
        path for path, methods in server.get("/openapi.json").json()["paths"].items() if "get" in methods
    ]
    for path in *paths, PHOTO, "/openapi.json", "/", "/docs":
        head, got = server.client.head(path), server.get(path)
        assert (head.status_code, head.content) == (got.status_code, b"")
        for name in "content-type", "etag", *["content-length"] * (path != "/metrics"):
            assert head.headers.get(name) == got.headers.get(name)


def test_nothing_outside_the_root_is_read_and_every_refusal_is_the_same(server, root):
    names = [
        "missing",
        "",
        "plain.png",
        "folder",
        "pipe",
        "loop",
        "2024/a.jpg/",
        "2024/a.jpg.isth/x",
        "x" * 5000,
    ]
    names += ["../secret", "2024/../../secret", "../root/2024/a.jpg", "../root", "./2024/a.jpg"]
    names += ["%2e%2e/secret", "..%2fsecret", "%252e%252e/secret", "..%5csecret", "%c0%ae%c0%ae/secret"]
    names += ["2024/a.jpg%00", f"{root.parent}/secret", f"%2f{root.parent}/secret", "/2024/a.jpg"]
    names += ["out", "up/secret", "near/secret", "up/missing"]
    replies = [server.reply(server.begin(f"/v1/images/{name}", method="GET")) for name in names]
    assert {(reply.status, reply.getheader("cache-control")) for reply in replies} == {(404, "no-store")}
    assert len({reply.content for reply in replies}) == 1
    assert server.get("/v1/images/latest/a.jpg").content == server.get(PHOTO).content


@pytest.mark.parametrize("name", ["out", "near/secret"])
def test_a_link_that_appears_after_the_path_was_checked_is_not_followed(server, monkeypatch, name):
    monkeypatch.setattr(Path, "resolve", lambda path, strict=False: path)
    assert server.get(PHOTO).status_code == 200
    assert server.get(f"/v1/images/{name}").status_code == 404


def test_faults_are_named_and_never_cached(server, serve, problem):
    for target, accept, status, cause in [
        ("/v1/images/cut", "*/*", 422, "cut short"),
        ("/v1/images/cut", STORED, 422, "cut short"),
        (f"{PHOTO}?width=0", "*/*", 422, "width"),
        (f"{PHOTO}?width=1&width=2", "*/*", 422, "2 times"),
        (f"{PHOTO}?width=9&fit=cover", "*/*", 422, "height"),
        (PHOTO, "text/html", 406, "image/jpeg"),
    ]:
        response = fetch(server, target, accept)
        assert cause in problem(response, status)
        assert response.headers["cache-control"] == "no-store" and "etag" not in response.headers
    assert "ISTHMUS_ROOT" in problem(serve().get(PHOTO), 404)


def test_the_key_guards_pictures_unless_they_alone_are_made_public(serve, root, problem):
    closed = serve(root=root, api_key="key", max_age=60)
    problem(fetch(closed, PHOTO, if_none_match="*"), 401)
    assert fetch(closed, PHOTO, authorization="Bearer key").headers["cache-control"] == "private, max-age=60"

    public = serve(root=root, api_key="key", public_images=True, cors_origins="https://app.example")
    response = public.get(f"{PHOTO}?format=png")
    assert response.headers["cache-control"].startswith("public")
    assert set(response.headers["vary"].split(", ")) == {"Origin"}
    problem(public.get("/v1/models"), 401)
    problem(public.post("/v1/decompress"), 401)


def test_pictures_have_the_limits_of_uploads(serve, root, problem):
    assert "pixels" in problem(serve(root=root, max_pixels=1000).get(PHOTO), 413)
    assert "stored file" in problem(serve(root=root, max_bytes=100).get(PHOTO), 413)
    assert "memory" in problem(serve(root=root, max_memory=1000).get(PHOTO), 413)
