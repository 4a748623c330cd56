"""archive, verify --identical and restore: what people rely on when they delete their originals."""

import errno
import io
import itertools
import json
import os
import random
import shutil
import socket
import stat
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from PIL import Image

import isthmus
from isthmus.archive import writer
from isthmus.cli.batch import runner
from isthmus.cli.commands import packing, verify_store

pytestmark = pytest.mark.usefixtures("library")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and permissions")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's names and attributes")

ARCHIVE = "archive", "album", "-o", "store"
VERIFY = "verify", "store", "--against", "album", "--identical"
RESTORE = "restore", "store", "-o", "back"
MANIFEST = Path("store/_isthmus/manifest.jsonl")


@pytest.fixture
def round_trip(cli, snapshot):
    """Returns what `archive` did with each path."""

    def run(*flags):
        before = snapshot("album")
        archived = cli(*ARCHIVE, "--json", *flags)
        for result in archived, cli(*VERIFY), cli(*RESTORE):
            assert result.status == 0, result.stderr
        assert snapshot("album") == before == snapshot("back")
        Path("back").rename(f"back-{len(list(Path().glob('back-*')))}")
        return statuses(archived)

    return run


def statuses(result):
    return {record.get("path"): record["status"] for record in result.records}


def flip(name, at=-20):
    """One bit, leaving the size and the time as they were."""
    path = Path(name)
    data, status = bytearray(path.read_bytes()), path.stat()
    data[at] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def link_in_place_of(name, target, link=os.symlink):
    shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink()
    link(Path(target).absolute(), name)


def test_a_folder_comes_back_whole_and_a_second_run_changes_nothing(round_trip, cli, snapshot):
    done = round_trip("--strict")
    assert (
        done["a.jpg"] == done["2024/c.png"] == "done" and done["2024/clip.mov"] == done["empty"] == "copied"
    )
    assert isthmus.restore("store/a.jpg.isth") == Path("album/a.jpg").read_bytes()
    assert Path("store/2024/clip.mov").read_bytes() == Path("album/2024/clip.mov").read_bytes()
    before = snapshot("store")
    assert set(round_trip().values()) == {"skipped"}
    assert snapshot("store") | {"_isthmus": 0} == before | {"_isthmus": 0}
    assert cli(*VERIFY, "--strict").stderr.endswith("Everything in album comes back from the store.\n")


def test_the_summary_gives_the_saving_by_kind(cli):
    rows = {line.split()[0]: line for line in cli(*ARCHIVE).stderr.splitlines()[1:]}
    assert "2 files" in rows["JPEG"] and "%" in rows["JPEG"] and rows["MOV"].endswith("10.2 kB, copied")


@pytest.mark.parametrize("limit", [("--max-pixels", "100"), ("--max-memory", "10k")])
def test_what_does_not_shrink_or_is_over_a_limit_is_copied_in_silence(limit, round_trip):
    Path("album/noise.jpg").write_bytes(b"\xff\xd8" + random.Random(0).randbytes(500))
    done = round_trip("--strict", *limit)
    assert done["noise.jpg"] == done["2024/c.png"] == "copied"


def test_a_video_is_not_read_whole(cli):
    import tracemalloc

    cli(*ARCHIVE)
    with Path("album/long.mp4").open("wb") as file:
        file.truncate(30_000_000)
    tracemalloc.start()
    try:
        assert cli(*ARCHIVE).status == cli(*VERIFY).status == cli(*RESTORE).status == 0
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()


def test_a_large_file_passes_through_in_pieces(round_trip, monkeypatch):
    pages = [Image.radial_gradient("L").resize((90, 60 + index)) for index in range(3)]
    pages[0].save("album/stack.tif", save_all=True, append_images=pages[1:])
    monkeypatch.setattr(runner, "_MAX_WHOLE_BYTES", 0)
    monkeypatch.delattr(runner.Batch, "compute")
    done = round_trip("--strict")
    assert done["stack.tif"] == done["a.jpg"] == done["2024/c.png"] == "done"


