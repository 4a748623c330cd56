import zlib

import numpy as np
import pytest
from PIL import Image

tf = pytest.importorskip("tensorflow")

import reference_container  # noqa: E402
import reference_texture  # noqa: E402

import isthmus  # noqa: E402
from isthmus.cli import run  # noqa: E402
from isthmus.format.encoding import Encoder  # noqa: E402
from isthmus.models.model_file import tensors_of  # noqa: E402
from isthmus.models.texture import examples, features, network, stage  # noqa: E402
from isthmus.models.texture.run import SHARPENING_KEPT  # noqa: E402


def test_the_float_stage_draws_what_the_integer_one_does(lean, sample_photo):
    model, pixels = lean, sample_photo[:256, :256].copy()
    pixels[:96, :96] = 200
    step, own = model.step_for(60), stage.stage_of(model)
    pair, data = examples.pair_of(pixels, model, step), Encoder(pixels).encode_at_step(model, step)
    seed = zlib.crc32(reference_container.read(data).segments[0])
    noise = reference_texture.noise(seed, [layer.op for layer in own.layers].index("noise"), (64, 64))
    given = network.Sources(*(part[None] for part in pair.sources))
    added = network.drawn(own.layers, own.weights, given, (noise[None] / 128).astype("f")).numpy()[0]
    error = isthmus.decompress_array(data, model=model) - np.clip(pair.decoded + added, 0, 255)
    assert added.std() > 1 and np.abs(error[108:]).max() < 1  # away from the flat area, which is painted last


def test_without_the_network_the_error_names_it_before_any_training(folder, tmp_path, monkeypatch, capfd):
    hub = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path / "empty"))
    assert run(["train", str(folder), "-o", str(tmp_path / "model"), "--texture-minutes", "1"]) == 1
    assert "timm/resnet18.tv_in1k from Hugging Face" in capfd.readouterr().err
    assert not list(tmp_path.glob("model*"))


@pytest.mark.slow
def test_texture_alone_can_be_added_to_a_model(tmp_path, tiled_photo):
    try:
        features.fetch()
    except isthmus.ModelError:
        pytest.skip("needs Hugging Face")
    Image.fromarray(tiled_photo(200, 200)).save(tmp_path / "a.png")
    output = tmp_path / "model"
    arguments = ["--from", "perceptual-2", "--minutes", "0", "--texture-minutes", "0.03"]
    assert run(["train", str(tmp_path), "-o", str(output), *arguments]) == 0
    model, codec = isthmus.load_model(output), isthmus.load_model("perceptual-2")
    unlearned = stage.with_stage(codec, stage.with_sharpening(stage.untrained(0), SHARPENING_KEPT))
    learned, start = (stage.stage_of(each).weights for each in (model, unlearned))
    assert not np.array_equal(learned["texture/change/0"], start["texture/change/0"])
    assert np.trace(learned["texture/change/1"][0, 0]) == pytest.approx(
        np.trace(start["texture/change/1"][0, 0]), rel=0.4
    )
    parent = tensors_of(codec)
    assert all(np.array_equal(x, parent[name]) for name, x in tensors_of(model).items() if "fine/" in name)
