"""What this machine offers: cores and memory."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path, PurePosixPath

from isthmus.system.options import positive

# Control groups' limits, in version 2 and then version 1. A CPU limit is a quota and a period.
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
_MEMORY_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
_MOUNT = r"(?m)^\S+ \S+ \S+ (\S+) /(\S*) .* - (cgroup2?) \S* (\S+)$"  # a line of proc(5)'s mountinfo
_ASSUMED_MEMORY = 8 * 2**30
_MAX_THREADS = 256


def available_cores(root: Path = Path("/")) -> int:
    """Cores that this process may use: its affinity, and its tightest CPU limit rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups(root, "cpu"):
        for names in _QUOTA_FILES:
            match [number for name in names for number in _numbers(group / name)]:
                case [quota, period]:
                    cores = min(cores, -(-quota // period))
    return cores


def thread_count(threads: int | None) -> int:
    """What a `threads` argument means."""
    return available_cores() if threads is None else min(positive("threads", threads), _MAX_THREADS)


def memory_budget(root: Path = Path("/")) -> int:
    """Half of the machine's memory, or of this process's tightest limit."""
    try:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):  # Windows
        memory = _ASSUMED_MEMORY
    for group in _control_groups(root, "memory"):
        for name in _MEMORY_FILES:
            memory = min([memory, *_numbers(group / name)])
    return memory // 2


@functools.cache
def _control_groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's group and of every visible group above it, whose limits bind it too."""
    paths = {}
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)

    groups = []
    for shown, mount_point, kind, options in re.findall(_MOUNT, _text(root / "proc/self/mountinfo")):
        if kind in paths and (kind == "cgroup2" or controller in options.split(",")):
            # A container's mount shows only its own part of the tree.
            own, top = paths[kind], _unescaped(shown)
            inside = own.is_relative_to(top) and ".." not in own.relative_to(top).parts
            below = own.relative_to(top) if inside else PurePosixPath()
            groups += [root / _unescaped(mount_point) / group for group in (below, *below.parents)]
    return groups


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _numbers(file: Path) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
