import pickle

import numpy as np
import pytest

import isthmus
from isthmus import engine
from isthmus.engine import model_file
from isthmus.engine.model import Model


def test_shipped_models_keep_to_their_budgets(model):
    assert len(model_file.serialise(model.tensors)) < 2_000_000
    assert model.multiply_adds() <= 14_000
    assert engine.shipped_name(model.id) == model.name
    assert model.name.startswith(model.tune)


def test_a_model_survives_a_file_and_a_pickle(model, tmp_path, sample_photo):
    (tmp_path / "mine.safetensors").write_bytes(model_file.serialise(model.tensors))
    for copy in (isthmus.load_model(tmp_path / "mine.safetensors"), pickle.loads(pickle.dumps(model))):
        assert isthmus.compress(sample_photo[:40], model=copy) == isthmus.compress(
            sample_photo[:40], model=model
        )


def test_the_id_covers_the_decoder_and_not_the_encoder(tensors, sample_photo):
    shipped = engine.default_model("psnr")
    tensors["analysis/fine/change/0"] *= 0
    data = isthmus.compress(sample_photo, model=Model(tensors, "new encoder"))
    assert data != isthmus.compress(sample_photo, model=shipped)
    assert np.abs(np.asarray(isthmus.decompress(data), int) - sample_photo).mean() < 4
    tensors["filter/change/bias"][0] += 1
    assert Model(tensors, "new decoder").id != shipped.id


def test_a_deeper_model_with_odd_widths_needs_no_new_code(tensors, edit, reference, sample_photo):
    rng = np.random.default_rng(0)
    width = tensors["fine/see/0"].shape[3]
    for name, inputs, outputs in (("out", width, 21), ("back", 21, width)):
        tensors[name] = rng.integers(-300, 300, (3, 3, inputs, outputs), np.int16)
        tensors[f"{name}/bias"] = np.zeros(outputs, np.int32)

    def deepen(decoder):
        layers = decoder["levels"][0]
        at = next(index for index, layer in enumerate(layers) if layer.get("output") == "state")
        layers[at]["output"] = "old"
        layers[at + 1 : at + 1] = [
            {
                "op": "conv",
                "output": "odd",
                "inputs": ["old"],
                "kernels": ["out"],
                "bias": "out/bias",
                "relu": True,
            },
            {
                "op": "conv",
                "output": "state",
                "inputs": ["odd"],
                "kernels": ["back"],
                "bias": "back/bias",
                "add": "old",
            },
        ]

    edit("decoder", deepen)
    model = Model(tensors, "deeper")
    segments = engine.encode(model, sample_photo[:41, :70], 1300, 1)
    np.testing.assert_array_equal(
        engine.decode(model, segments, 70, 41, 3, 1300, 1, 1),
        reference.Decoder(tensors, 1300).decode(segments, 70, 41, 3),
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not an Isthmus model"),
        (lambda data: b"\x89PNG" + data, "not an Isthmus model"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 2'), "newer Isthmus"),
        (lambda data: data.replace(b'"I16"', b'"F16"', 1), "damaged"),
    ],
)
def test_a_bad_file_gets_its_own_message(tensors, tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage(model_file.serialise(tensors)))
    with pytest.raises(isthmus.ModelError, match=message):
        isthmus.load_model(tmp_path / "bad")


def test_a_missing_file_and_a_folder_are_model_errors(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(isthmus.ModelError, match="cannot read"):
            isthmus.load_model(path)


def first(decoder, op):
    return next(layer for layer in decoder["levels"][0] if layer["op"] == op)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["levels"].pop(), "5 levels"),
        (lambda d: d.update(quiet=65), "out of range"),
        (lambda d: d.update(silent=d["quiet"] + 1), "out of range"),
        (lambda d: first(d, "slopes").update(inputs=["tone"]), "contrast layer"),
        (lambda d: first(d, "slopes").update(inputs=["contrast"] * 2), "does not fit"),
        (lambda d: d.update(low_step=1.5), "out of range"),
        (lambda d: d.update(extra=1), "wrong fields"),
        (lambda d: d["post_filter"].pop(), "must end in"),
        (lambda d: first(d, "conv").update(op="gelu"), "unknown"),
        (lambda d: first(d, "conv").update(stride=2), "bad field"),
        (lambda d: first(d, "conv").update(inputs=[[], 1]), "wrong type"),
        (lambda d: first(d, "conv").update(add="tone"), "does not fit"),
        (lambda d: first(d, "conv").update(inputs=["state", "tone"]), "does not fit"),
        (lambda d: first(d, "conv").update(output="tone"), "of its own"),
        (lambda d: first(d, "conv").update(bias="absent"), "missing"),
        (lambda d: first(d, "conv").update(bias="analysis/fine/see/bias0"), "id does not cover"),
        (lambda d: first(d, "code").update(slots=[12, 12, 12]), "each detail once"),
        (lambda d: first(d, "code").update(shift=9), "shift"),
    ],
)
def test_a_meaningless_program_is_refused(tensors, edit, change, message):
    edit("decoder", change)
    with pytest.raises(ValueError, match=message):
        Model(tensors, "bad")


@pytest.mark.parametrize(
    "damage",
    [
        lambda axes: axes[[0, 1, 1]],
        lambda axes: axes[[1, 0, 2]],
        lambda axes: axes * 2,
        lambda axes: axes // 8,
        lambda axes: axes * 0,
        lambda axes: axes * 0 + np.int32(-(2**31)),
    ],
)
def test_unusable_colour_axes_are_refused(tensors, damage):
    tensors["colour_axes"] = damage(tensors["colour_axes"])
    with pytest.raises(ValueError, match="colour axes"):
        Model(tensors, "bad")


def test_shipped_models_keep_to_their_budgets_and_take_the_quick_kernels(model):
    assert model.multiply_adds() <= 14_000 and len(model_file.serialise(model.tensors)) < 2_000_000
    lists = (*model.program.analysis, *model.program.levels, model.program.post_filter)
    ops = [op for layers in lists for stage in model.stages(layers) for op in stage.ops]
    wide = [op for op in ops if any(size == 3 for _, size, _ in op.inputs)]
    assert wide and all(op.paired_weights is not None for op in wide)


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("tables/cdfs", 0, 1),
        ("tables/cdfs", 1, 0),
        ("tables/cdfs", -1, 70000),
        ("tables/layout", 0, 2**31 - 1),
        ("tables/layout", 1, 1),
        ("tables/grids", 5, 0),
        ("encoder/steps", 0, 2560),
    ],
)
def test_impossible_tables_are_refused(tensors, name, index, value):
    tensors[name].flat[index] = value
    with pytest.raises(ValueError, match=r"table|grid|step"):
        Model(tensors, "bad")
