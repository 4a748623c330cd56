import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

tf = pytest.importorskip("tensorflow")

import isthmus  # noqa: E402
from isthmus.format import models  # noqa: E402
from isthmus.models import compact, export  # noqa: E402
from isthmus.models.architecture import SIZES  # noqa: E402
from isthmus.models.model_file import tensors_of  # noqa: E402
from isthmus.models.network import Network  # noqa: E402
from isthmus.models.training import additions, checkpoint, objective, pictures, symbol_tables  # noqa: E402
from isthmus.models.training.soap import Layout, Soap  # noqa: E402
from isthmus.models.training.trainer import Trainer  # noqa: E402


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((np.asarray(a, float) - b) ** 2))


@pytest.mark.parametrize("kind", [*models.TUNES, "lean"])
def test_files_match_the_float_model(tiled_photo, lean, kind):
    model = lean if kind == "lean" else models.default_model(kind)
    floats = export.to_float(model, model.tune)
    batch = np.stack([tiled_photo(512, 768)] * 2)
    steps = np.array([model.step_for(50), model.step_for(85)])
    bits, decoded = Network(floats.program, floats.weights, floats.tune, steps)(batch.astype("f"))
    for pixels, quality, estimate, expected in zip(batch, (50, 85), bits, decoded, strict=True):
        data = isthmus.compress(pixels, quality=quality, model=model, texture=False)
        assert 8 * len(data) == pytest.approx(float(estimate), rel=0.02)
        expected = psnr(np.clip(np.round(expected), 0, 255), pixels)
        allowed = 0.1 if floats.program.skips else 0.05  # training does not restart the trellis at each run
        assert psnr(isthmus.decompress(data, model=model), pixels) == pytest.approx(expected, abs=allowed)


def test_bfloat16_convolutions_give_nearly_the_same_bits_and_pixels(sample_photo):
    model = models.default_model("perceptual")
    floats, batch = export.to_float(model, "perceptual"), np.stack([sample_photo[:128, :128]] * 2).astype("f")
    steps = np.array([model.step_for(50), model.step_for(85)])
    (bits, decoded), (half_bits, half_decoded) = (
        Network(floats.program, floats.weights, floats.tune, steps, bfloat16=half)(batch)
        for half in (False, True)
    )
    assert not np.array_equal(decoded, half_decoded)
    assert half_bits.numpy() == pytest.approx(bits.numpy(), rel=0.02)
    assert psnr(half_decoded, batch) == pytest.approx(psnr(decoded, batch), abs=0.2)


def test_export_gives_back_the_weights_that_fine_tuning_starts_from():
    shipped = models.default_model("psnr")
    floats = export.to_float(shipped, "psnr")
    again = export.to_integer(floats, symbol_tables.provisional_tables(floats))
    assert export.to_float(again, "psnr").program == floats.program
    ours, theirs = tensors_of(again), tensors_of(shipped)
    assert all(np.array_equal(ours[name], theirs[name]) for name in floats.weights.keys() - {"prior"})


def test_a_compact_kernel_is_exported_as_training_rounded_it(lean):
    floats = export.to_float(lean, "perceptual")
    exported = export.to_float(
        export.to_integer(floats, symbol_tables.provisional_tables(floats)), "perceptual"
    )
    assert exported.is_compact and exported.program == floats.program and floats.program.skips
    for name in "fine/see/0", "coarse/change/1":
        assert np.array_equal(exported.weights[name], compact.rounded(name, floats.weights[name]))


def test_nan_weights_are_never_exported():
    model = export.untrained("psnr", 0)
    tables = symbol_tables.provisional_tables(model)
    model.weights["filter/change/0"][0, 0, 0, 0] = np.nan
    with pytest.raises(isthmus.ModelError, match="NaN"):
        export.to_integer(model, tables)


@pytest.mark.slow
def test_a_nan_step_changes_nothing_and_training_goes_on(sample_photo):
    trainer = Trainer(export.untrained("psnr", 0), tf.distribute.OneDeviceStrategy("CPU:0"))
    good, steps = (
        np.stack([sample_photo[:64, :64], sample_photo[99:163, 150:214]])[None].astype("f"),
        np.array([[1300] * 2]),
    )
    first, _ = trainer.step(good, steps, 3e-3, 0)
    before = [variable.numpy() for variable in trainer.variables]
    assert np.isnan(trainer.step(good * np.nan, steps, 3e-3, 0)[0])
    assert all(np.array_equal(variable, old) for variable, old in zip(trainer.variables, before, strict=True))
    assert [trainer.step(good, steps, 3e-3, 0)[0] for _ in range(25)][-1] < 0.95 * first