def test_names_like_our_own_come_back(round_trip, cli):
    jpeg = Path("album/a.jpg").read_bytes()
    round_trip()
    for name in (
        *("a.jpg.isth", "2024/b.jpg.isth/d.jpg", "e.jpg", "e.jpg.isth", ".isthmus-0123456789abcdef.tmp"),
        *("_isthmus/manifest.jsonl", "_isthmus/renamed/f.jpg", "2024/_isthmus/g.jpg", "-"),
    ):
        Path("album", name).parent.mkdir(exist_ok=True, parents=True)
        Path("album", name).write_bytes(jpeg + name.encode())
    Path("album/real.isth").write_bytes(isthmus.compress(jpeg, lossless=True))
    round_trip("--strict")
    assert Path("store/e.jpg").read_bytes() == Path("album/e.jpg").read_bytes()
    cli(*RESTORE)
    assert set(statuses(cli(*RESTORE, "--json")).values()) == {"skipped"}
    assert Path("back/.isthmus-0123456789abcdef.tmp").exists()


@linux_only
def test_any_name_comes_back_and_sha256sum_checks_the_result(round_trip, files):
    names = [
        "n" * 251 + ".jpg",
        "写" * 85,
        "A.jpg",
        "new\nline\r",
        "back\\slash",
        " *space",
        "-",
        "\udcff.jpg",
    ]
    for name in names:
        shutil.copy("album/a.jpg", Path("album", name))
    round_trip("--strict")
    assert Path("store", names[0]).exists()
    check = ["sha256sum", "--strict", "-c", "../store/_isthmus/SHA256SUMS"]
    lines = subprocess.run(
        check, cwd="back-0", stdin=subprocess.DEVNULL, capture_output=True, check=True
    ).stdout
    assert lines.count(b": OK\n") == len(files("album"))


@posix_only
def test_links_pipes_and_permissions_come_back_as_they_were(round_trip, cli):
    Path("outside").mkdir()
    targets = {
        "file": "a.jpg",
        "folder": "2024/",
        "broken": "./no//where",
        "loop": "loop",
        "out": "../outside",
    }
    for name, target in targets.items():
        os.symlink(target, f"album/{name}")  # noqa: PTH211
    os.mkfifo("album/pipe.jpg")
    Path("album/a.jpg").chmod(0o4750)
    Path("album/2024/empty folder").chmod(0o1777)
    Path("album/2024").chmod(0o500)
    round_trip("--strict")
    assert stat.S_IMODE(Path("store/2024").stat().st_mode) == 0o700
    assert "lead out of album, but not what they lead to: album/out." in cli(*VERIFY).stderr


@linux_only
def test_tags_and_ratings_come_back(round_trip, cli):
    try:
        os.setxattr("album/a.jpg", "user.rating", b"\0\xff")
    except OSError:
        pytest.skip("this disk has no extended attributes")
    round_trip()
    assert os.getxattr("back-0/a.jpg", "user.rating") == b"\0\xff"
    os.setxattr("album/a.jpg", "user.rating", b"5")
    assert "attributes differ" in cli(*VERIFY).stderr


def test_a_disk_that_refuses_a_name_still_holds_the_file(round_trip, monkeypatch):
    def replace(source, target, real=os.replace):
        if "clip" in str(target) and "store" in Path(target).parts:
            raise OSError(errno.EINVAL, "Invalid argument")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    round_trip("--strict")
    assert len(list(Path("store/_isthmus/renamed").iterdir())) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda: flip("album/a.jpg"),
        lambda: flip("album/2024/clip.mov"),
        lambda: Path("album/new").touch(),
        lambda: Path("album/.isthmus-0123456789abcdef.tmp").touch(),
        lambda: Path("album/new.isth").touch(),
        lambda: Path("album/new").mkdir(),
        lambda: os.utime("album/a.jpg", (5, 5)),
        lambda: Path("album/a.jpg").chmod(0o444),
        lambda: (Path("album/empty").unlink(), Path("album/empty").mkdir()),
        pytest.param(lambda: Path("album/new").symlink_to("nowhere"), marks=posix_only),
        pytest.param(lambda: link_in_place_of("album/empty", "album/a.jpg"), marks=posix_only),
    ],
)
def test_identical_fails_on_any_change_to_the_originals_until_an_update(change, cli, round_trip):
    cli(*ARCHIVE)
    change()
    result = cli(*VERIFY)
    assert result.status == 1 and "comes back" not in result.stderr
    round_trip("--update")


