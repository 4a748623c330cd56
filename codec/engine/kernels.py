import os

from isthmus import _core
from isthmus.errors import OptionError


def kernel_set() -> str:
    """The best set that the processor runs, unless ISTHMUS_SIMD names another."""
    sets = _core.kernel_sets()
    wanted = os.environ.get("ISTHMUS_SIMD", "").strip().lower() or sets[-1]
    if wanted not in sets:
        raise OptionError(f"ISTHMUS_SIMD is {wanted!r}, but this processor runs only {' or '.join(sets)}")
    return wanted
