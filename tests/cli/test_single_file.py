import io
import os
from pathlib import Path

import pytest
from PIL import Image

import isthmus


def test_a_round_trip_gives_the_librarys_bytes_and_pixels(cli, picture):
    source = picture("photo.png")
    result = cli("compress", source)
    assert (result.status, result.stdout) == (0, b"")
    assert result.stderr.startswith("photo.png -> photo.isth: 64x48")
    data = Path("photo.isth").read_bytes()
    assert data == isthmus.compress(source)

    source.unlink()
    assert cli("decompress", "photo.isth").status == 0
    with Image.open("photo.png") as restored:
        assert (restored.format, restored.tobytes()) == ("PNG", isthmus.decompress(data).tobytes())


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["-q", "0"], {"quality": 0}),
        (["--tune", "psnr", "--threads", "2"], {"tune": "psnr"}),
        (["--target-size", "2k"], {"target_size": 2000}),
        (["--strip"], {"strip": True}),
    ],
)
def test_options_reach_the_library(flags, options, cli, picture):
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    source = picture("a.png", exif=exif)
    written = cli("compress", source, "-o", "-", *flags).stdout
    assert written == isthmus.compress(source, **options) != isthmus.compress(source)


def test_a_shipped_model_is_chosen_by_name(cli, picture):
    expected = isthmus.compress(picture("a.png"), tune="psnr")
    assert (
        cli("compress", "a.png", "-o", "-", "--model", isthmus.info(expected).model_name).stdout == expected
    )


@pytest.mark.parametrize(
    ("flags", "name", "expected"),
    [
        (["-o", "b.JPG"], "b.JPG", "JPEG"),
        (["-o", "b"], "b", "PNG"),
        (["--format", "webp"], "a.webp", "WEBP"),
        (["--format", "jpg"], "a.jpg", "JPEG"),
        (["-o", "b.bin", "--format", "TIFF"], "b.bin", "TIFF"),
    ],
)
def test_the_format_comes_from_the_flag_or_the_extension(flags, name, expected, cli, picture):
    cli("compress", picture("a.png"))
    assert cli("decompress", "a.isth", *flags).status == 0
    with Image.open(name) as restored:
        assert restored.format == expected


def test_a_thumbnail_comes_from_a_whole_file_or_with_partial_from_its_start(cli, picture):
    data = isthmus.compress(picture("a.png", (256, 128)))
    Path("a.isth").write_bytes(data)
    assert Image.open(io.BytesIO(cli("decompress", "a.isth", "-o", "-", "--scale", "8").stdout)).size == (
        32,
        16,
    )

    Path("a.isth").write_bytes(data[:-10])
    cli("decompress", "a.isth", "-o", "-").fails_with("cut short")
    result = cli("decompress", "a.isth", "-o", "-", "--partial")
    assert Image.open(io.BytesIO(result.stdout)).size == (128, 64)
    assert "a.isth: warning:" in result.stderr


def test_quiet_drops_warnings_and_json_carries_them(cli, picture):
    cli("compress", picture("a.png", mode="RGBA"))
    result = cli("decompress", "a.isth", "-o", "a.jpg", "--json", "--quiet")
    (record,) = result.records
    assert result.stderr == ""
    assert "white" in record.pop("warnings")[0]
    assert record.pop("seconds") >= 0
    assert record == {
        "status": "done",
        "input": "a.isth",
        "output": "a.jpg",
        "input_bytes": Path("a.isth").stat().st_size,
        "output_bytes": Path("a.jpg").stat().st_size,
        "width": 64,
        "height": 48,
    }


def test_an_output_is_replaced_only_with_force(cli, picture):
    picture("a.png")
    Path("a.isth").write_bytes(b"precious")
    cli("compress", "a.png").fails_with("--force")
    assert Path("a.isth").read_bytes() == b"precious"
    assert cli("compress", "a.png", "--force").status == 0
    assert isthmus.info(Path("a.isth").read_bytes()).width == 64


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_replaced_under_any_name(link, cli, picture):
    before = picture("scan", format="PNG").read_bytes()
    if link:
        link("scan", "alias.isth")
    cli("compress", "scan", "-o", "alias.isth" if link else "./scan", "--force").fails_with(
        "replace the input"
    )
    assert Path("scan").read_bytes() == before


