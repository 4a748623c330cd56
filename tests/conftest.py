from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus import _core


@pytest.fixture(scope="session")
def sample_photo():
    """uint8 [300, 451, 3]."""
    with Image.open(Path(__file__).parent.parent / "docs/sample.png") as image:
        return np.asarray(image)


@pytest.fixture(scope="session")
def tiled_photo(sample_photo):
    """The sample, mirrored out to any height and width."""
    return lambda height, width: np.pad(sample_photo, ((0, height), (0, width), (0, 0)), "symmetric")[
        :height, :width
    ]


@pytest.fixture(params=_core.kernel_sets())
def kernels(request, monkeypatch):
    """Runs the test once with each kernel set that this processor has."""
    monkeypatch.setenv("ISTHMUS_SIMD", request.param)
    return request.param


@pytest.fixture(scope="session")
def lean():
    """A model that skips blocks, has compact weights and draws texture."""
    return isthmus.load_model("perceptual-3")
