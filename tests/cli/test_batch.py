import errno
import os
import pickle
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

import isthmus
from isthmus.cli.batch import runner
from isthmus.cli.batch.executors import LocalExecutor
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.report import Report


def statuses(result):
    return {Path(record["input"]).as_posix(): record["status"] for record in result.records}


def test_a_tree_round_trips_and_names_that_differ_by_extension_stay_apart(cli, picture, files):
    names = ["a.png", "a.jpg", "deep/er/b.webp"]
    for name in names:
        picture(f"in/{name}")
    result = cli("compress", "in", "-o", "packed", "--threads", "2")
    assert (result.status, result.stdout) == (0, b"")
    assert result.stderr.startswith("3 files compressed")
    assert files("packed") == {f"{name}.isth" for name in names}
    for name in names:
        assert Path(f"packed/{name}.isth").read_bytes() == isthmus.compress(Path("in", name))

    assert cli("decompress", "packed", "-o", "out").status == 0
    assert files("out") == {"a.png", "a.jpg.png", "deep/er/b.webp.png"}


def test_inputs_from_several_folders_keep_their_places_and_run_once(cli, picture, files):
    for name in ("x/a.png", "y/a.png", "y/z/b.png"):
        picture(name)
    result = cli("compress", "x/a.png", "y", "./x/a.png", "y/a.png", "y/z", "-o", "out", "--json")
    assert [record["status"] for record in result.records] == ["done"] * 3
    assert files("out") == {"x/a.png.isth", "y/a.png.isth", "y/z/b.png.isth"}


def test_decompressed_names_do_not_collide(cli, picture, files):
    Path("in").mkdir()
    widths = {"a.isth": 8, "a.png.isth": 12, "a.png.png.isth": 16}
    for name, width in widths.items():
        Path("in", name).write_bytes(isthmus.compress(picture("source.png", (width, 8))))
    assert cli("decompress", "in", "-o", "out", "--force").status == 0
    assert sorted(Image.open(Path("out", name)).copy().width for name in files("out")) == [8, 12, 16]


def test_a_bad_file_is_named_and_the_rest_finish(cli, picture, files):
    picture("in/good.png")
    picture("in/unnamed", format="JPEG")
    Path("in/bad.png").write_bytes(b"junk")
    Path("in/notes.txt").write_text("not a picture")
    Path("in/._good.png").write_bytes(b"\0\5\x16\7")
    result = cli("compress", "in", "gone/missing.png", "n" * 300, "-o", "out", "--json")
    assert result.status == 1
    assert statuses(result) == {
        "in/good.png": "done",
        "in/unnamed": "done",
        "in/bad.png": "failed",
        "gone/missing.png": "failed",
        "n" * 300: "failed",
        "in/notes.txt": "ignored",
        "in/._good.png": "ignored",
    }
    assert "bad.png: " in result.stderr and result.stderr.endswith("3 failed\n")
    assert files("out") == {"good.png.isth", "unnamed.isth"}


@pytest.mark.parametrize("flags", [[], ["-o", "in/out"]])
def test_a_second_run_does_only_what_is_left(flags, cli, picture):
    picture("in/a.png")
    cli("compress", "in", *flags)
    picture("in/a.jpg")
    assert statuses(cli("compress", "in", *flags, "--json")) == {"in/a.png": "skipped", "in/a.jpg": "done"}
    assert set(statuses(cli("compress", "in", *flags, "--json", "--force")).values()) == {"done"}


def test_a_wildcard_that_matches_earlier_outputs_can_be_run_again(cli, picture):
    cli("compress", picture("a.png"), picture("b.png"))
    result = cli("compress", "a.png", "a.png.isth", "b.png", "b.png.isth", "--json")
    assert (result.status, statuses(result)) == (0, {"a.png": "skipped", "b.png": "skipped"})


def test_force_never_replaces_another_input(cli, picture):
    before = picture("a.png").read_bytes()
    cli("compress", "a.png")
    result = cli("decompress", "a.isth", "a.png", "--force")
    assert result.status == 1 and "one of the inputs" in result.stderr
    assert Path("a.png").read_bytes() == before


def test_named_files_with_one_output_do_not_replace_each_other(cli, picture):
    for name in ("a", "a.isth"):
        Path(name).write_bytes(isthmus.compress(picture("source.png")))
    assert statuses(cli("decompress", "a", "a.isth", "--force", "--json")) == {
        "a": "done",
        "a.isth": "failed",
    }


@pytest.mark.parametrize("command", ["compress", "decompress"])
def test_a_folder_with_nothing_to_do_is_an_error(command, cli):
    Path("notes.txt").write_text("not a picture")
    cli(command, ".").fails_with("found no")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and pipes")
