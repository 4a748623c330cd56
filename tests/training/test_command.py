import io
import json
import re
import socket
import time
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus import _core
from isthmus.cli import run

needs_tensorflow = pytest.mark.skipif(not find_spec("tensorflow"), reason="needs the train extra")


def ending(process):
    _, said = process.communicate(timeout=600)
    assert process.returncode == 0, said
    return said


def error_of(model, pixels):
    decoded = isthmus.decompress(isthmus.compress(pixels, model=model), model=model)
    return np.abs(np.asarray(decoded, int) - pixels).mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--minutes", "1", "--steps", "1"], "not both"),
        (["--minutes", "nan"], "above 0"),
        (["--minutes", "0", "--texture-minutes", "1"], "0 with --from"),
        (["--tune", "psnr", "--texture-minutes", "1"], "perceptual tune"),
        (["--tune", "jpeg", "--no-xla"], "lossy tunes"),
        (["--learning-rate", "0"], "between 0 and 1"),
        (["--tune", "vmaf"], "perceptual or psnr"),
        (["--crop", "100"], "multiple of 64"),
        (["--from", "nothing-9"], "neither a file nor"),
        (["-o", "absent/model"], "cannot write"),
        (["-o", "taken"], "--force"),
        (["-o", "unfinished"], "--resume"),
    ],
)
def test_bad_options_are_refused_before_any_work(folder, tmp_path, monkeypatch, capfd, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("mine")
    (tmp_path / "unfinished.checkpoint").touch()
    assert run(["train", str(folder), "-o", "model", *arguments]) == 2
    assert message in capfd.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"


@needs_tensorflow
@pytest.mark.slow
def test_a_killed_run_resumes_and_gives_a_model_that_is_exact_everywhere(
    start_training, tmp_path, tiled_photo, monkeypatch
):
    output, checkpoint = tmp_path / "model.safetensors", tmp_path / "model.safetensors.checkpoint"
    first = start_training("-o", output, "--tune", "psnr", "--steps", 100_000)
    while not checkpoint.exists() and first.poll() is None:
        time.sleep(0.1)
    first.kill()
    said = first.communicate()[1]
    assert "strip.png: skipped: it is 451x20" in said and "notes.txt: skipped" in said
    assert not output.exists()

    said = ending(start_training("-o", output, "--tune", "psnr", "--steps", 20, "--resume"))
    assert "resuming at step 1" in said and "20 steps" in said and "validation" in said
    assert not checkpoint.exists()

    model, pixels, results = isthmus.load_model(output), tiled_photo(515, 771), set()
    assert error_of(model, pixels) < 4
    for kernels, threads in (("scalar", 4), (_core.kernel_sets()[-1], 1)):
        monkeypatch.setenv("ISTHMUS_SIMD", kernels)
        data = isthmus.compress(pixels, model=model, threads=threads)
        results.add((data, isthmus.decompress(data, model=model, threads=threads).tobytes()))
    assert len(results) == 1


@needs_tensorflow
@pytest.mark.slow
def test_two_workers_fine_tune_together_and_only_the_chief_writes(start_training, tmp_path, sample_photo):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        cluster = {"worker": [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (one, other)]}
    workers = [
        start_training(
            *("-o", tmp_path / str(index), "--from", "perceptual-1", "--minutes", 0.02),
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index in range(2)
    ]
    assert all("2 x 2 crops a step" in ending(worker) for worker in reversed(workers))
    assert [path.name for path in tmp_path.iterdir()] == ["0"]
    model = isthmus.load_model(tmp_path / "0")
    assert model.tune == "perceptual" and error_of(model, sample_photo) < 4


@needs_tensorflow
@pytest.mark.slow
@pytest.mark.parametrize("tune", ["lossless", "jpeg"])
def test_an_exact_codings_model_learns_and_gives_everything_back(
    start_training, tmp_path, sample_photo, tune
):
    said = ending(start_training("-o", tmp_path / "model", "--tune", tune, "--steps", 60))
    first, last = (float(figure) for figure in re.findall(r"validation  (-?[\d.]+)", said))
    assert last < first if tune == "lossless" else last > first  # bits a pixel, or the share saved

    model, jpeg = isthmus.load_model(tmp_path / "model"), io.BytesIO()
    Image.fromarray(sample_photo).save(jpeg, "JPEG")
    data = isthmus.compress(jpeg.getvalue() if tune == "jpeg" else sample_photo, lossless=True, model=model)
    assert (model.tune, isthmus.info(data).model_id) == (tune, model.id)
    if tune == "jpeg":
        assert isthmus.restore(data, model=model) == jpeg.getvalue()
    else:
        assert np.array_equal(isthmus.decompress_array(data, model=model), sample_photo)