@pytest.mark.parametrize(
    "damage",
    [
        lambda: flip("store/a.jpg.isth"),
        lambda: flip("store/2024/clip.mov"),
        lambda: os.truncate("store/2024/clip.mov", 100),
        lambda: shutil.copy("store/2024/b.jpg.isth", "store/a.jpg.isth"),
        lambda: Path("store/empty").unlink(),
        lambda: Path("store/a.jpg.isth").unlink(),
        lambda: shutil.rmtree("store/2024"),
        lambda: flip(MANIFEST, 5),
        lambda: flip(MANIFEST, -60),
        lambda: MANIFEST.write_bytes(b"".join(MANIFEST.read_bytes().splitlines(True)[:-1])),
        lambda: MANIFEST.unlink(),
        pytest.param(lambda: link_in_place_of("store/a.xmp", "album/a.xmp"), marks=posix_only),
        pytest.param(lambda: link_in_place_of("store/2024", "album/2024"), marks=posix_only),
    ],
)
def test_damage_is_found_without_the_originals_and_never_restored(damage, cli, round_trip, files):
    cli(*ARCHIVE)
    damage()
    assert (
        cli("verify", "store").status
        == cli(*VERIFY).status
        == cli("restore", "store", "-o", "part").status
        == 1
    )
    assert all(Path("part", name).read_bytes() == Path("album", name).read_bytes() for name in files("part"))
    round_trip("--update")


def test_a_damaged_file_is_replaced_only_on_update_and_the_others_are_restored(cli, files):
    cli(*ARCHIVE)
    flip("store/2024/clip.mov")
    result = cli(*ARCHIVE)
    assert result.status == 1 and "--update" in result.stderr
    assert cli(*RESTORE).status == 1 and files("album") - files("back") == {"2024/clip.mov"}


def test_damaged_checksums_are_found_and_written_again(cli, round_trip):
    cli(*ARCHIVE)
    flip("store/_isthmus/SHA256SUMS")
    assert cli("verify", "store").status == 1
    round_trip()


def test_the_original_itself_is_no_copy(cli, round_trip):
    cli(*ARCHIVE)
    link_in_place_of("store/2024/clip.mov", "album/2024/clip.mov", os.link)
    assert "the original itself" in cli(*VERIFY).stderr
    round_trip("--update")


def test_a_wrong_result_of_the_codec_is_caught(cli, monkeypatch, files):
    cli(*ARCHIVE)
    monkeypatch.setattr(packing.Unpacking, "run", lambda *_: b"wrong")
    assert cli(*VERIFY).status == cli(*RESTORE).status == 1 and "a.jpg" not in files("back")


def test_a_file_that_changes_while_it_is_archived_is_not_stored(cli, monkeypatch):
    def run(self, data, threads, real=packing.Packing.run):
        if data == Path("album/a.jpg").read_bytes():
            Path("album/a.jpg").write_bytes(data + b"more")
        return real(self, data, threads)

    monkeypatch.setattr(packing.Packing, "run", run)
    result = cli(*ARCHIVE)
    assert result.status == 1 and "changed while" in result.stderr and not Path("store/a.jpg.isth").exists()


