"""What this machine offers: cores and instruction sets."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from isthmus import _core
from isthmus.errors import OptionError

# A container's CPU limit as a quota and a period: cgroup version 2, then version 1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def available_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Cores that this process may use: its affinity, and its container's CPU limit rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            if quota > 0:
                return min(cores, -(-quota // period))
    return cores


def kernel_set() -> str:
    """The best set that the processor runs, unless ISTHMUS_SIMD names another."""
    sets = _core.kernel_sets()
    wanted = os.environ.get("ISTHMUS_SIMD", "").strip().lower() or sets[-1]
    if wanted not in sets:
        raise OptionError(f"ISTHMUS_SIMD is {wanted!r}, but this processor runs only {' or '.join(sets)}")
    return wanted
