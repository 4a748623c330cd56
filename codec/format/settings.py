"""What Python tells the library about this process."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, NamedTuple

from isthmus import _core
from isthmus.errors import OptionError
from isthmus.format.limits import LARGEST_NUMBER, MAX_PIXELS
from isthmus.system.options import parse_size, positive

if TYPE_CHECKING:
    import numpy as np


class Settings(NamedTuple):
    kernels: str
    threads: int
    max_pixels: int
    max_memory: int  # 0 for no limit
    texture: bool
    hears_signals: bool
    # The int64 arrays of core/src/probes.h. Either means one thread.
    times: np.ndarray | None
    counts: np.ndarray | None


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
    texture: bool = True,
    max_memory: int | str | None = None,
    times: np.ndarray | None = None,
    counts: np.ndarray | None = None,
) -> Settings:
    """Raises OptionError."""
    if isinstance(max_memory, str):
        max_memory = parse_size(max_memory)
    if texture not in (False, True):
        raise OptionError(f"texture must be True or False, not {texture!r}")
    return Settings(
        kernels=kernel_set(),
        threads=threads,
        max_pixels=min(positive("max_pixels", max_pixels), LARGEST_NUMBER),
        max_memory=0 if max_memory is None else min(positive("max_memory", max_memory), LARGEST_NUMBER),
        texture=bool(texture),
        hears_signals=threading.current_thread() is threading.main_thread(),
        times=times,
        counts=counts,
    )
