import errno
import os
import stat
import sys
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


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_becomes_read_only_after_it_has_its_name(overwrite, monkeypatch, files):
    def as_on_windows(function):
        def call(name, *others, **options):
            if Path(name).exists() and not Path(name).stat().st_mode & stat.S_IWUSR:
                raise PermissionError(errno.EACCES, "Access is denied")
            return function(name, *others, **options)

        return call

    Path("original").touch(0o444)
    for name in ("unlink", "replace", "rename"):
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name)))
    for _ in range(2 if overwrite else 1):
        write_atomically("a", b"data", overwrite=overwrite, like=Path("original").stat())
    assert files() == {"original", "a"} and Path("a").stat().st_mode == Path("original").stat().st_mode


@posix_only
@pytest.mark.parametrize("is_offered", [True, False])
def test_macos_is_asked_to_empty_the_drives_cache(is_offered, monkeypatch):
    import fcntl

    def control(_, command):
        calls.append(command)
        if not is_offered:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    calls = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("plain"))
    write_atomically("a", b"data", overwrite=False)
    assert calls == (["full"] if is_offered else ["full", "plain"])
