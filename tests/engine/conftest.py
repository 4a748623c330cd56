import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from isthmus import engine


@pytest.fixture(scope="session")
def reference():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("reference.py"))))


@pytest.fixture(params=engine.TUNES)
def model(request):
    return engine.default_model(request.param)


@pytest.fixture
def tensors():
    """A shipped model's, free to change."""
    return {name: tensor.copy() for name, tensor in engine.default_model("psnr").tensors.items()}


@pytest.fixture
def edit(tensors):
    """Calls `change` on one of the JSON descriptions among `tensors`."""

    def edit(name, change):
        description = json.loads(tensors[name].tobytes())
        change(description)
        tensors[name] = np.frombuffer(json.dumps(description).encode(), np.uint8)

    return edit
