import json
import zlib

import numpy as np
import pytest
import reference
import reference_container
import reference_graphics
import reference_texture

import isthmus
from isthmus.format import models
from isthmus.format.encoding import Encoder
from isthmus.models.model_file import description, tensors_of


@pytest.fixture(params=models.TUNES)
def model(request):
    return models.default_model(request.param)


@pytest.fixture
def tensors():
    """A shipped model's, free to change."""
    return tensors_of(isthmus.load_model("psnr-1"))


@pytest.fixture
def edit(tensors):
    """Calls `change` on one of the JSON descriptions among `tensors`."""

    def edit(name, change):
        fields = json.loads(tensors[name].tobytes())
        change(fields)
        tensors[name] = description(**fields)

    return edit


@pytest.fixture
def follows_the_specification():
    """Codes some pixels, and holds the library's decoder to the reference one. Returns the result."""

    def check(model, pixels, step, level=0, settings=None):
        data = Encoder(pixels, settings=settings).encode_at_step(model, step)
        height, width, channels = pixels.shape
        decoder = reference.Decoder(tensors_of(model), step)
        expected = decoder.decode(reference_container.read(data).segments, width, height, channels, level)
        texture = reference_container.read(data).chunks.get(13)
        if texture and level == 0:
            seed = zlib.crc32(reference_container.read(data).segments[0])
            expected = reference_texture.drawn(expected, texture.payload, seed, step, decoder)
        flat = reference_container.read(data).chunks.get(reference_container.Kind.FLAT_AREAS)
        if flat and level == 0:
            end = 1 + flat.payload[0] * channels
            colours = np.frombuffer(flat.payload[1:end], np.uint8).reshape(-1, channels)
            marks = reference_graphics.decode(flat.payload[end:], (height, width, 1), 255, 0)
            expected = np.where(marks, colours[marks[..., 0].clip(1) - 1], expected)
        found = np.atleast_3d(isthmus.decompress_array(data, model=model, scale=2**level))
        np.testing.assert_array_equal(found, expected)
        return found

    return check
