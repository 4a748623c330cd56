import errno
import os
import stat
from pathlib import Path

import pytest

from isthmus.system.atomic import write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and permissions")


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(error, monkeypatch, files):
    def fail(_):
        raise error

    Path("a").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write_atomically("a", b"new", overwrite=True)
    assert (files(), Path("a").read_bytes()) == ({"a"}, b"old")


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_during_the_write_is_not_replaced(hard_links, monkeypatch, files):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    write_atomically("first", b"ours", overwrite=False)
    monkeypatch.setattr(os, "fsync", lambda _: Path("second").write_bytes(b"theirs"))
    with pytest.raises(FileExistsError):
        write_atomically("second", b"ours", overwrite=False)
    assert {name: Path(name).read_bytes() for name in files()} == {"first": b"ours", "second": b"theirs"}


def test_an_error_names_the_file_that_was_asked_for():
    with pytest.raises(FileNotFoundError) as raised:
        write_atomically("missing/a", b"", overwrite=False)
    assert raised.value.filename == "missing/a"


@posix_only
def test_the_longest_name_can_be_written(files):
    write_atomically("n" * 255, b"data", overwrite=False)
    assert files() == {"n" * 255}


@posix_only
def test_replacing_goes_through_a_link_and_keeps_permissions():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    write_atomically("link", b"new", overwrite=True)
    assert Path("link").is_symlink()
    assert (Path("real").read_bytes(), stat.S_IMODE(Path("real").stat().st_mode)) == (b"new", 0o600)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically("pipe", b"data", overwrite=True)
        assert reader.read() == b"data"
    assert Path("pipe").is_fifo()
