"""What this machine offers: cores and memory."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from isthmus.system.options import positive

# A container's CPU limit as a quota and a period: cgroup version 2, then version 1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_MEMORY = 8 * 2**30
_MAX_THREADS = 256


def available_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Cores that this process may use: its affinity, and its container's CPU limit rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            if quota > 0:
                return min(cores, -(-quota // period))
    return cores


def thread_count(threads: int | None) -> int:
    """What a `threads` argument means."""
    return available_cores() if threads is None else min(positive("threads", threads), _MAX_THREADS)


def memory_budget() -> int:
    """Half of the machine's memory, or of the container's limit."""
    try:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):  # Windows
        memory = _ASSUMED_MEMORY
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            memory = min(memory, int(Path(limit).read_text()))
    return memory // 2
