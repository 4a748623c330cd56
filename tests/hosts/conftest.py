import numpy as np
import pytest


@pytest.fixture(scope="session")
def volume():
    """int16 [6, 96, 80], like a CT scan: air at -1000, a ball of tissue around 0, and noise."""
    z, y, x = np.ogrid[:6, :96, :80]
    radius = np.sqrt((3 * z) ** 2 + (y - 48) ** 2 + (x - 40) ** 2)
    tissue = -1000 / (1 + np.exp((30 - radius) / 2)) + 20 * np.sin(x / 5) * np.cos(y / 7)
    return np.rint(tissue + np.random.default_rng(0).normal(0, 4, tissue.shape)).astype(np.int16)