def test_links_and_pipes_in_a_folder_neither_loop_nor_hang(cli, picture):
    picture("a.png")
    Path("link.png").symlink_to("a.png")
    Path("broken.png").symlink_to("nothing")
    Path("loop").symlink_to(".")
    os.mkfifo("pipe.png")
    assert statuses(cli("compress", ".", "--json")) == {
        "a.png": "done",
        "link.png": "done",
        "broken.png": "failed",
        "loop": "ignored",
        "pipe.png": "ignored",
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_stay_text(cli, picture, files):
    name = os.fsdecode(b"[bold]\x1b[2J\n\xff\xe5\x86\x99")
    picture(f"{name}.png")
    Path(f"{name}.jpg").write_bytes(b"junk")
    result = cli("compress", ".", "--json", "--quiet")
    assert (
        result.stderr.startswith(r"isthmus: [bold]\x1b[2J\n\xff写.jpg: ") and result.stderr.count("\n") == 1
    )
    assert statuses(result) == {f"{name}.png": "done", f"{name}.jpg": "failed"}
    assert f"{name}.png.isth" in files()


def test_a_full_disk_stops_the_run_and_leaves_no_partial_file(cli, picture, files, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for index in range(12):
        picture(f"in/{index}.png", (8, 8))
    monkeypatch.setattr(os, "fsync", fail)
    result = cli("compress", "in", "-o", "out", "--threads", "1", "--json")
    assert result.status == 1 and "stopped: No space left on device" in result.stderr
    assert 0 < len(result.records) < 12
    assert files("out") == set()


@pytest.mark.parametrize(("byte_limit", "most"), [(1000, 4), (25, 2)])
def test_work_in_flight_is_bounded_in_files_and_bytes(byte_limit, most, monkeypatch):
    together, holders = threading.Barrier(most, timeout=30), []  # so it must also reach the bound

    def step(job):
        with batch.holding(10):
            holders.append(job)
            together.wait()
            job.status = "done" if len(holders) <= most else "failed"
            holders.pop()

    def jobs():
        for index in range(40):
            assert index - report.counts.total() <= 4
            yield Job("source")

    monkeypatch.setattr(runner, "MAX_BYTES_IN_FLIGHT", byte_limit)
    report = Report(as_json=False, quiet=True)
    batch = runner.Batch(report, threads=2, ray=None, strict=False)
    with batch.running(None, jobs, str):
        batch.run(jobs(), step)
    assert report.counts == {"done": 40}


@pytest.mark.parametrize(
    ("needed", "files", "at_once", "threads"), [(1, 8, 4, 1), (50, 8, 2, 2), (999, 8, 1, 4), (1, 2, 2, 2)]
)
def test_large_pictures_run_fewer_at_a_time_on_more_threads(needed, files, at_once, threads):
    running, together = [], threading.Barrier(at_once, timeout=30)

    class Work:
        def memory_needed(self, data):
            return needed

        def run(self, data, threads):
            running.append(data)
            together.wait()
            seen = len(running)
            together.wait()
            running.pop()
            return seen, threads

    executor = LocalExecutor(Work(), cores=4, memory=100, files=files)
    with ThreadPoolExecutor(files) as pool:
        assert set(pool.map(executor.compute, [b""] * files)) == {(at_once, threads)}


def test_excluded_names_paths_and_folders_are_left_out(cli, picture, files):
    for name in ("a.png", "a.jpg", "x/b.jpg", "x/b.png", "y/x/b.png", "y/drafts/c.png"):
        picture(f"in/{name}", (8, 8))
    patterns = ["--exclude", "*.jpg", "--exclude", "./x/b.png", "--exclude", "drafts/"]
    assert cli("compress", "in", "-o", "out", *patterns).status == 0
    assert files("out") == {"a.png.isth", "y/x/b.png.isth"}
    assert cli("verify", "out", "--against", "in", *patterns).status == 0
    assert cli("verify", "out", "--against", "in").status == 1


def test_ray_uploads_no_folder_and_a_task_may_ask_for_the_largest_nodes_memory(cli, picture, monkeypatch):
    """With a stand-in for Ray, which runs each task at once."""

    class Task:
        def __init__(self, function):
            self.function = function

        def options(self, memory):
            requests.append(memory)
            return self

        def remote(self, *arguments):
            future = Future()
            future.set_result(self.function(*pickle.loads(pickle.dumps(arguments))))
            return SimpleNamespace(future=lambda: future)

    requests, switches = [], []
    ray = SimpleNamespace(
        init=lambda *_, **__: switches.append(os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"]),
        shutdown=lambda: None,
        put=lambda value: value,
        remote=lambda **_: Task,
        nodes=lambda: [{"Alive": True, "Resources": {"CPU": 1, "memory": size << 30}} for size in (1, 8)],
        RayError=LookupError,
        RayTaskError=LookupError,
    )
    monkeypatch.setattr(
        os, "environ", {name: value for name, value in os.environ.items() if "RAY" not in name}
    )
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setitem(sys.modules, "ray.exceptions", ray)
    monkeypatch.setattr(isthmus, "memory_to_compress", lambda *_, **__: 20 << 30)
    Path("a.pgm").write_bytes(b"P5 1 1 255 x")
    result = cli("compress", ".", "--ray", "local")
    assert (result.status, switches, requests) == (0, ["0"], [8 << 30]), result.stderr
    assert "a.pgm: warning: the output is larger" in result.stderr

    picture("in/a.png")
    for command in "archive in -o store", "verify store --against in --identical", "restore store -o back":
        result = cli(*command.split(), "--ray", "local", "--json")
        assert result.status == 0 and result.records[0]["status"] in ("done", "exact")