def test_a_file_that_arrives_during_verify_is_noticed(cli, monkeypatch):
    def sha256_of(file, real=verify_store.sha256_of):
        Path("album/0 late").touch()
        return real(file)

    cli(*ARCHIVE)
    monkeypatch.setattr(verify_store, "sha256_of", sha256_of)
    result = cli(*VERIFY)
    assert result.status == 1 and "changed while it was being verified" in result.stderr


def test_an_unreadable_folder_fails_both_commands(cli, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path) == str(Path("album/2024")):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    for command in ARCHIVE, VERIFY:
        result = cli(*command)
        assert result.status == 1 and "2024: Permission denied" in result.stderr


@posix_only
def test_a_socket_is_left_out_aloud(cli):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("album/socket")
    assert "warning: it is a socket" in cli(*ARCHIVE).stderr
    assert (cli(*VERIFY).status, cli(*VERIFY, "--exclude", "socket").status) == (1, 0)


def test_what_was_excluded_must_be_excluded_again_to_pass(cli, files):
    patterns = "--exclude", "*.xmp", "--exclude", "2024"
    assert statuses(cli(*ARCHIVE, *patterns, "--json"))["2024"] == "ignored"
    assert cli(*VERIFY).status == 1
    result = cli(*VERIFY, *patterns, "--strict")
    assert result.status == 0 and "but for the 2 that --exclude left out" in result.stderr
    assert cli(*RESTORE, "--exclude", "empty").status == 0 and files("back") == {"a.jpg"}


def test_a_store_keeps_what_has_left_the_folder(cli, picture, files):
    cli(*ARCHIVE)
    before = files("album")
    Path("album").rename("deleted")
    Path("album").mkdir()
    assert "nothing to compare" in cli(*VERIFY).stderr
    picture("album/2024/new.jpg")
    assert cli(*ARCHIVE, "--update", "--discard-old").status == 0
    result = cli(*VERIFY)
    assert result.status == 0 and "of its entries are not in album" in result.stderr
    assert cli(*RESTORE).status == 0 and files("back") == {*before, "2024/new.jpg"}


@pytest.mark.parametrize("name", ["a.jpg", "2024/clip.mov"])
def test_update_keeps_the_old_version_and_warns_of_a_cut(name, cli):
    cli(*ARCHIVE)
    old = Path("album", name).read_bytes()
    os.truncate(Path("album", name), 900)
    assert cli(*ARCHIVE).status == cli(*ARCHIVE, "--update", "--strict").status == 1
    result = cli(*ARCHIVE, "--update")
    (versions,) = Path("store/_isthmus/versions").iterdir()
    assert result.status == 0 and "cut short" in result.stderr and str(versions) in result.stderr
    assert cli("verify", "store", "--strict").status == cli("restore", versions, "-o", "old").status == 0
    assert Path("old", name).read_bytes() == old

    Path("album", name).write_bytes(b"newer")
    assert (
        cli(*ARCHIVE, "--update", "--discard-old", "--strict").status == cli(*VERIFY, "--strict").status == 0
    )
    assert list(Path("store/_isthmus/versions").iterdir()) == [versions]
    assert "earlier versions" in cli(*RESTORE).stderr
    flip(next(versions.glob(f"{name}*")))
    assert cli("verify", "store").status == 1


def test_update_warns_of_an_original_that_has_rotted(cli):
    cli(*ARCHIVE)
    flip("album/2024/clip.mov")
    assert "may be damaged" in cli(*ARCHIVE).stderr
    assert "warning: it may be damaged" in cli(*ARCHIVE, "--update").stderr


