"""The tables of a TensorCoder, and the safetensors file that holds them (docs/tensors.md)."""

import hashlib
import heapq
import io
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

from isthmus.errors import ModelError, OptionError

VERSION = 2  # of fitted tables; others are written as version 1, which every release reads
MAX_FILE_SIZE = 1 << 28

TableSource = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

_ESCAPE_REACH = 2**30 - 1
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
_BINNING_LAYOUT = {"step": (("float64",), 1), "origins": (("int64",), 1), "bin_bits": (("uint8",), 1)}
_FLAGS = ("is_indexed", "channels_first", "clips", "has_checksum")


@dataclass(frozen=True, eq=False, kw_only=True)
class Binning:
    """What fitted tables add: their symbols are bins of grid indices, and not the indices themselves."""

    step: float
    origins: NDArray[np.int64]
    """The index at which each table's first bin starts."""
    bits: NDArray[np.uint8]
    """log2 of the bins' widths, table after table."""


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
    binning: Binning | None = None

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
            shared = self.binning is not None and count == 1
            fits = fits and min(self.channel_shape, default=1) > 0
            fits = fits and (shared or math.prod(self.channel_shape) == count)
        if not fits:
            raise ModelError(f"the layout of the channels does not fit the {count} tables")
        if self.binning and not (
            0 < self.step < math.inf
            and self.binning.origins.shape == (count,)
            and (self.fields[:, [1, 3]] == [0, 1]).all()
            and self.has_checksum
            and not (self.is_indexed or self.channels_first)
        ):
            raise ModelError("the fitted tables' step or layout is malformed")

    @property
    def step(self) -> float:
        return self.binning.step if self.binning else 1.0

    def symbol_range(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The lowest and the highest integer that each table can code."""
        counts, offsets, _, has_escape = self.fields.T.astype(np.float64)
        reach = np.where(has_escape, _ESCAPE_REACH, 0)
        highest = offsets + counts - (has_escape != 0) - 1 + reach
        return np.maximum(offsets - reach, -(2**31)), np.minimum(highest, 2**31 - 1)

    def digest(self) -> bytes:
        return digest_of(self._arrays().values())

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self._arrays() | {"digest": np.frombuffer(self.digest(), np.uint8)})

    def _arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            _VERSION_KEY: np.array([VERSION if self.binning else 1], np.int32),
            "cdfs": self.cdfs,
            "fields": self.fields,
            "shifts": self.shifts,
            "channel_shape": np.array(self.channel_shape, np.int32),
            "flags": np.array([getattr(self, name) for name in _FLAGS], np.uint8),
            "weights_digest": np.frombuffer(self.weights_digest, np.uint8),
        }
        if self.binning:
            arrays.update(
                step=np.array([self.step]), origins=self.binning.origins, bin_bits=self.binning.bits
            )
        return arrays


def quantize_masses(masses: ArrayLike, precision: int) -> NDArray[np.int32]:
    """The quantized CDF of `masses`, in which every symbol has at least one count."""
    masses = np.asarray(masses, np.float64)
    total = 1 << precision
    if len(masses) > total:
        raise ModelError(f"{len(masses)} symbols do not fit a table of precision {precision}")
    counts = np.maximum(1, np.rint(masses * total)).astype(np.int64).tolist()
    missing = total - sum(counts)
    step = 1 if missing > 0 else -1

    def cost(symbol: int) -> float:
        count = counts[symbol]
        return masses[symbol] * (math.log2(count) - math.log2(count + step)) if count + step else math.inf

    queue = [(cost(symbol), symbol) for symbol in range(len(counts))]
    heapq.heapify(queue)
    for _ in range(abs(missing)):
        symbol = queue[0][1]
        counts[symbol] += step
        heapq.heapreplace(queue, (cost(symbol), symbol))
    return np.cumsum([0, *counts]).astype(np.int32)


def digest_of(arrays: Iterable[NDArray[Any]]) -> bytes:
    """SHA-256 of the arrays' types, shapes and contents, the same on every machine."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.name}{list(array.shape)}".encode())
        digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return digest.digest()


def read_tables(source: TableSource) -> TableSet:
    """Raises ModelError for anything but an intact table file, and OSError if it cannot be read."""
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            return read_tables(file)
    if isinstance(source, bytes | bytearray | memoryview):
        return read_tables(io.BytesIO(source))
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise OptionError(f"tables come from a path, bytes or a binary file, not {type(source).__name__}")
    data = bytearray()
    while chunk := source.read(1 << 20):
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
    if not 1 <= version[0] <= VERSION:
        raise ModelError(f"the table file is version {version[0]}, and this release reads 1 to {VERSION}")
    is_fitted = version[0] == VERSION
    for name, (dtypes, axes) in (_LAYOUT | _BINNING_LAYOUT if is_fitted else _LAYOUT).items():
        if name not in arrays or arrays[name].dtype.name not in dtypes or arrays[name].ndim != axes:
            raise ModelError(f"the table file is damaged: '{name}' is missing or malformed")
    if len(arrays["flags"]) != len(_FLAGS) or arrays["flags"].max() > 1:
        raise ModelError("the table file is damaged: 'flags' is malformed")
    binning = None
    if is_fitted:
        if len(arrays["step"]) != 1:
            raise ModelError("the table file is damaged: 'step' is malformed")
        binning = Binning(step=arrays["step"].item(), origins=arrays["origins"], bits=arrays["bin_bits"])
    tables = TableSet(
        binning=binning,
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
