import io
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus import cli
from isthmus.evaluation import measure, run
from isthmus.evaluation.metrics import METRICS, psnr
from isthmus.evaluation.peers import PEERS
from isthmus.evaluation.pictures import find_pictures
from isthmus.evaluation.plots import plot
from isthmus.format import models

OUTPUT = Path("isthmus-eval")
PRETRAINED = Path(__file__).parents[2] / "models" / "pretrained"


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capfd, make_picture):
    """Runs a quick `isthmus eval pictures`; later options override. Returns the status and both streams."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "plot", lambda *_: b"")  # Drawing takes longer than all the rest.
    Path("pictures").mkdir()
    make_picture().save("pictures/a.png")

    def evaluate(*options, folder="pictures"):
        quick = "--peers", "jpeg", "--metrics", "psnr", "--crops", "0", "--jobs", "1"
        return cli.run(["eval", folder, *quick, *options]), *capfd.readouterr()

    handler = signal.getsignal(signal.SIGTERM)
    yield evaluate
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def trials(monkeypatch):
    seen, run_trial = [], measure.run_trial
    monkeypatch.setattr(measure, "run_trial", lambda trial: seen.append(trial) or run_trial(trial))
    return seen


def results():
    return json.loads((OUTPUT / "results.json").read_text())


def test_it_reports_real_sizes_and_draws_plots_and_crops(evaluate, make_picture, monkeypatch):
    monkeypatch.setattr(run, "plot", plot)
    Path("pictures/more").mkdir()
    second = make_picture(40, 56, seed=1)
    second.save("pictures/more/b.png")
    Path("curves.json").write_text(json.dumps({"curves": {"$\\x$ [b]写": [[0.01, 5], [30, 90]]}}))
    status, out, err = evaluate("--crops", "1", "--published", "curves.json", "--jobs", "2")
    assert status == 0, err

    name = f"isthmus {models.default_model('perceptual').name}"
    point = results()["codecs"][name]["curve"][4]
    data = isthmus.compress(second, quality=point["setting"])
    expected = {
        "bytes": len(data),
        "bpp": 8 * len(data) / (40 * 56),
        "psnr": psnr(second, isthmus.decompress(data)),
    }
    assert point["pictures"][1] == expected
    assert point["bpp"] == pytest.approx(np.mean([picture["bpp"] for picture in point["pictures"]]))
    assert [picture["name"] for picture in results()["pictures"]] == ["a.png", "more/b.png"]

    rate = results()["bd_rates"][name]["$\\x$ [b]写 (published)"]["psnr"]
    assert "vs $\\x$ [b]写 (published)" in out
    assert f"{rate['percent']:+.1f}%" in out
    assert "{:.3g} to {:.3g}".format(*rate["span"]) in out
    assert "Scoring: 26 of 26" in err
    for figure in ("psnr.png", "crops-1-a.png"):
        with Image.open(OUTPUT / figure) as image:
            assert np.asarray(image).std() > 10


def test_a_model_is_compared_with_those_before_it_even_under_the_same_name(evaluate):
    parent, child = (f"{tune}/model.safetensors" for tune in models.TUNES)
    for tune in models.TUNES:
        Path(tune).mkdir()
        shutil.copy(
            PRETRAINED / f"{models.default_model(tune).name}.safetensors", f"{tune}/model.safetensors"
        )
    status, out, _ = evaluate("--model", parent, "--model", child, "--json")
    assert status == 0
    assert json.loads(out) == results()
    assert {model: list(anchors) for model, anchors in results()["bd_rates"].items()} == {
        f"isthmus {parent}": ["jpeg"],
        f"isthmus {child}": [f"isthmus {parent}", "jpeg"],
    }


def test_a_second_run_measures_only_the_models_and_what_is_new(evaluate, trials, make_picture):
    def peer_trials(*options):
        trials.clear()
        assert evaluate(*options)[0] == 0
        assert sum(trial.codec.name not in PEERS for trial in trials) == 7
        return [tuple(trial.metrics) for trial in trials if trial.codec.name in PEERS]

    assert peer_trials() == [("psnr",)] * 6
    first = results()["codecs"]["jpeg"]
    assert peer_trials() == []
    assert results()["codecs"]["jpeg"] == first | {"timed_earlier": True}
    assert peer_trials("--metrics", "psnr,ssimulacra2") == [("ssimulacra2",)] * 6
    cache = OUTPUT / "cache.jsonl"
    cache.write_bytes(cache.read_bytes()[:-9])  # as a kill leaves it
    assert peer_trials("--metrics", "psnr,ssimulacra2") == [("ssimulacra2",)]
    make_picture(seed=5).save("pictures/a.png")
    assert peer_trials() == [("psnr",)] * 6
    assert not (OUTPUT / "ssimulacra2.png").exists()


def test_bad_files_are_named_and_skipped(evaluate):
    Path("pictures/cut.png").write_bytes(Path("pictures/a.png").read_bytes()[:300])
    Path("pictures/notes.txt").write_text("words")
    Image.new("RGB", (7, 90)).save("pictures/thin.png")
    names = ["cut.png", "notes.txt", "thin.png"]
    if os.name == "posix":
        os.mkfifo("pictures/pipe\x1b[2J.png")
        Path("pictures/dangling.png").symlink_to("nowhere")
        names += ["pipe\x1b[2J.png", "dangling.png"]
    status, _, err = evaluate("--metrics", "ssimulacra2")
    assert status == 0
    assert sorted(results()["skipped"]) == sorted(names)
    assert err.count(": skipped: ") == len(names)
    assert "thin.png: skipped: it is 7x90, and ssimulacra2 needs 8 pixels a side" in err
    assert "\x1b" not in err


def test_codecs_get_upright_opaque_bare_pixels_from_the_centre(tmp_path, capfd):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 10, 2), np.uint8)
    pixels[..., 1] = np.where(pixels[..., 1] < 128, 0, 255)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    (picture,), _ = find_pictures(tmp_path, [METRICS["psnr"]], 20, lambda _: False)
    shown = np.rot90(np.where(pixels[..., 1], pixels[..., 0], 255), -1)[:, 10:30]
    assert np.array_equal(picture.load(), np.dstack([shown] * 3))
    assert picture.load().info == {}
    err = capfd.readouterr().err
    assert "central 20x10 of 40x10" in err
    assert "flattened onto white" in err


def test_earlier_results_inside_the_folder_are_not_scored(evaluate):
    for _ in range(2):
        assert evaluate("--crops", "1", folder=".")[0] == 0
        assert ([p["name"] for p in results()["pictures"]], results()["skipped"]) == (["pictures/a.png"], {})


def test_a_flat_picture_gives_tables_and_strict_json(evaluate):
    Image.new("RGB", (32, 32), "white").save("pictures/a.png")
    status, out, _ = evaluate()
    assert status == 0
    assert "no overlap" in out
    json.loads((OUTPUT / "results.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--peers", "avif,gif"], "--peers has no 'gif'"),
        (["--metrics", ""], "--metrics has no ''"),
        (["--metrics", "butteraugli"], "libjxl-devtools"),
        (["--metrics", "ms-ssim"], "holds no picture"),
        (["--tune", "sharp"], "'sharp'"),
        (["--model", "pictures/a.png"], "a.png"),
        (["--published", "pictures/a.png"], "is not JSON of the form"),
        (["--published", "comma.json"], "is not JSON: "),
        (["--published", "curves.json"], "two or more points of positive numbers"),
        (["--peers", "jxl"], 'pip install ".[eval]"'),
        (["-o", "pictures"], "holds other files"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(evaluate, monkeypatch, options, cause):
    monkeypatch.setenv("PATH", "pictures")
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    Path("curves.json").write_text('{"curves": {"a": [[0, 30], [1, NaN]]}}')
    Path("comma.json").write_text('{"curves": {},\n}')
    status, out, err = evaluate(*options)
    assert (status != 0, out) == (True, "")
    assert cause in err.splitlines()[-1]
    assert sorted(path.name for path in Path().rglob("*")) == [
        "a.png",
        "comma.json",
        "curves.json",
        "pictures",
    ]


def test_help_lists_every_peer_and_metric(evaluate):
    text = "".join(evaluate("--help")[1].split())
    assert ",".join(PEERS) in text
    assert ",".join(METRICS) in text


def test_lossless_sizes_are_those_of_real_files(evaluate, capfd, make_picture):
    assert cli.run(["eval", "pictures", "--lossless", "--model", "lossless-1", "--jobs", "1"]) == 0
    table, results = capfd.readouterr().out, json.loads((OUTPUT / "lossless.json").read_text())["lossless"]
    assert list(results) == ["isthmus", "isthmus lossless-1", "png", "webp", "jxl"]
    png, size = io.BytesIO(), len(isthmus.compress(make_picture(), lossless=True))
    make_picture().save(png, "PNG", optimize=True)
    assert (results["isthmus"]["bytes"], results["png"]["bytes"]) == ([size], [png.tell()])
    assert f"{size / png.tell():.3f}x" in table


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--lossless", "--model", "psnr-1"], "takes lossless models"),
        (["--lossless", "--peers", "avif"], "png, webp, jxl"),
        (["--lossless", "--metrics", "psnr"], "takes no"),
        (["--model", "jpeg-1"], "no qualities"),
        (["-o", "s3://bucket/results"], "is a URL"),
    ],
)
def test_options_that_do_not_go_together_are_named(evaluate, capfd, options, cause):
    assert cli.run(["eval", "pictures", *options]) != 0
    assert cause in capfd.readouterr().err
