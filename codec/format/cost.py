"""The most memory that a call takes, in bytes: the library's estimate, and the copies that Python adds."""

from __future__ import annotations

from typing import NamedTuple

from isthmus import _core
from isthmus.format.container import File
from isthmus.format.encoding import CODINGS
from isthmus.format.limits import check_dimensions
from isthmus.format.models import Model, model_for
from isthmus.format.settings import Settings

_PILLOW_BYTES_A_PIXEL = 4
# A reader of another format holds its own picture, perhaps its coefficients, and the array made from those.
_READING_COPIES = 3
_METADATA_COPIES = 6  # as read, and those that the library makes to pack it
_LEAST_METADATA, _MOST_METADATA = 1 << 20, 4 * _core.MAX_METADATA_BYTES


class Shape(NamedTuple):
    width: int
    height: int
    channels: int
    maximum: int

    @property
    def size(self) -> int:
        """Of its samples."""
        return self.width * self.height * self.channels * (2 if self.maximum > 255 else 1)


def to_decode(file: File, model: Model | None, scale: int) -> int:
    """For a Pillow image or an array, of a file of any coding."""
    if file.header.coding == "jpeg":
        library = to_restore(file)
    else:
        model = model_for(file.header.model_id, model)
        library = _core.memory_to_decode(
            file.decoder, model.handle if model else None, max(scale, file.finest_scale)
        )
    return max(library, _after_decoding(file, scale))


def to_restore(file: File) -> int:
    """Once the library has finished, there is its result and our copy of that."""
    return max(_core.memory_to_restore(file.decoder), 2 * file.restored_size())


def check_decoding(file: File, model: Model | None, scale: int) -> None:
    """Raises LimitError for Python's part of the work. The library checks its own, and can spare threads."""
    if 0 < file.settings.max_memory < _after_decoding(file, scale):
        check(to_decode(file, model, scale), file.settings)  # so that the message names a limit that would do


def to_encode(
    shape: Shape,
    model: Model | None,
    settings: Settings,
    *,
    coding: str,
    max_error: int | None,
    drop_hidden: bool,
    keep_depth: bool = False,
) -> int:
    """For reading a picture of this shape, and making a file of it."""
    check_dimensions(shape.width, shape.height, settings.max_pixels)
    handle, bound = model.handle if model else None, -1 if max_error is None else max_error
    coded = shape._replace(maximum=255) if max_error is None and not keep_depth else shape
    library = _core.memory_to_encode(coded, drop_hidden, handle, CODINGS.index(coding), bound, settings)
    # A turned picture is copied once more, so that its rows are rows.
    return max(_READING_COPIES * shape.size, coded.size + library)


def for_metadata(stored: int) -> int:
    """For the metadata among `stored` bytes, whose size is not known until it has been read."""
    return _METADATA_COPIES * min(max(stored, _LEAST_METADATA), _MOST_METADATA)


def for_gain_map(shape: Shape) -> int:
    """It is no larger than its picture, and is coded first. Its samples and its file are held meanwhile."""
    return shape.size + _METADATA_COPIES * min(shape.size, _core.MAX_METADATA_BYTES)


def to_score(shape: Shape) -> int:
    """What a search for a score adds. Decoding each trial takes no more than encoding it did."""
    return _core.memory_to_score(shape.width, shape.height) + 2 * shape._replace(maximum=255).size


def to_store_jpeg(file: bytes, settings: Settings) -> int:
    """With a stripped copy of the file."""
    return len(file) + _core.memory_to_store_jpeg(file, settings)


def check(needed: int, settings: Settings) -> None:
    _core.check_memory(needed, settings.max_memory)


def _after_decoding(file: File, scale: int) -> int:
    """Once the library has finished: its result, and the image that is made from that."""
    header = file.header
    if header.coding == "jpeg":
        pixels = header.width * header.height
        return 2 * file.restored_size() + _READING_COPIES * _PILLOW_BYTES_A_PIXEL * pixels
    width, height = header.size_at(max(scale, file.finest_scale))
    samples = Shape(width, height, header.channels, header.maximum).size
    reduced = samples if header.maximum > 255 else 0  # to 8 bits, as an array and then as bytes
    return samples + reduced + _PILLOW_BYTES_A_PIXEL * width * height
