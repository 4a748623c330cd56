"""Batches of `compress --lossless`, and what `verify` proves of them."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import odd_jpegs
import pytest
from PIL import Image
from reference_container import read, rewritten, undigested

import isthmus

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, permissions and signals")
ARCHIVE = "compress", "album", "-o", "archive", "--lossless", "--copy-others"
RESTORE = "decompress", "archive", "-o", "restored", "--format", "original", "--copy-others"
VERIFY = "verify", "archive", "--against", "album"


def tree(folder):
    return {
        path.relative_to(folder): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")
    }


def statuses(result):
    return {Path(record["input"]).name: record["status"] for record in result.records}


@pytest.fixture
def album(picture):
    for name in ("a.jpg", "2024/B.JPEG", "2024/unnamed", "2024/wrong.png"):
        picture(f"album/{name}", format="JPEG")
    Path("album/empty").mkdir()
    for name in ("a.xmp", "2024/clip.mov", ".DS_Store"):
        Path("album", name).write_text(name)


@pytest.mark.usefixtures("album")
def test_an_album_is_restored_to_the_last_byte_and_name(cli):
    assert cli(*ARCHIVE, "--strict").status == cli(*RESTORE, "--strict").status == 0
    assert tree("restored") == tree("album")
    result = cli(*VERIFY, "--strict")
    assert result.status == 0 and "4 exact, 0 lossy; 3 identical" in result.stderr
    assert set(statuses(cli(*ARCHIVE, "--json")).values()) == {"skipped"}
    assert set(statuses(cli(*RESTORE, "--json")).values()) == {"skipped"}


@pytest.mark.usefixtures("album")
@pytest.mark.parametrize(
    ("spoil", "names"),
    [
        (lambda: shutil.copy("album/2024/B.JPEG", "album/a.jpg"), ("album/a.jpg", "archive/a.jpg.isth")),
        (lambda: os.truncate("archive/a.jpg.isth", 200), ("album/a.jpg", "archive/a.jpg.isth")),
        (lambda: os.truncate("archive/a.jpg.isth", 0), ("album/a.jpg", "archive/a.jpg.isth")),
        (lambda: Path("archive/a.xmp").write_text("a.xmq"), ("album/a.xmp", "archive/a.xmp")),
    ],
)
def test_a_wrong_output_fails_and_update_replaces_only_that(spoil, names, cli):
    cli(*ARCHIVE)
    spoil()
    for command in (ARCHIVE, VERIFY):
        result = cli(*command)
        assert result.status == 1 and all(str(Path(name)) in result.stderr for name in names)
    updated = statuses(cli(*ARCHIVE, "--update", "--json"))
    assert [name for name, status in updated.items() if status != "skipped"] == [Path(names[0]).name]
    assert cli(*VERIFY).status == 0


@pytest.mark.usefixtures("album")
@pytest.mark.parametrize("name", ["a.jpg.isth", "a.xmp"])
def test_verify_misses_no_original(name, cli):
    cli(*ARCHIVE)
    Path("archive", name).unlink()
    assert (cli("verify", "archive").status, cli(*VERIFY).status) == (0, 1)


@pytest.mark.usefixtures("album")
def test_verify_says_what_is_lossy_and_what_was_left_out(cli):
    cli("compress", "album", "-o", "archive")
    result = cli(*VERIFY)
    assert result.status == 0 and "0 exact, 4 lossy; 3 ignored" in result.stderr
    assert "clip.mov: warning: it is not in the archive" in result.stderr
    assert cli(*VERIFY, "--strict").status == 1
    assert "less exact than was asked" in cli(*ARCHIVE).stderr


@pytest.mark.parametrize("options", [["--lossless"], ["--max-error", "2"]])
def test_verify_compares_samples_and_not_only_the_digest(options, cli, picture):
    cli("compress", picture("a.png"), picture("b.png"), *options, "--coding", "photo")
    assert cli("verify", "a.png.isth", "--against", "a.png").status == 0
    other = read(Path("b.png.isth").read_bytes()).segments
    Path("a.png.isth").write_bytes(rewritten(Path("a.png.isth").read_bytes(), segments=other))
    assert cli("verify", "a.png.isth").status == 0
    assert "does not give its original's samples back" in cli("verify", ".", "--against", ".").stderr


def test_verify_decodes_what_the_checksums_cannot_vouch_for(cli, picture):
    Path("a.isth").write_bytes(rewritten(isthmus.compress(picture("a.png")), width=630, height=650))
    assert (cli("info", ".").status, cli("verify", ".").status) == (0, 1)


def test_an_output_of_an_earlier_release_is_skipped_and_compared_by_its_look(cli, picture):
    Path("a.png.isth").write_bytes(undigested(isthmus.compress(picture("a.png"))))
    result = cli("verify", ".", "--against", ".")
    assert result.status == 0 and "records no digest" in result.stderr
    picture("a.png")
    os.utime("a.png.isth", (0, 0))
    result = cli("compress", ".")
    assert result.status == 0 and "skipped, but it is newer" in result.stderr
    assert "other content" in cli("verify", "a.png.isth", "--against", ".").stderr


@posix_only
@pytest.mark.usefixtures("album")
def test_times_and_permissions_go_there_and_back(cli):
    for name in ("a.jpg", "a.xmp"):
        Path("album", name).chmod(0o600)
        os.utime(Path("album", name), (1e9, 1e9))
    cli(*ARCHIVE), cli(*RESTORE), cli("compress", "album/a.jpg"), cli("decompress", "album/a.isth")
    for name in ("archive/a.jpg.isth", "restored/a.jpg", "restored/a.xmp", "album/a.isth", "album/a.png"):
        assert (stat.S_IMODE(Path(name).stat().st_mode), Path(name).stat().st_mtime) == (0o600, 1e9)


def test_strict_makes_a_warning_a_failure_that_writes_nothing(cli, files):
    Path("a.jpg").write_bytes(odd_jpegs.saved() + b"trailer")
    cli("compress", "a.jpg", "--strict").fails_with("7 bytes after its end")
    assert files() == {"a.jpg"}


def test_what_cannot_be_kept_exactly_is_copied(cli, picture):
    frames = [Image.new("L", (8, 8), shade) for shade in (0, 255)]
    picture("album/still.png")
    frames[0].save("album/moving.gif", save_all=True, append_images=frames[1:])
    assert statuses(cli(*ARCHIVE, "--json")) == {"still.png": "done", "moving.gif": "copied"}
    assert statuses(cli(*VERIFY, "--json")) == {"still.png.isth": "exact", "moving.gif": "identical"}
    assert cli(*RESTORE).status == 0
    assert Image.open("restored/still.png").tobytes() == Image.open("album/still.png").tobytes()


def test_an_output_that_another_run_has_just_written_is_skipped(cli, picture, monkeypatch):
    data = isthmus.compress(picture("in/a.png"))
    monkeypatch.setattr(os, "fsync", lambda _: Path("out/a.png.isth").write_bytes(data))
    result = cli("compress", "in", "-o", "out", "--json")
    assert (result.status, statuses(result)) == (0, {"a.png": "skipped"})


@posix_only
@pytest.mark.parametrize(
    "arguments", [["a.png", "-o", "loop"], [".", "-o", "loop/"], ["a.png", "-o", "loop/a"]]
)
def test_a_loop_of_links_as_output_is_named(arguments, cli, picture):
    picture("a.png"), Path("loop").symlink_to("loop")
    cli("compress", *arguments, "--force").fails_with("symbolic links")


def test_a_url_is_not_taken_for_a_folder(cli, picture, files):
    cli("compress", picture("a.png"), "-o", "s3://bucket/photos/").fails_with("is a URL", status=2)
    assert files() == {"a.png"}


def test_an_output_that_is_larger_than_its_input_gets_a_warning(cli):
    Path("a.pgm").write_bytes(b"P5 1 1 255 x")
    assert "larger than the input" in cli("compress", "a.pgm").stderr


@posix_only
@pytest.mark.slow
def test_two_thousand_files_survive_sigkill(cli):
    jpegs = list(odd_jpegs.modelled().values())
    for index in range(2000):
        name = Path(f"album/{index % 7}/{index}")
        name.parent.mkdir(parents=True, exist_ok=True)
        if index % 10 == 0:
            Image.new("RGB", (8, 8), index).save(f"{name}.bmp")
        elif index % 10 < 4:
            Path(f"{name}.xmp").write_text(str(index))
        else:
            Path(f"{name}.jpg").write_bytes(jpegs[index % len(jpegs)] + str(index).encode())
    command = [sys.executable, "-m", "isthmus", *ARCHIVE, "--json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        assert all(first.stdout.readline() for _ in range(900))
        first.send_signal(signal.SIGKILL)
    second = cli(*ARCHIVE, "--json")
    assert second.status == 0 and 900 <= list(statuses(second).values()).count("skipped") < 2000
    assert "1,400 exact, 0 lossy; 600 identical" in cli(*VERIFY, "--strict").stderr
    assert cli(*RESTORE).status == 0 and tree("restored") == tree("album")
    assert len(tree("archive")) == len(tree("album"))


@pytest.mark.usefixtures("album")
@pytest.mark.parametrize("name", ["a.jpg", "2024/clip.mov"])
def test_update_warns_of_an_original_that_has_been_cut_short(name, cli):
    cli(*ARCHIVE)
    before = tree("archive")
    os.truncate(Path("album", name), Path("album", name).stat().st_size - 5)
    result = cli(*ARCHIVE, "--update", "--strict")
    assert result.status == 1 and "cut short" in result.stderr and tree("archive") == before
    result = cli(*ARCHIVE, "--update")
    assert result.status == 0 and "warning: --update replaces" in result.stderr


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_later_run_and_verify_know_that_something_was_stripped(name, cli, picture):
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    picture(f"album/{name}", exif=exif)
    assert cli(*ARCHIVE, "--strip").status == cli(*ARCHIVE, "--strip", "--strict").status == 0
    assert cli(*VERIFY).status == 0
    assert cli(*VERIFY, "--strict").status == cli("verify", "archive", "--strict").status == 1
    assert "less exact" in cli(*ARCHIVE).stderr
    assert cli(*ARCHIVE, "--update").status == cli(*VERIFY, "--strict").status == 0


def test_a_later_run_and_verify_know_that_something_was_dropped(cli, picture):
    source = picture("album/a.png")
    source.write_bytes(source.read_bytes() + b"after the end" * 100)
    for _ in range(2):
        result = cli(*ARCHIVE)
        assert result.status == 0 and "warning" in result.stderr
    for command in ARCHIVE, VERIFY, ("verify", "archive"):
        assert cli(*command, "--strict").status == 1


def test_the_original_shows_a_loss_that_an_early_file_does_not_record(cli, picture):
    source = picture("a.png")
    Path("a.png.isth").write_bytes(undigested(isthmus.compress(source, lossless=True)))
    assert cli("verify", ".", "--against", ".", "--strict").status == 0
    source.write_bytes(source.read_bytes() + b"after the end" * 100)
    assert "dropped or stripped" in cli("verify", ".", "--against", ".", "--strict").stderr


@pytest.mark.usefixtures("album")
def test_a_reversible_batch_takes_every_file_and_replaces_what_is_only_lossless(cli, picture):
    picture("album/b.png")
    cli(*ARCHIVE[:5])
    reversible = "compress", "album", "-o", "archive", "--reversible", "--json"
    assert [name for name, status in statuses(cli(*reversible)).items() if status == "failed"] == ["b.png"]
    assert cli(*reversible, "--update").status == 0
    assert "8 exact" in cli(*VERIFY, "--strict").stderr
    assert cli(*RESTORE).status == 0 and tree("restored") | {Path("empty"): False} == tree("album")
