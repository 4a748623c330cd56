import dataclasses
import io
import json
import shutil
from email.message import EmailMessage
from importlib.resources import files
from urllib.parse import unquote

import pytest
import reference_container as container
from PIL import Image

import isthmus
from isthmus import cli
from isthmus.format import decoding, models


@pytest.fixture(scope="module")
def tagged_jpeg(picture):
    exif = Image.Exif()
    exif.update({0x010F: "A camera", 0x0112: 6})
    return picture(format="JPEG", exif=exif)


def run_command(tmp_path, command, data, flags, output):
    (tmp_path / "input").write_bytes(data)
    assert cli.run([command, str(tmp_path / "input"), "-o", str(tmp_path / output), *flags.split()]) == 0
    return (tmp_path / output).read_bytes()


@pytest.mark.parametrize(
    ("query", "flags"),
    [
        ("", ""),
        ("quality=32.5", "-q 32.5"),
        ("tune=psnr", "--tune psnr"),
        ("target_size=1.5k", "--target-size 1.5k"),
        ("strip=true", "--strip"),
        ("model={psnr}", "--model {psnr}"),
    ],
)
def test_compress_gives_the_bytes_of_the_command_line(server, tagged_jpeg, tmp_path, query, flags):
    psnr = models.default_model("psnr").name
    response = server.post("/v1/compress?" + query.format(psnr=psnr), content=tagged_jpeg)
    assert response.content == run_command(
        tmp_path, "compress", tagged_jpeg, flags.format(psnr=psnr), "a.isth"
    )


@pytest.mark.parametrize(
    ("query", "flags", "output"),
    [
        ("", "", "a.png"),
        ("format=jpeg", "", "a.jpg"),
        ("format=webp&scale=4", "--scale 4", "a.webp"),
        ("format=JPG&width=20&quality=40", "--width 20 -q 40", "a.jpg"),
        (
            "width=9&height=9&fit=cover&gravity=north&dpr=2",
            "--width 9 --height 9 --fit cover --gravity north --dpr 2",
            "a.png",
        ),
        ("height=30&strip=true", "--height 30 --strip", "a.png"),
    ],
)
def test_decompress_gives_the_bytes_of_the_command_line(server, tagged_jpeg, tmp_path, query, flags, output):
    isth = isthmus.compress(tagged_jpeg)
    response = server.post(f"/v1/decompress?{query}", content=isth)
    assert response.content == run_command(tmp_path, "decompress", isth, flags, output)
    image = Image.open(io.BytesIO(response.content))
    assert response.headers["content-type"] == image.get_format_mimetype()
    assert (int(response.headers["isthmus-width"]), int(response.headers["isthmus-height"])) == image.size
    assert (image.size == (64, 96)) == (not flags)
    assert (b"A camera" in response.content) == ("strip" not in query)


def test_headers_describe_the_upright_picture(server, tagged_jpeg):
    response = server.post("/v1/compress", content=tagged_jpeg)
    headers = response.headers
    assert (headers["isthmus-width"], headers["isthmus-height"]) == ("64", "96")
    assert headers["isthmus-input-size"] == str(len(tagged_jpeg))
    assert headers["isthmus-output-size"] == str(len(response.content))
    assert headers["isthmus-model-id"] == isthmus.info(response.content).model_id
    assert "codec;dur=" in headers["server-timing"]
    assert "isthmus-notices" not in headers


def test_notices_reach_the_client(server, picture):
    data = isthmus.compress(picture(mode="RGBA"))
    response = server.post("/v1/decompress?format=jpeg", content=data)
    [notice] = json.loads(response.headers["isthmus-notices"])
    assert "white" in notice


@pytest.mark.parametrize(
    "content_type",
    [
        "application/x-www-form-urlencoded",
        "application/json",
        "image/jpeg",
        "multipart/form-data",
        "multipart/form-data; boundary=unused",
        b'\xff;;="',
    ],
)
def test_a_raw_body_works_whatever_its_content_type(server, png, isth, content_type):
    assert server.post("/v1/compress", content=png, headers={"Content-Type": content_type}).content == isth


