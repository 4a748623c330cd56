"""What only a real process shows: pipes, terminals, signals and imports."""

import io
import os
import re
import signal
from pathlib import Path

import pytest
from PIL import Image

import isthmus

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")

REPORT_IMPORTS = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
HEAVY = {"rich", "pydantic", "tensorflow", "ray", "fastapi", "importlib.metadata"}


@pytest.fixture
def terminal():
    """A terminal's descriptor, and a function that returns what it has been sent."""
    screen, device = os.openpty()
    os.set_blocking(screen, False)
    with os.fdopen(screen, "rb") as reader:
        yield device, lambda: (reader.read() or b"").decode()
    os.close(device)


def test_a_pipeline_carries_only_the_data(process, picture):
    source = picture("a.png").read_bytes()
    packed = process("compress", "-", input=source)
    assert (packed.status, packed.stdout, packed.stderr) == (0, isthmus.compress(source), "")
    restored = process("decompress", "-", "-o", "-", input=packed.stdout)
    assert Image.open(io.BytesIO(restored.stdout)).tobytes() == isthmus.decompress(packed.stdout).tobytes()


@posix_only
def test_a_file_redirected_in_is_an_input_too(process, picture):
    with picture("scan", format="PNG").open("rb") as source:
        process("compress", "-", "-o", "scan", "--force", stdin=source).fails_with("replace the input")


@posix_only
def test_a_reader_that_has_gone_ends_the_command_quietly(process, picture):
    reader, writer = os.pipe()
    os.close(reader)
    result = process("compress", picture("a.png"), "-o", "-", stdout=writer)
    os.close(writer)
    assert (result.status, result.stderr) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error(process, picture):
    with Path("/dev/full").open("wb") as full:
        process("compress", picture("a.png"), "-o", "-", stdout=full).fails_with("No space left")


@posix_only
def test_a_terminal_gets_a_progress_bar_and_never_binary_data(process, picture, terminal):
    device, sent = terminal
    process("compress", picture("a.png"), "-o", "-", stdout=device).fails_with("terminal", 2)
    assert sent() == ""

    Path("[red]bad.png").write_bytes(b"junk")
    process("compress", ".", stderr=device, env={**os.environ, "TERM": "xterm", "NO_COLOR": "1"})
    screen = sent()
    assert "2/2" in screen and "[red]bad.png" in screen and "1 failed" in screen


@posix_only
@pytest.mark.parametrize(
    ("name", "source", "left"),
    [
        ("SIGINT", "a.png", set()),
        ("SIGTERM", "a.png", set()),
        ("SIGINT", ".", {"a.png.isth"}),
        ("SIGTERM", ".", {"a.png.isth"}),
    ],
)
def test_a_signal_during_a_write_leaves_only_whole_files(name, source, left, process, picture, files):
    picture("a.png")
    setup = f"""
        import os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.fsync = lambda _: (os.kill(os.getpid(), signal.{name}), time.sleep(0.3))
    """
    result = process("compress", source, setup=setup)
    assert result.status == -getattr(signal, name)
    assert "Traceback" not in result.stderr
    assert files() == {"a.png", *left}
    for output in left:
        assert Path(output).read_bytes() == isthmus.compress("a.png")


def test_a_cold_start_imports_only_what_it_needs(process, picture):
    imported = set(process("compress", picture("a.png"), setup=REPORT_IMPORTS).stderr.split())
    assert "numpy" in imported and not imported & {*HEAVY, "safetensors"}
    imported = set(process("--help", setup=REPORT_IMPORTS).stderr.split())
    assert "click" in imported and not imported & {*HEAVY, "numpy"}


def test_info_opens_no_model(process, picture):
    Path("a.isth").write_bytes(isthmus.compress(picture("a.png")))
    result = process(
        "info", "a.isth", setup=f"{REPORT_IMPORTS}\nimport isthmus._core\ndel isthmus._core.open_model"
    )
    assert b"(perceptual-" in result.stdout
    assert not set(result.stderr.split()) & {"numpy"}


@pytest.mark.parametrize(
    ("arguments", "package", "extra"),
    [
        (["serve"], "uvicorn", "server"),
        (["train", ".", "-o", "model.safetensors"], "tensorflow", "train"),
        (["eval", "."], "scipy", "eval"),
        (["compress", ".", "--ray", "local"], "ray", "ray"),
    ],
)
def test_a_missing_extra_prints_the_install_line(arguments, package, extra, process, picture):
    picture("a.png")
    result = process(*arguments, setup=f"import sys; sys.modules['{package}'] = None")
    result.fails_with(f'pip install ".[{extra}]"')


def test_a_batchs_threads_import_nothing_of_ours(process, picture):
    """Imports that cross between threads can leave one of them with half a module."""
    for name in ("a.png", "b.tif", "c.jpg", "d.webp", "e.gif"):
        picture(f"in/{name}", (8, 8))
    setup = """
        import sys, threading

        def watch(event, arguments):
            if event == "import" and threading.current_thread() is not threading.main_thread():
                print("imported", arguments[0], file=sys.stderr)

        sys.addaudithook(watch)
    """
    for command in ("compress in -o out --lossless", "verify out --against in", "decompress out -o back"):
        result = process(*command.split(), setup=setup)
        assert result.status == 0 and not re.findall(r"imported (?:isthmus|numpy$)", result.stderr, re.M)
