"""The tables of a TensorCoder, and the safetensors file that holds them (docs/tensors.md)."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from isthmus.errors import ModelError

VERSION = 1
MAX_FILE_SIZE = 1 << 28

_VERSION_KEY = "isthmus_tables_version"
_FLOATS = ("float16", "float32", "float64")
# Each array's dtypes and number of axes.
_LAYOUT = {
    _VERSION_KEY: (("int32",), 1),
    "cdfs": (("int32",), 1),
    "fields": (("int32",), 2),
    "shifts": (_FLOATS, 1),
    "channel_shape": (("int32",), 1),
    "flags": (("uint8",), 1),
    "weights_digest": (("uint8",), 1),
    "digest": (("uint8",), 1),
}
_FLAGS = ("is_indexed", "channels_first", "clips", "has_checksum")


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSet:
    """Everything that decides a stream's bytes. The C core checks the counts when it takes them."""

    cdfs: NDArray[np.int32]
    """The quantized CDFs, end to end."""
    fields: NDArray[np.int32]
    """A row a table: the number of symbols, the integer of symbol 0, the precision, 1 if it has an escape."""
    shifts: NDArray[np.floating[Any]]
    """What each table's values are rounded about. Their dtype is the one that values are rounded in."""
    channel_shape: tuple[int, ...] = ()
    """The axes of the values that choose the table, unless `is_indexed`."""
    is_indexed: bool = False
    channels_first: bool = False
    clips: bool = False
    has_checksum: bool = False
    weights_digest: bytes = field(default=b"", repr=False)
    """Of the weights that the tables were made from, where known."""

    def __post_init__(self) -> None:
        count = len(self.fields)
        if self.shifts.dtype.name not in _FLOATS:
            raise ModelError(f"tables for {self.shifts.dtype} values are not supported")
        if self.fields.shape != (count, 4) or self.shifts.shape != (count,):
            raise ModelError("the tables' arrays disagree in length")
        if not np.isfinite(self.shifts).all():
            raise ModelError("the tables' offsets hold NaN or infinity")
        if self.is_indexed:
            fits = not (self.channel_shape or self.channels_first or self.clips or self.shifts.any())
        else:
            axes = len(self.channel_shape)
            fits = axes == 1 if self.channels_first else axes <= 16
            fits = fits and min(self.channel_shape, default=1) > 0 and math.prod(self.channel_shape) == count
        if not fits:
            raise ModelError(f"the layout of the channels does not fit the {count} tables")

    def digest(self) -> bytes:
        return digest_of(self._arrays().values())

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self._arrays() | {"digest": np.frombuffer(self.digest(), np.uint8)})

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {
            _VERSION_KEY: np.array([VERSION], np.int32),
            "cdfs": self.cdfs,
            "fields": self.fields,
            "shifts": self.shifts,
            "channel_shape": np.array(self.channel_shape, np.int32),
            "flags": np.array([getattr(self, name) for name in _FLAGS], np.uint8),
            "weights_digest": np.frombuffer(self.weights_digest, np.uint8),
        }


def digest_of(arrays: Iterable[NDArray[Any]]) -> bytes:
    """SHA-256 of the arrays' types, shapes and contents, the same on every machine."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.name}{list(array.shape)}".encode())
        digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return digest.digest()


def read_tables(path: str | os.PathLike[str]) -> TableSet:
    """Raises ModelError for anything but an intact table file, and OSError if `path` cannot be read."""
    data = bytearray()
    with Path(path).open("rb") as file:
        while chunk := file.read(1 << 20):
            data += chunk
            if len(data) > MAX_FILE_SIZE:
                raise ModelError(f"the file is over the {MAX_FILE_SIZE >> 20} MiB limit for tables")
    try:
        arrays = safetensors.numpy.load(bytes(data))
    except (safetensors.SafetensorError, KeyError, ValueError):  # The last two: a type or shape NumPy lacks.
        raise ModelError("not a table file, or a damaged one") from None
    return _from_arrays(arrays)


def _from_arrays(arrays: Mapping[str, NDArray[Any]]) -> TableSet:
    version = arrays.get(_VERSION_KEY)
    if version is None or version.dtype != np.int32 or version.shape != (1,):
        raise ModelError("a safetensors file, but not one of tables for a TensorCoder")
    if version[0] != VERSION:
        raise ModelError(f"the table file is version {version[0]}, and this release reads version {VERSION}")
    for name, (dtypes, axes) in _LAYOUT.items():
        if name not in arrays or arrays[name].dtype.name not in dtypes or arrays[name].ndim != axes:
            raise ModelError(f"the table file is damaged: '{name}' is missing or malformed")
    if len(arrays["flags"]) != len(_FLAGS) or arrays["flags"].max() > 1:
        raise ModelError("the table file is damaged: 'flags' is malformed")
    tables = TableSet(
        cdfs=arrays["cdfs"],
        fields=arrays["fields"],
        shifts=arrays["shifts"],
        channel_shape=tuple(arrays["channel_shape"].tolist()),
        weights_digest=arrays["weights_digest"].tobytes(),
        **{name: bool(flag) for name, flag in zip(_FLAGS, arrays["flags"], strict=True)},
    )
    if tables.digest() != arrays["digest"].tobytes():
        raise ModelError("the table file is damaged: its contents do not match its digest")
    return tables