@pytest.mark.slow
def test_mirrored_replicas_each_take_their_own_crops():
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("mirrored.py")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("shape", [(1, 1, 12, 4), (3, 3, 40, 4)])
def test_soap_solves_a_badly_conditioned_problem(shape):
    rng, size = np.random.default_rng(0), shape[2]
    mixing = (np.linalg.qr(rng.normal(size=(size, size)))[0] * np.geomspace(1, 100, size)).astype("f")
    layout = Layout({"kernel": np.zeros(shape), "bias": np.zeros(4)})
    vector, optimiser = tf.Variable(rng.normal(size=np.prod(shape) + 4).astype("f")), Soap(layout)

    @tf.function
    def step(rate):
        weights = layout.split(vector)
        loss = tf.reduce_sum((mixing.T @ weights["kernel"]) ** 2) + tf.reduce_sum(weights["bias"] ** 2)
        vector.assign_sub(rate * optimiser.direction(tf.gradients(loss, vector)[0]))

    for rate in np.linspace(0.15, 0, 400, dtype="f"):
        step(tf.constant(rate))
    assert np.abs(vector.numpy()).max() < 0.02


def test_the_perceptual_error_tracks_ssimulacra2(tiled_photo, tmp_path):
    from ssimulacra2 import compute_ssimulacra2

    original = tiled_photo(512, 512)
    Image.fromarray(original).save(tmp_path / "a.png")
    for quality in (25, 80):
        Image.fromarray(original).save(tmp_path / "b.jpg", quality=quality)
        decoded = np.asarray(Image.open(tmp_path / "b.jpg"))
        error = 0.956238 * float(
            objective.perceptual_errors(original[None].astype("f"), decoded[None].astype("f"))[0][0]
        )
        score = 100 - 10 * (2.326766 * error - 0.020885 * error**2 + 6.2485e-5 * error**3) ** 0.627634
        assert score == pytest.approx(compute_ssimulacra2(tmp_path / "a.png", tmp_path / "b.jpg"), abs=3)


def test_a_folder_larger_than_the_pool_streams_through_it(tmp_path, monkeypatch):
    monkeypatch.setattr(additions, "_SHARES", {})
    for shade in range(12):
        Image.new("RGB", (64, 64), (shade,) * 3).save(tmp_path / f"{shade}.png")
    said = []
    entries = pictures.survey([tmp_path], 64, said.append)
    (tmp_path / "5.png").unlink()
    crops, seen = pictures.Crops(entries, 64, np.random.default_rng(0), said.append, 3 * 64 * 64 * 3), set()
    for crop, _ in zip(crops, range(200), strict=False):
        seen.add(crop[0, 0, 0])
        assert len(crops._pool) <= 3
    assert seen == set(range(12)) - {5}
    assert len(said) == 1 and "5.png: skipped" in said[0]


def test_a_folder_with_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(isthmus.OptionError, match="no usable picture"):
        pictures.survey([tmp_path], 64, print)


def test_a_checkpoint_restores_only_into_its_own_kind_of_run(tmp_path):
    path, variable = tmp_path / "checkpoint", tf.Variable([1.0, 2.0])
    checkpoint.write(path, [variable], checkpoint.Position("psnr", 7))
    variable.assign([0, 0])
    for variables, tune in (([variable], "perceptual"), ([tf.Variable([1.0])], "psnr")):
        with pytest.raises(isthmus.ModelError, match="another tune or network"):
            checkpoint.restore(path, variables, tune)
    assert checkpoint.restore(path, [variable], "psnr").steps == 7
    assert variable.numpy().tolist() == [1, 2]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(isthmus.ModelError, match="damaged"):
        checkpoint.restore(path, [variable], "psnr")


def test_a_widened_model_starts_as_its_parent_left_off(sample_photo):
    parent = export.to_float(isthmus.load_model("perceptual-1"), "perceptual")
    wide, files = export.reshaped(parent, SIZES["large"], 0), []
    for floats in parent, wide:
        model = export.to_integer(floats, symbol_tables.provisional_tables(floats))
        files.append(isthmus.decompress(isthmus.compress(sample_photo, model=model), model=model))
    assert sum(map(np.size, wide.weights.values())) > sum(map(np.size, parent.weights.values()))
    assert np.array_equal(*files)