@pytest.mark.parametrize("step", range(1, 12))
def test_an_update_that_dies_at_any_step_loses_neither_version(step, cli, monkeypatch):
    """The steps are the renames and the journal's lines. After the fatal one, all others fail too."""

    def dying(real):
        def call(*arguments):
            if next(steps) >= step:
                raise OSError(errno.EIO, "Input/output error")
            return real(*arguments)

        return call

    Path("small").mkdir()
    Path("small/a").write_text("old")
    command = "archive", "small", "-o", "store", "--update"
    cli(*command)
    Path("small/a").write_text("newer")
    steps = itertools.count(1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", dying(os.replace))
        patch.setattr(writer.manifest, "entry_line", dying(writer.manifest.entry_line))
        patch.setattr(writer.manifest, "removal_line", dying(writer.manifest.removal_line))
        assert cli(*command).status == 1
    assert cli(*command).status == cli("verify", "store", "--against", "small", "--identical").status == 0
    assert cli("verify", "store").status == 0
    assert "old" in [path.read_text() for path in Path("store/_isthmus/versions").glob("*/a")]


def test_a_folder_that_becomes_a_file_is_kept_aside_whole(cli, round_trip, snapshot):
    cli(*ARCHIVE)
    before = snapshot("album/2024")
    shutil.rmtree("album/2024")
    Path("album/2024").write_text("a file")
    assert cli(*ARCHIVE).status == 1
    round_trip("--update")
    cli("restore", *Path("store/_isthmus/versions").iterdir(), "-o", "old")
    assert snapshot("old/2024") == before and Path("store/2024").is_file()


def test_someone_elses_file_in_the_store_is_named_and_never_overwritten(cli, round_trip):
    cli(*ARCHIVE)
    Path("store/notes.txt").write_text("theirs")
    assert "notes.txt: warning: it is not in the store's manifest" in cli("verify", "store").stderr
    Path("album/notes.txt").write_text("ours")
    round_trip()
    assert [path.read_text() for path in Path("store/_isthmus/found").rglob("*.txt")] == ["theirs"]


def test_restore_replaces_nothing_unless_asked(cli, snapshot):
    cli(*ARCHIVE), cli(*RESTORE)
    flip("back/a.jpg")
    edited = Path("back/a.jpg").read_bytes()
    assert cli(*RESTORE).status == 1 and Path("back/a.jpg").read_bytes() == edited
    assert cli(*RESTORE, "--update").status == 0 and snapshot("back") == snapshot("album")


@posix_only
def test_restore_writes_through_no_link_and_leaves_a_used_folders_permissions(cli, files):
    cli(*ARCHIVE)
    Path("outside").mkdir(), Path("outside/file").write_text("mine"), Path("back").mkdir()
    Path("back/2024").symlink_to("../outside"), Path("back/a.jpg").symlink_to("../outside/file")
    Path("back/other").touch(), Path("back").chmod(0o1777)
    assert cli(*RESTORE, "--update").status == 1
    assert files("outside") == {"file"} and Path("outside/file").read_text() == "mine"
    assert stat.S_IMODE(Path("back").stat().st_mode) == 0o1777


@pytest.mark.parametrize("change", [{"path": "../escaped"}, {"place": "../album/empty"}, {"kind": "device"}])
def test_a_manifest_cannot_name_what_lies_outside(change, cli):
    cli(*ARCHIVE)
    *others, last = MANIFEST.read_bytes().splitlines(True)
    values = json.loads(last) | change
    del values["crc32"]
    start = json.dumps(values).encode()[:-1]
    MANIFEST.write_bytes(b"".join(others) + start + b',"crc32":"%08x"}\n' % zlib.crc32(start))
    assert (
        "damaged" in cli(*RESTORE).stderr and not Path("escaped").exists() and not Path("back/empty").exists()
    )


def test_one_file_is_restored_only_if_it_is_its_original(cli):
    cli(*ARCHIVE), cli("compress", "album/a.jpg", "-o", "lossy.isth")
    assert cli("restore", "store/a.jpg.isth", "-o", "-").stdout == Path("album/a.jpg").read_bytes()
    cli("restore", "lossy.isth").fails_with("byte for byte")


def test_two_runs_do_not_write_one_store(cli):
    Path("store").mkdir()
    with writer.StoreWriter(Path("store")):
        cli(*ARCHIVE).fails_with("another `isthmus archive`")


def test_a_full_disk_leaves_a_store_that_says_it_is_unfinished(cli, round_trip, monkeypatch):
    def add_file(self, entry, staged, real=writer.StoreWriter.add_file):
        if entry.path == "2024/clip.mov":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(self, entry, staged)

    with monkeypatch.context() as patch:
        patch.setattr(writer.StoreWriter, "add_file", add_file)
        assert "stopped: No space left" in cli(*ARCHIVE).stderr
    for command in ("verify", "store"), ("restore", "store", "-o", "part"):
        result = cli(*command)
        assert result.status == 1 and "has not finished" in result.stderr
    round_trip("--strict")


@pytest.mark.parametrize(
    ("command_line", "status", "cause"),
    [
        ("archive album -o album/store", 2, "overlap"),
        ("archive album/2024 -o album", 2, "overlap"),
        ("archive exact -o album/a.jpg", 2, "is a file"),
        ("archive album -o exact", 1, "neither empty nor a store"),
        ("archive missing -o new", 2, "missing"),
        ("archive album -o -", 2, "folder"),
        ("archive album -o store --discard-old", 2, "--update"),
        ("verify store --identical", 2, "--against"),
        ("verify store --against . --identical", 2, "overlap"),
        ("verify exact --against album --identical", 1, "not a store"),
        ("restore exact -o new", 1, "not a store"),
        ("restore store", 2, "-o"),
        ("restore store -o store/new", 2, "inside the store"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(command_line, status, cause, cli, snapshot):
    cli(*ARCHIVE), cli("compress", "album/a.jpg", "--lossless", "-o", "exact/")
    before = snapshot(".")
    cli(*command_line.split()).fails_with(cause, status)
    assert snapshot(".") == before


def damaged_pictures(count):
    """Files of every format that Pillow writes: whole, cut short, altered, and with bytes after the end."""
    generator = random.Random(0)
    for index in range(count):
        format = ("png", "jpeg", "tiff", "bmp", "ppm", "gif", "webp", "pdf")[index % 8]
        image = Image.radial_gradient("L").resize((generator.randint(1, 64), 40))
        image.convert(("L", "RGB")[index % 3 % 2]).save(file := io.BytesIO(), format)
        data, at = file.getvalue(), generator.randrange(file.tell() or 1)
        yield (
            f"{index}.{format}",
            generator.choice(
                [data, data[:at], data[:at] + b"\x55" + data[at + 1 :], data + generator.randbytes(99)]
            ),
        )


def killed_midway(command, lines):
    arguments = [sys.executable, "-m", "isthmus", *command, "--json", "--quiet"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, bufsize=0) as process:
        assert all(process.stdout.readline() for _ in range(lines))
        process.kill()


def test_awkward_files_survive_a_kill_in_either_direction(cli, snapshot, files):
    for index, (name, data) in enumerate(damaged_pictures(160)):
        path = Path(f"album/{index % 5}/{'long name ' * 8}{name}")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    killed_midway(ARCHIVE, 30)
    assert cli("verify", "store").status == 1
    with Path("store/_isthmus/journal.jsonl").open("r+b") as journal:  # as after a power cut
        journal.truncate(journal.seek(0, os.SEEK_END) - 500)
    result = cli(*ARCHIVE, "--json", "--strict")
    assert result.status == 0 and 25 <= list(statuses(result).values()).count("skipped") < 160
    assert cli(*VERIFY, "--strict").status == 0
    assert all(Path(r["output"]).stat().st_size <= Path(r["input"]).stat().st_size for r in result.records)
    assert len(files("store")) == len(files("album")) + 3  # the manifest, the checksums and the lock

    killed_midway(RESTORE, 30)
    Path("back/0/.isthmus-0123456789abcdef.tmp").touch()
    assert cli(*RESTORE, "--strict").status == 0 and snapshot("back") == snapshot("album")
