import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isthmus.cli import run


@dataclass
class Result:
    status: int
    stdout: bytes
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def fails_with(self, text, status=1):
        """One line that names the cause, and nothing else."""
        assert (self.status, self.stdout) == (status, b""), self.stderr
        assert len(self.stderr.splitlines()) == 1, self.stderr
        assert text in self.stderr


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfdbinary):
    """Run a command line in this process."""

    def call(*arguments):
        handler = signal.getsignal(signal.SIGTERM)
        try:
            status = run([str(argument) for argument in arguments])
        finally:
            signal.signal(signal.SIGTERM, handler)
        stdout, stderr = capfdbinary.readouterr()
        return Result(status, stdout, stderr.decode())

    return call


@pytest.fixture
def process():
    """Run `python -m isthmus` in a new process, after the Python code in `setup`."""

    def call(*arguments, setup="", **options):
        program = f"{textwrap.dedent(setup)}\nimport runpy; runpy.run_module('isthmus', run_name='__main__')"
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
        done = subprocess.run([sys.executable, "-c", program, *arguments], **options)
        return Result(done.returncode, done.stdout or b"", (done.stderr or b"").decode())

    return call


@pytest.fixture
def picture():
    """Save a small textured picture, a different one at each call."""
    generator = np.random.default_rng(0)

    def save(name, size=(64, 48), mode="RGB", **options):
        coarse = generator.integers(0, 256, (size[1] // 4, size[0] // 4, len(mode)), dtype=np.uint8)
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(coarse.squeeze()).resize(size, Image.Resampling.BICUBIC).save(path, **options)
        return path

    return save


@pytest.fixture
def snapshot():
    """All that a restored folder must share with its original, read without the code under test."""

    def describe(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path), os.name == "posix" and status.st_mtime_ns  # noqa: PTH115
        return path.is_file() and path.read_bytes(), status.st_mode, status.st_mtime_ns

    def take(top):
        below = (Path(folder, name) for folder, *names in os.walk(top) for name in sum(names, []))  # noqa: RUF017
        return {path.relative_to(top).as_posix(): describe(path) for path in (Path(top), *below)}

    return take


@pytest.fixture
def library(picture):
    """A small folder named album, with a little of everything that any system can hold."""
    for name in ("a.jpg", "2024/b.jpg", "2024/c.png"):
        picture(f"album/{name}", (160, 120))
    Path("album/2024/empty folder").mkdir()
    Path("album/empty").touch()
    Path("album/2024/clip.mov").write_bytes(bytes(range(256)) * 40)
    Path("album/a.xmp").write_text("five stars")
    Path("album/a.xmp").chmod(0o400)
    for index, path in enumerate([Path("album"), *Path("album").rglob("*")]):
        os.utime(path, ns=(0, 10**18 + 100 * index))


@pytest.fixture
def files():
    """Every file under a folder, hidden ones included, as relative names."""
    return lambda folder=".": {
        path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()
    }