def test_chunked_and_multipart_bodies_work(server, png, isth):
    assert server.post("/v1/compress", content=iter([png[:99], png[99:]])).content == isth
    assert server.post("/v1/compress", files={"file": ("a.png", png)}).content == isth
    assert server.post("/v1/compress", files={"file": (None, png)}).content == isth
    assert server.post("/v1/decompress", files={"file": isth}).headers["content-type"] == "image/png"


def test_info_gives_every_field_of_the_library(server, isth):
    expected = json.loads(json.dumps(dataclasses.asdict(isthmus.info(isth))))
    assert server.post("/v1/info", files={"file": isth}).json() == expected


@pytest.mark.parametrize(
    ("accept", "subtype"),
    [
        ("", "png"),
        ("*/*", "png"),
        ("image/*", "png"),
        ("application/octet-stream", "png"),
        ("application/json, text/plain, */*", "png"),
        ("IMAGE/JPEG", "jpeg"),
        ("image/webp, */*", "webp"),
        ("image/png;q=0.5, image/jpeg; q=0.9", "jpeg"),
        ("image/png;q=0, image/*", "jpeg"),
        ("image/webp;q=nan, image/jpeg;q=.", "jpeg"),
    ],
)
def test_accept_chooses_the_format(server, isth, accept, subtype):
    response = server.post("/v1/decompress", content=isth, headers={"Accept": accept})
    assert response.headers["content-type"] == f"image/{subtype}"
    assert response.headers["vary"] == "Accept"


def test_format_wins_over_accept_and_an_impossible_accept_is_refused(server, isth, problem):
    headers = {"Accept": "text/html"}
    assert server.post("/v1/decompress?format=png", content=isth, headers=headers).status_code == 200
    assert "image/png" in problem(server.post("/v1/decompress", content=isth, headers=headers), 406)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ("photo.final.png", "photo.final.isth"),
        ('写真 "1".png', '写真 "1".isth'),
        ("a\r\nSet-Cookie: b.png", "a  Set-Cookie: b.isth"),
        ("../../50%;x.png", "50%;x.isth"),
        ("gpj\u202e.png", "gpj.isth"),
        ("..", "image.isth"),
        ("写" * 300 + ".png", "写" * 66 + ".isth"),
    ],
)
def test_any_file_name_gives_a_valid_content_disposition(server, png, sent, expected):
    header = server.post("/v1/compress", files={"file": (sent, png)}).headers["content-disposition"]
    message = EmailMessage()
    message["Content-Disposition"], _, exact = header.partition("; filename*=UTF-8''")
    assert header.isascii()
    assert not message["Content-Disposition"].defects
    assert message.get_filename().endswith(".isth")
    assert (unquote(exact) or message.get_filename()) == expected


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("compress?quality=101", "quality"),
        ("compress?quality=nan", "quality"),
        ("compress?qualty=50", "qualty"),
        ("compress?tune=fast", "perceptual"),
        ("compress?target_size=big", "big"),
        ("compress?target_size=3", "smallest"),
        ("compress?target_size=2k&quality=75", "not both"),
        ("compress?url=photo.png", "url"),
        ("decompress?scale=3", "scale"),
        ("decompress?format=eps", "png"),
        ("info?a%0Ab=1", "no option"),
        ("compress?quality=30&quality=90", "'quality' is given 2 times"),
        ("decompress?scale=2&sc%61le=2", "'scale' is given 2 times"),
    ],
)
def test_a_bad_option_is_named(server, png, problem, target, cause):
    assert cause in problem(server.post(f"/v1/{target}", content=png), 422)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("/v1/compress?model=" + "x" * 30_000, "choose from"),
        ("/v1/compress?target_size=" + "9+" * 15_000, "is not a size"),
        ("/v1/compress?" + "%00" * 10_000, "no option"),
        ("/v1/compress?" + "&".join(map(str, range(5000))), "no option"),
        ("/" + "x" * 30_000, "Not Found"),
    ],
    ids=lambda text: text[:20],
)
def test_neither_an_error_nor_its_log_line_repeats_a_long_input(server, caplog, target, cause):
    caplog.set_level("INFO", "isthmus.access")
    response = server.post(target)
    assert cause in response.json()["detail"]
    assert len(response.content) < 600
    server.get("/health")  # on the same connection, so the line has been written
    assert any(cause in line for line in caplog.messages)
    assert max(map(len, caplog.messages)) < 1000


