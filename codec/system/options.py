"""Numbers and paths as people give them, in arguments, flags and settings."""

import os
import re
from numbers import Integral

from isthmus.errors import OptionError

_SIZE_UNITS = {"": 1, "k": 1000, "m": 1000**2, "g": 1000**3, "ki": 1024, "mi": 1024**2, "gi": 1024**3}


def parse_size(text: str) -> int:
    """Bytes, from text such as "20000", "200k" (200,000), "1.5MB" or "64KiB" (65,536)."""
    match = re.fullmatch(r"([0-9]{1,15})(?:\.([0-9]{1,15}))? ?([kmg]i?|)b?", text.strip().lower())
    if match:
        whole, fraction, unit = match.groups("")
        if size := int(whole + fraction) * _SIZE_UNITS[unit] // 10 ** len(fraction):
            return size
    raise OptionError(f"{text!r} is not a size such as 20000, 200k or 1.5M")


def check_path(name: str) -> None:
    if not name:  # An unset shell variable must not mean "this folder".
        raise OptionError("a file name is empty")
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name) and not os.path.lexists(name):
        raise OptionError(f"{name} is a URL, and only local files and folders can be read or written")


def positive(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise OptionError(f"{name} must be a whole number, 1 or more, not {value!r}")
    return int(value)
