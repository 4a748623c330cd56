"""How close a decoded picture looks to its original."""

from __future__ import annotations

import numpy as np

from isthmus import _core
from isthmus.format.settings import settings_for


def ssimulacra2(original: np.ndarray, decoded: np.ndarray, settings: _core.Settings | None = None) -> float:
    """Of 8-bit sRGB samples, grey or colour, with or without alpha."""
    first, second = (np.ascontiguousarray(np.atleast_3d(samples)) for samples in (original, decoded))
    return _core.score(first, second, settings or settings_for())
