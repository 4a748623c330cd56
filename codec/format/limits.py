"""The limits of docs/limits.md, for pictures of other formats, before they are decoded."""

from isthmus import _core
from isthmus.errors import LimitError

MAX_PIXELS = _core.DEFAULT_MAX_PIXELS
# Rows and columns are padded while they are coded, so a thin picture costs more than its pixel count says.
MAX_SIDE = _core.MAX_SIDE
MAX_ERROR = _core.MAX_ERROR
MAX_METADATA_BYTES = _core.MAX_METADATA_BYTES  # for each of ICC, EXIF and XMP, uncompressed


def check_dimensions(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise LimitError(
            f"the picture is {width}x{height} ({width * height:,} pixels), "
            f"over the limit of {max_pixels:,} pixels"
        )
    if max(width, height) > MAX_SIDE:
        raise LimitError(f"the picture is {width}x{height}, over the limit of {MAX_SIDE:,} pixels a side")


def check_metadata_size(name: str, size: int, advice: str = "") -> None:
    if size > MAX_METADATA_BYTES:
        raise LimitError(
            f"the {name} is {size:,} bytes, over the metadata limit of {MAX_METADATA_BYTES:,}{advice}"
        )
