import importlib.util
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isthmus.models import synthetic

EXTRA = ("scipy", "imagecodecs", "matplotlib")
if not all(map(importlib.util.find_spec, EXTRA)):
    collect_ignore = [
        path.name for path in Path(__file__).parent.glob("test_*.py") if path.stem != "test_synthetic"
    ]


@pytest.fixture(scope="session")
def make_picture():
    """Colour, edges and grain, so that every codec's size and score rise with its setting."""

    def make(width=64, height=48, seed=0):
        side = max(width, height, 64)
        blend = Image.blend(
            *(synthetic.generate(kind, seed, size=side) for kind in ("gradient", "scan")), 0.4
        )
        grain = np.random.default_rng(seed).normal(0, 3, (height, width, 1))
        return Image.fromarray((np.asarray(blend)[:height, :width] + grain).clip(0, 255).astype(np.uint8))

    return make


@pytest.fixture(scope="session")
def yardstick():
    """The names in an independent measuring script, where there is one beside the repository."""
    script = Path(__file__).parents[3] / "shared" / "yardstick.py"
    if not script.exists():
        pytest.skip("../shared is absent")
    return runpy.run_path(str(script))
