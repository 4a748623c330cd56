"""The generator of the graphics coding's starting weights."""

import re
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image, ImageDraw
from reference_container import read

import isthmus
from isthmus.models.graphics import weights
from isthmus.models.graphics.__main__ import main


def numbers_by_part(text):
    parts = re.findall(r"/\* (\w+) \*/([-,\d\s]+)", text)
    return {name: [int(number) for number in re.findall(r"-?\d+", numbers)] for name, numbers in parts}


def lettering(seed):
    image = Image.new("RGB", (90, 40), "white")
    ImageDraw.Draw(image).text((2, 2), f"{seed} quick\nfoxes {7**seed}", (seed * 9, 40, 90))
    return image


def test_it_writes_the_released_weights_as_they_stand():
    source = (Path(__file__).parents[2] / "codec/core/src/graphics/weights.c").read_text()
    assert numbers_by_part(weights.as_c(weights.released())) == numbers_by_part(source)


def test_it_trains_the_coder_that_makes_files():
    crop = weights.Crop(np.asarray(lettering(1)), 0)
    stream = read(isthmus.compress(crop.samples, lossless=True, coding="graphics")).segments[5]
    assert len(stream) - weights.coded_size(weights.released(), [crop]) in (1, 2)  # the band's length


def test_a_few_crops_already_help_other_pictures(tmp_path):
    for seed in range(4):
        lettering(seed).save(tmp_path / f"{seed}.png")
    result = CliRunner().invoke(main, [str(tmp_path), "-o", str(tmp_path / "weights.c"), "--crops", "24"])
    assert result.exit_code == 0, result.output
    trained = np.concatenate(list(numbers_by_part((tmp_path / "weights.c").read_text()).values()))
    unseen = [weights.Crop(np.asarray(lettering(20)), 0)]
    assert weights.coded_size(trained, unseen) < 0.9 * weights.coded_size(0 * trained, unseen)