@pytest.mark.parametrize(
    ("command_line", "status", "cause"),
    [
        ("compress missing.png", 1, "missing.png: No such file"),
        ("compress notes.txt", 1, "notes.txt: "),
        ("compress a.png --max-pixels 1k", 1, "limit"),
        ("compress a.png --target-size 5", 1, "smallest"),
        ("compress a.png -o nowhere/a.isth", 1, "no folder nowhere"),
        ("compress a.png --model notes.txt", 1, "notes.txt"),
        ("decompress a.png -o b.png", 1, "not an Isthmus file"),
        ("info a.png", 1, "not an Isthmus file"),
        ("compress", 2, "INPUT"),
        ("comprss a.png", 2, "comprss"),
        ("compress a.png --qualty 3", 2, "--quality"),
        ("compress a.png -q 101", 2, "0 to 100"),
        ("compress a.png -q nan", 2, "0 to 100"),
        ("compress a.png -q 50 --target-size 1k", 2, "not both"),
        ("compress a.png --reversible --strip", 2, "not both"),
        ("compress a.png --target-size lots", 2, "--target-size"),
        ("compress a.png --threads 0", 2, "--threads"),
        ("compress a.png b.isth", 2, "-o b.isth"),
        ("compress a.png -o b.avif", 2, "b.avif"),
        ("compress a.png --output=", 2, "empty"),
        ("compress a.png -o - --json", 2, "--json"),
        ("compress . -o -", 2, "one file"),
        ("compress . -o b.isth", 2, "folder"),
        ("compress a.png -", 2, "standard input"),
        ("decompress a.isth -o b.xyz", 2, "--format"),
        ("decompress a.isth --scale 3", 2, "--scale"),
        ("decompress a.isth --fit cover --width 9", 2, "height"),
        ("decompress a.isth --dpr nan --width 9", 2, "dpr"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(command_line, status, cause, cli, picture, files):
    picture("a.png")
    Path("notes.txt").write_text("not a picture")
    cli(*command_line.split()).fails_with(cause, status)
    assert files() == {"a.png", "notes.txt"}


def test_a_fault_of_our_own_is_one_line_too(cli, picture, monkeypatch):
    monkeypatch.setattr(isthmus, "compress", lambda *_, **__: 1 // 0)
    cli("compress", picture("a.png")).fails_with("internal error: ZeroDivisionError")


def test_info_describes_each_file_and_names_the_bad_one(cli, picture):
    cli("compress", picture("a.png", mode="RGBA"))
    facts = isthmus.info(Path("a.isth").read_bytes())
    text = cli("info", "a.isth").stdout.decode()
    assert "64x48" in text and "alpha" in text and facts.model_id in text

    result = cli("info", "a.png", "a.isth", "--json")
    bad, good = result.records
    assert result.status == 1 and bad["file"] == "a.png" and bad["error"] in result.stderr
    assert (good["file"], good["width"], good["has_alpha"], good["size"]) == ("a.isth", 64, True, facts.size)


@pytest.mark.parametrize(
    "command", ["compress a.png -o b.isth", "decompress a.isth -o b.png", "verify a.isth"]
)
def test_max_memory_refuses_a_file_that_would_take_more(command, cli, picture, files):
    cli("compress", picture("a.png"))
    result = cli(*command.split(), "--max-memory", "10k")
    assert result.status == 1 and "memory" in result.stderr and files() == {"a.png", "a.isth"}
    assert cli(*command.split(), "--max-memory", "200M").status == 0


@pytest.mark.parametrize(("flags", "texture"), [([], True), (["--no-texture"], False)])
def test_texture_is_switched_in_both_directions(flags, texture, cli, picture):
    source = picture("a.png", (128, 96))
    cli("compress", source, "-q", "30", *flags)
    assert Path("a.isth").read_bytes() == isthmus.compress(source, quality=30, texture=texture)
    Path("a.isth").write_bytes(isthmus.compress(source, quality=30))
    shown = Image.open(io.BytesIO(cli("decompress", "a.isth", "-o", "-", *flags).stdout))
    assert shown.tobytes() == isthmus.decompress("a.isth", texture=texture).tobytes()


@pytest.mark.parametrize(("gravity", "shade"), [("west", 0), ("east", 255)])
def test_cover_crops_towards_the_gravity_at_the_pixel_ratio(gravity, shade, cli):
    image = Image.new("L", (200, 50))
    image.paste(255, (100, 0, 200, 50))
    Path("a.isth").write_bytes(isthmus.compress(image, lossless=True))
    box = "--width", "10", "--height", "10", "--fit", "cover", "--dpr", "2", "--gravity", gravity
    cropped = Image.open(io.BytesIO(cli("decompress", "a.isth", "-o", "-", *box).stdout))
    assert (cropped.size, cropped.getextrema()) == ((20, 20), (shade, shade))


@pytest.mark.parametrize(
    ("name", "stored"), [("a.png", "a.isth"), ("a.tif", "a.tif.isth"), ("empty", "empty.isth")]
)
def test_a_reversible_file_is_restored_under_its_name(name, stored, cli, picture):
    data = picture(name).read_bytes() + b"after the end" if "." in name else b""
    Path(name).write_bytes(data)
    assert cli("compress", name, "--reversible").status == 0
    assert b"byte for byte" in cli("info", stored).stdout
    assert "1 exact" in cli("verify", stored, "--against", name, "--strict").stderr
    Path(name).unlink()
    assert cli("restore", stored).status == 0 and Path(name).read_bytes() == data
    assert "skipped" in cli("restore", stored, "--update").stderr
    shown = cli("decompress", stored, "-o", "shown.png")
    assert shown.status == 0 if name == "a.png" else "restore" in shown.stderr


def test_depth_is_kept_on_request(cli):
    ramp = Image.linear_gradient("L").convert("I").point(lambda value: value * 200).convert("I;16")
    ramp.save("a.png")
    assert "warning" not in cli("compress", "a.png", "--keep-depth", "--coding", "photo").stderr
    assert b"16 bits" in cli("info", "a.isth").stdout
    assert cli("verify", "a.isth", "--against", "a.png").status == 0
    assert Image.open(io.BytesIO(cli("decompress", "a.isth", "-o", "-").stdout)).mode == "I;16"
