import hashlib
import json
import pickle

import numpy as np
import pytest

import isthmus
from isthmus import _core
from isthmus.format import models
from isthmus.models.model_file import serialise, tensors_of


def build(tensors):
    return isthmus.Model(serialise(tensors), "built")


@pytest.mark.parametrize(
    ("name", "budget"),
    [
        ("perceptual-1", 14_000),
        ("psnr-1", 14_000),
        ("perceptual-2", 5_000),
        ("perceptual-2-large", 19_000),
        ("perceptual-3", 6_000),
    ],
)
def test_shipped_models_keep_to_their_budgets_and_take_the_quick_kernels(name, budget):
    model = isthmus.load_model(name)
    assert len(model.data) < 2_000_000 and _core.multiply_adds(model.handle, False, False) <= budget
    assert models.shipped_name(model.id) == model.name and model.name.startswith(model.tune)
    tensors = tensors_of(model)
    wide = [
        tensor * tensors.get(f"{key}/scales", 1)
        for key, tensor in tensors.items()
        if tensor.shape[:2] == (3, 3) and tensor.ndim == 4
    ]
    assert wide and not any((kernel.sum(axis=1) % 2).any() for kernel in wide)


def test_a_shipped_model_is_loaded_by_name_and_an_unknown_name_lists_them(model):
    assert isthmus.load_model(model.name) is model
    with pytest.raises(isthmus.ModelError, match=f"neither a file nor one of .*{model.name}"):
        isthmus.load_model("perceptual-0")


@pytest.mark.parametrize("name", ["plain", 'a "b" \\ /', "tab\t\x7f\x01", "é€", "\U0001f600", "\uffff"])
def test_the_id_is_a_hash_of_what_python_writes_as_json(tensors, name):
    tensors |= {name: np.zeros((0, 12), np.float64), "\U00010000": np.ones(3, bool)}
    total = hashlib.sha256()
    for key, tensor in sorted(tensors.items()):
        if not key.startswith(("analysis/", "encoder/", "training/")):
            total.update(json.dumps([key, tensor.dtype.str, tensor.shape]).encode() + tensor.tobytes())
    assert build(tensors).id == total.hexdigest()[:12]


def conv(output, source, kernel, bias, **more):
    return {"op": "conv", "output": output, "inputs": [source], "kernels": [kernel], "bias": bias, **more}


def test_a_model_survives_a_file_and_a_pickle(model, tmp_path, sample_photo):
    (tmp_path / "mine.safetensors").write_bytes(model.data)
    for copy in (isthmus.load_model(tmp_path / "mine.safetensors"), pickle.loads(pickle.dumps(model))):
        assert isthmus.compress(sample_photo[:40], model=copy) == isthmus.compress(
            sample_photo[:40], model=model
        )


def test_the_id_covers_the_decoder_and_not_the_encoder(tensors, sample_photo):
    shipped = isthmus.load_model("psnr-1")
    tensors["analysis/fine/change/0"] *= 0
    data = isthmus.compress(sample_photo, model=build(tensors))
    assert data != isthmus.compress(sample_photo, model=shipped)
    assert np.abs(np.asarray(isthmus.decompress(data), int) - sample_photo).mean() < 4
    tensors["filter/change/bias"][0] += 1
    assert build(tensors).id != shipped.id


def test_a_deeper_model_with_odd_widths_needs_no_new_code(
    tensors, edit, follows_the_specification, sample_photo
):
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
            conv("odd", "old", "out", "out/bias", relu=True),
            conv("state", "odd", "back", "back/bias", add="old"),
        ]

    edit("decoder", deepen)
    follows_the_specification(build(tensors), sample_photo[:41, :70], 1300)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not an Isthmus model"),
        (lambda data: b"\x89PNG" + data, "not an Isthmus model"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 9'), "newer Isthmus"),
        (lambda data: data.replace(b'"I16"', b'"F16"', 1), "damaged"),
    ],
)
def test_a_bad_file_gets_its_own_message(tensors, tmp_path, damage, message):
    (tmp_path / "bad").write_bytes(damage(serialise(tensors)))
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
    with pytest.raises(isthmus.ModelError, match=message):
        build(tensors)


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
    with pytest.raises(isthmus.ModelError, match="colour axes"):
        build(tensors)


@pytest.mark.parametrize(
    ("name", "layers", "width", "size", "message"),
    [
        ("post_filter", 1, 512, 3, "multiply-adds a pixel, over the limit of 131,072"),
        ("post_filter", 100, 16, 1, "activations a pixel, over the limit of 512"),
        ("levels", 8, 512, 3, "over the limit of 16,777,216 weights"),
    ],
)
def test_a_model_that_takes_too_much_work_is_refused(tensors, edit, name, layers, width, size, message):
    tensors |= {"in": np.zeros((1, 1, 12, width), np.int16), "b": np.zeros(width, np.int32)}
    tensors["k"] = np.zeros((size, size, width, width), np.int16)
    added = [conv("0", "contrast", "in", "b"), *(conv(f"{i + 1}", f"{i}", "k", "b") for i in range(layers))]

    def extend(decoder):
        chosen = decoder[name][-1] if name == "levels" else decoder[name]
        chosen[-1:-1] = added

    edit("decoder", extend)
    with pytest.raises(isthmus.ModelError, match=message):
        build(tensors)


@pytest.mark.parametrize(
    ("source", "width"), [("contrast", 12), ("tone", 4), ("slopes", 4), ("pass0/news", 6)]
)
def test_any_tensor_of_the_right_width_can_be_added(
    tensors, edit, follows_the_specification, sample_photo, source, width
):
    rng = np.random.default_rng(0)
    tensors["out"] = rng.integers(-3000, 3000, (3, 3, 32, width), np.int16)
    tensors["back"] = rng.integers(-3000, 3000, (1, 1, width, 48), np.int16)
    tensors["none"] = np.zeros(width, np.int32)

    def extend(decoder):
        decoder["levels"][0][-1:] = [
            conv("sum", "state", "out", "none", add=source),
            conv("more", "sum", "back", "fine/change/bias", add="change"),
            {"op": "adjust", "inputs": ["more"]},
        ]

    edit("decoder", extend)
    follows_the_specification(build(tensors), sample_photo[:21, :70], 1300)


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
    with pytest.raises(isthmus.ModelError, match=r"table|grid|step"):
        build(tensors)
