"""What Python tells the library about this process."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

from isthmus import _core
from isthmus.errors import OptionError
from isthmus.format.limits import MAX_PIXELS

if TYPE_CHECKING:
    import numpy as np


def kernel_set() -> str:
    """The best set that the processor runs, unless ISTHMUS_SIMD names another."""
    sets = _core.kernel_sets()
    wanted = os.environ.get("ISTHMUS_SIMD", "").strip().lower() or sets[-1]
    if wanted not in sets:
        raise OptionError(f"ISTHMUS_SIMD is {wanted!r}, but this processor runs only {' or '.join(sets)}")
    return wanted


def settings_for(
    threads: int = 1,
    max_pixels: int = MAX_PIXELS,
    *,
    times: np.ndarray | None = None,
    counts: np.ndarray | None = None,
) -> _core.Settings:
    """`times` and `counts` are the int64 arrays of core/src/probes.h. Either means one thread."""
    hears_signals = threading.current_thread() is threading.main_thread()
    return kernel_set(), threads, min(max_pixels, 2**63), hears_signals, times, counts
