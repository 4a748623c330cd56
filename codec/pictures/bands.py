"""Working on a picture some rows at a time, so that temporaries stay small and in cache."""

from collections.abc import Callable, Iterator

import numpy as np
import numpy.typing as npt

_BAND_PIXELS = 1 << 16


def bands(height: int, width: int) -> Iterator[slice]:
    rows = max(1, _BAND_PIXELS // width)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def map_bands(
    function: Callable[[np.ndarray], np.ndarray], samples: np.ndarray, channels: int, dtype: npt.DTypeLike
) -> np.ndarray:
    result = np.empty((*samples.shape[:2], channels), dtype)
    for rows in bands(*samples.shape[:2]):
        result[rows] = function(samples[rows])
    return result
