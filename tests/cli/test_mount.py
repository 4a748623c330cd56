import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

import isthmus
from isthmus.archive.mount import Originals
from isthmus.archive.store import Store

pytestmark = pytest.mark.skipif(os.name != "posix", reason="FUSE needs a POSIX system")
needs_fuse = pytest.mark.skipif(
    not (find_spec("mfusepy") and shutil.which("fusermount3") and os.access("/dev/fuse", os.W_OK)),
    reason="needs the mount extra, fuse3 and /dev/fuse",
)


@pytest.fixture(autouse=True)
def store(library, cli):
    Path("album/link").symlink_to("2024/b.jpg")
    assert cli("archive", "album", "-o", "store").status == 0


@contextmanager
def mounted():
    command = [sys.executable, "-m", "isthmus", "mount", "store", "view"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not os.path.ismount("view"):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@needs_fuse
def test_the_mount_shows_the_originals_read_only_until_sigterm(snapshot):
    with mounted() as process:
        assert snapshot("view") == snapshot("album")
        for change in (
            Path("view/new").touch,
            Path("view/a.jpg").unlink,
            lambda: os.truncate("view/a.jpg", 0),
        ):
            with pytest.raises(OSError) as raised:
                change()
            assert raised.value.errno == errno.EROFS
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert not os.path.ismount("view") and not any(Path("view").iterdir())


@needs_fuse
def test_a_damaged_file_is_an_io_error_and_the_rest_still_work():
    for name in "a.jpg.isth", "2024/clip.mov":
        data = Path("store", name).read_bytes()
        Path("store", name).write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    Path("store/a.xmp").unlink()
    with mounted() as process:
        for name in "a.jpg", "2024/clip.mov", "a.xmp":
            with pytest.raises(OSError) as raised:
                Path("view", name).read_bytes()
            assert raised.value.errno == errno.EIO
        assert Path("view/link").read_bytes() == Path("album/2024/b.jpg").read_bytes()
        process.terminate()
        assert len(set(process.stderr.readlines())) == 3


@needs_fuse
def test_the_mount_hides_no_files_and_not_its_store(cli):
    cli("mount", "store", "album").fails_with("not empty")
    cli("mount", "store", "store/view").fails_with("overlap", 2)


def test_a_missing_binding_prints_the_install_line(process):
    result = process("mount", "store", "view", setup="import sys; sys.modules['mfusepy'] = None")
    result.fails_with('pip install ".[mount]"')


def test_only_reading_decodes_and_the_cache_keeps_to_its_size():
    def decode(coded, entry):
        decoded.append(entry.path)
        yield isthmus.restore(coded)

    def read(path, handle=None):
        opened = handle or originals.open(path, os.O_RDONLY)
        assert originals.read(path, 100, 700, opened) == Path(f"album{path}").read_bytes()[700:800]
        if not handle:
            originals.release(path, opened)

    decoded, room_for_one = [], max(Path("album", name).stat().st_size for name in ("a.jpg", "2024/b.jpg"))
    originals = Originals(Store(Path("store")), decode, room_for_one, print)
    for name in originals.readdir("/2024", 0)[2:]:
        if Path("album/2024", name).is_file():
            assert originals.getattr(f"/2024/{name}")["st_size"] == Path("album/2024", name).stat().st_size
    assert decoded == []

    for path in "/a.jpg", "/a.jpg", "/2024/b.jpg", "/a.jpg":
        read(path)
    assert decoded == ["a.jpg", "2024/b.jpg", "a.jpg"]

    held = originals.open("/a.jpg", os.O_RDONLY)
    read("/2024/b.jpg")  # which pushes the open file out of memory
    read("/a.jpg", held)
    assert decoded[3:] == ["2024/b.jpg"]
