import json
import signal
import socket
import sys

import pytest

from isthmus import cli
from isthmus.format import models
from isthmus.system.machine import available_cores

pytest.importorskip("uvicorn")

from isthmus.server.settings import read_settings


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_sigterm_finishes_the_request_in_hand_and_the_log_is_one_line_each(serve_command, png, isth):
    server = serve_command()
    name = '写真 "1"\n\x1b[2J.png'
    form = '--b\r\nContent-Disposition: form-data; name="file"; filename="写真 %221%22%0A\x1b[2J.png"\r\n\r\n'
    body = form.encode() + png + b"\r\n--b--\r\n"
    headers = "Content-Type: multipart/form-data; boundary=b\r\n"
    connection = server.begin("/v1/compress", body[:100], len(body), headers)
    server.wait_for("bytes_in_flight", 100)

    server.process.terminate()
    server.wait_until_closed()
    connection.sendall(body[100:])
    assert server.reply(connection).content == isth
    assert server.process.wait(60) == -signal.SIGTERM
    [line] = server.process.stderr.read().splitlines()
    assert line.isprintable()
    assert json.loads(line).items() >= {"path": "/v1/compress", "status": 200, "file": name}.items()


def test_serving_needs_no_tensorflow_and_reads_its_settings_from_the_environment(
    serve_command, png, tmp_path
):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    server = serve_command(PYTHONPATH=str(tmp_path), ISTHMUS_MAX_BYTES="20k")
    data = server.post("/v1/compress", content=png).content
    assert server.post("/v1/decompress", content=data).status_code == 200
    assert server.post("/v1/compress", content=bytes(20_001)).status_code == 413


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ISTHMUS_MAX_BYTES", "lots"),
        ("ISTHMUS_MAX_PIXELS", "0"),
        ("ISTHMUS_PIXELS_IN_FLIGHT", "1000"),
        ("ISTHMUS_TIMEOUT", "inf"),
        ("ISTHMUS_API_KEY", ""),
        ("ISTHMUS_API_KEY", "hunter2\n"),
        ("ISTHMUS_SIGNING_KEY", ""),
        ("ISTHMUS_IMAGE_SIZES", "300,600px"),
        ("ISTHMUS_MAX_MEMORY", "0"),
        ("ISTHMUS_ROOT", "missing"),
        ("ISTHMUS_MODELS", "missing"),
        ("ISTHMUS_MODELS", "."),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(monkeypatch, capfd, tmp_path, variable, value):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, value)
    assert cli.run(["serve", "--port", "0"]) != 0
    [line] = capfd.readouterr().err.splitlines()
    assert variable in line
    assert "hunter2" not in line


@pytest.mark.parametrize("shadowing", [False, True])
def test_a_bad_model_stops_the_start_and_is_named(monkeypatch, capfd, tmp_path, shadowing):
    name = models.default_model("psnr").name if shadowing else "broken"
    (tmp_path / f"{name}.safetensors").write_bytes(b"not a model")
    monkeypatch.setenv("ISTHMUS_MODELS", str(tmp_path))
    assert cli.run(["serve", "--port", "0"]) != 0
    message = capfd.readouterr().err
    assert f"{name}.safetensors" in message
    assert ("rename" in message) == shadowing


def test_a_port_in_use_is_one_line(capfd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli.run(["serve", "--port", str(taken.getsockname()[1])]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert "cannot listen on 127.0.0.1" in line


def test_defaults_follow_the_cores_and_the_limits(monkeypatch):
    monkeypatch.setenv("ISTHMUS_MAX_PIXELS", "80000000")
    monkeypatch.setenv("ISTHMUS_PORT", "tcp://127.0.0.1:80")  # as Kubernetes sets it
    settings = read_settings()
    assert (settings.workers, settings.queue) == (available_cores(), 8 * available_cores())
    assert (settings.max_memory, settings.port) == (4_000_000_000, 8000)
    assert read_settings(max_pixels=13_000_000, pixels_in_flight=13_000_000).max_memory == 650_000_000