@pytest.mark.parametrize("route", ["compress", "decompress", "info"])
def test_the_wrong_kind_of_file_is_415_and_a_damaged_one_422(server, png, isth, problem, route):
    right, wrong = (png, isth) if route == "compress" else (isth, png)
    for body in b"", b"some text", b"%!PS-Adobe-3.0 EPSF-3.0\n", wrong:
        problem(server.post(f"/v1/{route}", content=body), 415)
    problem(server.post(f"/v1/{route}", content=right, headers={"Content-Encoding": "gzip"}), 415)
    problem(server.post(f"/v1/{route}", content=right[: len(right) // 2]), 422)


def test_a_bad_form_is_refused_and_no_part_of_it_ignored(server, png, problem):
    def post(**body):
        return problem(server.post("/v1/compress", **body), 422)

    assert "'image'" in post(files={"image": png})
    assert "'quality'" in post(files={"file": png}, data={"quality": "30"})
    assert "several" in post(files=[("file", png), ("file", png)])
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    unfinished = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + png
    assert "cut short" in post(content=unfinished, headers=form)
    assert "malformed" in post(content=b"--b\r\n\0\0\0", headers=form)


def test_unknown_routes_and_methods_are_problems_too(server, problem):
    problem(server.get("/v2/compress"), 404)
    problem(server.get("/static/..%2Fapp.py"), 404)
    problem(server.get("/v1/compress"), 405)


def test_a_fault_in_the_codec_is_a_500_that_reveals_nothing_and_frees_its_worker(
    serve, png, problem, monkeypatch
):
    server = serve(workers=1)
    monkeypatch.setattr(isthmus, "compress", lambda *_, **__: {}["a secret"])
    assert "secret" not in problem(
        server.post("/v1/compress", content=png, headers={"Connection": "close"}), 500
    )
    monkeypatch.undo()
    assert server.post("/v1/compress", content=png).status_code == 200
    assert server.metric('requests_total{route="/v1/compress",status="500"}') == 1


def test_a_file_from_an_unknown_model_names_the_model(server, isth, problem):
    foreign = container.rewritten(isth, model_id="0123456789ab")
    assert "0123456789ab" in problem(server.post("/v1/decompress", content=foreign), 422)
    assert server.post("/v1/info", content=foreign).json()["model_name"] is None


def test_own_models_are_chosen_by_name_and_never_by_path(serve, png, problem, tmp_path, monkeypatch):
    # A shipped model that the service is told nothing of stands in for a user's own.
    own, default = models.default_model("psnr"), models.default_model("perceptual")
    path = tmp_path / "scans.safetensors"
    shutil.copy(files("isthmus.models") / "pretrained" / f"{own.name}.safetensors", path)
    monkeypatch.setattr(models, "shipped_models", lambda: (default,))
    server = serve(models=tmp_path)

    assert server.get("/v1/models").json() == [
        {"name": default.name, "id": default.id, "tune": "perceptual", "shipped": True},
        {"name": "scans", "id": own.id, "tune": "psnr", "shipped": False},
    ]
    data = server.post("/v1/compress?model=scans", content=png).content
    assert data == isthmus.compress(png, model=path)
    assert server.post("/v1/info", content=data).json()["model_name"] == "scans"
    assert server.post("/v1/decompress", content=data).headers["isthmus-model-id"] == own.id
    assert own.id in problem(server.post(f"/v1/decompress?model={default.name}", content=data), 422)
    for name in str(path), path.name, "../scans":
        assert "choose from" in problem(server.post("/v1/compress", params={"model": name}, content=png), 422)


def test_metrics_count_requests_by_route_and_bytes_saved(serve, png, isth):
    server = serve()
    server.post("/v1/compress", content=png)
    server.post("/v1/compress", content=b"text")
    server.get("/made/up")
    server.wait_for('requests_total{route="other",status="404"}', 1)
    assert server.metric('requests_total{route="/v1/compress",status="200"}') == 1
    assert server.metric('request_seconds_count{route="/v1/compress"}') == 2
    assert server.metric("queue_wait_seconds_count") == 1
    assert server.metric("saved_bytes") == len(png) - len(isth)


@pytest.mark.parametrize(
    "options", [{"target_score": 60}, {"lossless": True}, {"max_error": 2}, {"coding": "graphics"}]
)
def test_the_codings_options_give_the_librarys_bytes(server, png, isth, options):
    reply = server.post("/v1/compress", params=options, content=png)
    assert reply.content == isthmus.compress(png, **options) != isth


@pytest.mark.filterwarnings("ignore:.*cut short")
@pytest.mark.parametrize("options", [{"lossless": True}, {"max_error": 2}])
def test_a_jpeg_that_cannot_be_drawn_is_stored_whenever_the_library_stores_it(server, picture, options):
    cut = picture(format="JPEG", progressive=True)[:100]
    assert server.post("/v1/compress", params=options, content=cut).content == isthmus.compress(
        cut, **options
    )


def test_texture_is_the_clients_choice_but_stored_pictures_never_have_it(
    serve, png, isth, tmp_path, monkeypatch
):
    asked, decode = [], decoding.decode

    def noting(file, *arguments):
        asked.append(file.settings.texture)
        return decode(file, *arguments)

    (tmp_path / "a.isth").write_bytes(isth)
    server = serve(root=tmp_path)
    plain = server.post("/v1/compress?texture=false", content=png).content
    assert plain == isthmus.compress(png, texture=False)
    monkeypatch.setattr(decoding, "decode", noting)
    server.post("/v1/decompress", content=isth)
    server.post("/v1/decompress?texture=false", content=isth)
    server.get("/v1/images/a?texture=true")
    assert asked == [True, False, False]


def test_a_jpeg_goes_there_and_back_byte_for_byte(server, picture, isth):
    jpeg = picture(format="JPEG")
    stored = server.post("/v1/compress?lossless=true", content=jpeg).content
    reply = server.post("/v1/decompress?format=original", content=stored)
    assert (reply.headers["content-type"], reply.content) == ("image/jpeg", jpeg)
    assert server.post("/v1/info", content=stored).json()["original"] is True
    assert server.post("/v1/decompress?format=original", content=isth).status_code == 422


@pytest.mark.parametrize(
    ("name", "media_type", "width"),
    [("a.png", "image/png", "96"), ("a.pdf", "application/octet-stream", None)],
)
def test_any_file_goes_there_and_back_under_its_name(server, png, picture, problem, name, media_type, width):
    file = png if width else b"%PDF-1.4\n" + picture(format="JPEG") + b"%%EOF"
    stored = server.post("/v1/compress?reversible=true", files={"file": (name, file)})
    assert stored.content == isthmus.compress(file, reversible=True)
    back = server.post("/v1/decompress?format=original", files={"file": (f"{name}.isth", stored.content)})
    assert (back.headers["content-type"], back.content) == (media_type, file)
    for reply, saved_as in (stored, f"{name}.isth"), (back, name):
        assert reply.headers["content-disposition"] == f'attachment; filename="{saved_as}"'
        assert reply.headers.get("isthmus-width") == width
    facts = server.post("/v1/info", content=stored.content).json()
    assert (facts["original"], facts["original_size"], facts["has_picture"]) == (True, len(file), bool(width))
    assert server.post("/v1/decompress", content=stored.content).status_code == (200 if width else 415)
    assert "strip" in problem(server.post("/v1/compress?reversible=true&strip=true", content=file), 422)


def test_depth_is_kept_on_request(server):
    file = io.BytesIO()
    Image.linear_gradient("L").convert("I").point(lambda value: value * 200).convert("I;16").save(file, "PNG")
    stored = server.post("/v1/compress?keep_depth=true&coding=photo", content=file.getvalue()).content
    assert stored == isthmus.compress(file.getvalue(), keep_depth=True, coding="photo")
    assert (
        Image.open(io.BytesIO(server.post("/v1/decompress?format=png", content=stored).content)).mode
        == "I;16"
    )
