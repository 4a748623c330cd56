"""Committed streams give their committed pixels, with every kernel set. record.py made them."""

import hashlib
import json
import runpy
from pathlib import Path

import pytest

import isthmus
from isthmus.format import models

FOLDER = Path(__file__).parent
INDEX = json.loads((FOLDER / "streams.json").read_text())
RECORDER = runpy.run_path(str(FOLDER / "record.py"))


@pytest.mark.parametrize("name", [name for name in INDEX if name.endswith(".isth")])
def test_stream_decodes_to_its_recorded_pixels(kernels, name):
    data, expected = (FOLDER / name).read_bytes(), INDEX[name]["hashes"]
    found = {scale: RECORDER["fingerprint"](isthmus.decompress(data, scale=int(scale))) for scale in expected}
    assert found == expected


@pytest.mark.parametrize("name", [name for name in INDEX if name.endswith("/encoder")])
def test_encoder_writes_the_same_bytes_on_every_machine(kernels, sample_photo, name):
    """Not part of the format: a deliberate improvement to the encoder records this line anew."""
    data = isthmus.compress(sample_photo, quality=60, model=name.partition("/")[0])
    assert hashlib.sha256(data).hexdigest() == INDEX[name]["sha256"]


def test_every_shipped_model_has_streams():
    assert {name.partition("/")[0] for name in INDEX} == {model.name for model in models.shipped_models()}
