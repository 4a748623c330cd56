"""The limits of docs/limits.md, for pictures of other formats, before they are decoded."""

from isthmus import _core
from isthmus.errors import LimitError

MAX_PIXELS = _core.DEFAULT_MAX_PIXELS
# Rows and columns are padded while they are coded, so a thin picture costs more than its pixel count says.
MAX_SIDE = _core.MAX_SIDE
MAX_ERROR = _core.MAX_ERROR
MAX_METADATA_BYTES = _core.MAX_METADATA_BYTES  # for each of ICC, EXIF and XMP, uncompressed

LARGEST_NUMBER = 2**63  # that the library is given; no limit comes near it


def check_dimensions(width: int, height: int, max_pixels: int) -> None:
    _core.check_size(*(min(max(int(number), 0), LARGEST_NUMBER) for number in (width, height, max_pixels)))


def check_metadata_size(name: str, size: int, advice: str = "") -> None:
    try:
        _core.check_metadata_size(name, size)
    except LimitError as error:
        raise LimitError(f"{error}{advice}") from None
