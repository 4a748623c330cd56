"""Compressing any array with fitted or exported tables. Needs NumPy and the C core, and no TensorFlow."""

import math
import operator
import os
import reprlib
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isthmus import _range_coder
from isthmus.errors import DamagedFileError, LimitError, ModelError, OptionError
from isthmus.system.atomic import write_atomically
from isthmus.tensors import packed
from isthmus.tensors.blocks import BlockCoder, as_numbers, encode_symbols
from isthmus.tensors.fitting import fit_tables
from isthmus.tensors.tables import TableSet, TableSource, read_tables

# A stream with a checksum starts with the first bytes of its tables' digest, then a CRC-32.
_TAG_SIZE = 2
_HEADER_SIZE = _TAG_SIZE + 4
_MAX_AXES = 32
_MAX_VALUES = 1 << 28


class TensorCoder:
    """Rounds arrays to whole steps and range-codes them. Safe to share between threads, and to pickle.

    Get one from `fit`, `load`, `EntropyBottleneck.coder` or `isthmus.models.from_tfc`.
    """

    def __init__(self, tables: TableSet) -> None:
        if not isinstance(tables, TableSet):
            raise TypeError("to read a table file, call TensorCoder.load(path)")
        try:
            self._prepared = _range_coder.prepare(_as_int32(tables.cdfs), _as_int32(tables.fields))
        except ValueError as error:
            raise ModelError(f"the tables are unusable: {error}") from None
        self._tables = tables
        self._digest = tables.digest()
        self._tag = self._digest[:_TAG_SIZE]
        self._dtype = tables.shifts.dtype
        self._lowest, self._highest = tables.symbol_range()
        self._blocks = BlockCoder(tables, self._prepared)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorCoder, (self._tables,)

    @staticmethod
    def fit(values: ArrayLike, *, step: float) -> "TensorCoder":
        """A coder for arrays like `values`, which returns each value to within half of `step`.

        The last of two or more axes holds the channels, and later arrays must have as many.
        """
        values = _packable(values)
        if not values.size:
            raise OptionError(f"there are no values to fit: their shape is {values.shape}")
        return TensorCoder(fit_tables(as_numbers(values), _as_step(step)))

    @staticmethod
    def load(path: TableSource) -> "TensorCoder":
        """The coder in a table file, given as a path, bytes or an open file. Raises ModelError for others."""
        return TensorCoder(read_tables(path))

    @property
    def step(self) -> float:
        """What `fit` was given, and 1 for any other coder."""
        return self._tables.step

    def to_bytes(self) -> bytes:
        """The table file that `save` writes."""
        self._check_current()
        return self._tables.to_bytes()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tables to `path`, replacing it whole or not at all."""
        write_atomically(path, self.to_bytes(), overwrite=True)

    def pack(self, values: ArrayLike) -> bytes:
        """`values` with their shape, type and step. Unpacking needs only these tables."""
        self._check_current()
        values = _packable(values)
        self._check_packs(values.shape)
        header = packed.Header(self._digest[: packed.TAG_SIZE], self.step, values.dtype, values.shape)
        return packed.write(header, self._blocks.encode(values))

    def unpack(self, data: bytes | bytearray | memoryview, *, max_values: int = _MAX_VALUES) -> NDArray[Any]:
        """The array that `pack` was given, in its shape and type, and each value within half a step."""
        header, reader = packed.read(_as_bytes(data))
        if (tag := self._digest[: packed.TAG_SIZE]) != header.tag or self.step != header.step:
            raise ModelError(
                f"the data needs tables {header.tag.hex()} of step {header.step:g}, and these are "
                f"{tag.hex()} of step {self.step:g}: load the table file that it was packed with"
            )
        self._check_packs(_as_shape(header.shape, max_values))
        return self._blocks.decode(reader, header.shape, header.dtype)

    def compress(
        self, values: ArrayLike, *, indexes: ArrayLike | None = None, loc: ArrayLike | None = None
    ) -> bytes:
        """One stream for all of `values`. It does not record their shape.

        `indexes` chooses each value's table, for a coder made from an indexed entropy model. `loc` is
        subtracted before rounding. `decompress` needs the very same of both.
        """
        self._check_current()
        if self._tables.binning:
            values = _packable(values)
            self._check_packs(values.shape, indexes, loc)
            stream = bytes([packed.TYPES.index(values.dtype)]) + self._blocks.encode(values)
            return self._tag + _checksum(stream, _count(values.shape)) + stream
        values = _finite_array(values, "values")
        self._check_shape(values.shape)
        indexes = self._table_indexes(indexes, values.shape)
        with np.errstate(over="ignore"):  # The overflow is an infinity, which the range check reports.
            centred = self._in_own_dtype(values)
            if loc is not None:
                centred = centred - _broadcast(loc, values.shape, "loc").astype(self._dtype)
            rounded = np.rint(centred - self._spread(self._tables.shifts, values.ndim, indexes))
        lowest, highest = (self._spread(end, values.ndim, indexes) for end in (self._lowest, self._highest))
        if self._tables.clips:
            rounded = np.clip(rounded, lowest, highest)
        elif (outside := (rounded < lowest) | (rounded > highest)).any():
            raise LimitError(
                f"{_first(values, outside, 'values')}, too far outside its table: the limit is 2^30 steps"
            )
        integers = _as_int32(np.moveaxis(rounded, 1, -1) if self._tables.channels_first else rounded)
        stream = encode_symbols(self._prepared, integers, indexes)
        return self._tag + _checksum(stream, integers) + stream if self._tables.has_checksum else stream

    def decompress(
        self,
        data: bytes | bytearray | memoryview,
        shape: int | Iterable[int],
        *,
        indexes: ArrayLike | None = None,
        loc: ArrayLike | None = None,
        max_values: int = _MAX_VALUES,
    ) -> NDArray[Any]:
        """The rounded values that `compress` was given, whose whole shape was `shape`."""
        shape = _as_shape(shape, max_values)
        if self._tables.binning:
            self._check_packs(shape, indexes, loc)
            checksum, stream = self._split(data)
            if checksum != _checksum(stream, _count(shape)):
                raise DamagedFileError(f"the data is damaged, or was not compressed with shape {shape}")
            reader = packed.Reader(stream)
            return self._blocks.decode(reader, shape, packed.type_of(reader.take(1)[0]))
        self._check_shape(shape)
        indexes = self._table_indexes(indexes, shape)
        offsets = None if loc is None else _broadcast(loc, shape, "loc").astype(self._dtype)
        checksum, stream = self._split(data)
        first = self._tables.channels_first
        integers = np.empty((shape[0], *shape[2:], shape[1]) if first else shape, np.int32)
        ended_well = _range_coder.decode(self._prepared, stream, integers, indexes)
        if not ended_well or (checksum is not None and checksum != _checksum(stream, integers)):
            others = ", these indexes" if self._tables.is_indexed else ""
            raise DamagedFileError(
                f"the data is damaged, or was not compressed with shape {shape}{others} and these tables"
            )
        values = (np.moveaxis(integers, -1, 1) if first else integers).astype(self._dtype, order="C")
        values += self._spread(self._tables.shifts, len(shape), indexes)
        if offsets is not None:
            values += offsets
        return values

    def _check_current(self) -> None:
        """Called before anything new is written. A bottleneck's coder refuses here once it is stale."""

    def _check_packs(
        self, shape: tuple[int, ...], indexes: ArrayLike | None = None, loc: ArrayLike | None = None
    ) -> None:
        if self._tables.is_indexed:
            raise OptionError("these tables need `indexes`, which `compress` and `decompress` take")
        if indexes is not None or loc is not None:
            raise OptionError("fitted tables take neither `indexes` nor `loc`")
        self._check_shape(shape)

    def _split(self, data: bytes | bytearray | memoryview) -> tuple[bytes | None, bytes]:
        """The checksum, if these tables use one, and the range coder's stream."""
        data = _as_bytes(data)
        if not self._tables.has_checksum:
            return None, data
        if len(data) < _HEADER_SIZE:
            raise DamagedFileError(f"the data is cut short: {len(data)} bytes do not hold its header")
        if data[:_TAG_SIZE] != self._tag:
            if data.startswith(packed.SIGNATURE):
                raise OptionError("the data is a packed array, which needs `unpack`")
            raise ModelError(
                f"the data needs tables {data[:_TAG_SIZE].hex()}, and these are {self._tag.hex()}: "
                "load the table file that it was compressed with"
            )
        return data[_TAG_SIZE:_HEADER_SIZE], data[_HEADER_SIZE:]

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        channels = self._tables.channel_shape
        found = shape[1:2] if self._tables.channels_first else shape[max(0, len(shape) - len(channels)) :]
        if found != channels:
            axes = "the last axis" if len(channels) == 1 else "the last axes"
            raise OptionError(
                f"the tables are for {' x '.join(map(str, channels))} channels on "
                f"{'axis 1' if self._tables.channels_first else axes}, which does not fit shape {shape}"
            )

    def _table_indexes(self, indexes: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.int32] | None:
        if (indexes is not None) != self._tables.is_indexed:
            raise OptionError(
                "these tables need `indexes`"
                if indexes is None
                else "these tables go by channel, not `indexes`"
            )
        if indexes is None:
            return None
        # Clamped and then truncated, as in tensorflow-compression, whose networks give them as floats.
        indexes = _broadcast(indexes, shape, "indexes").astype(np.float64)
        return _as_int32(np.clip(indexes, 0, len(self._tables.fields) - 1))

    def _spread(self, per_table: NDArray[Any], axes: int, indexes: NDArray[np.int32] | None) -> NDArray[Any]:
        """One number a table, laid out to broadcast against values of so many `axes`."""
        if indexes is not None:
            return per_table[indexes]
        trailing = (1,) * (axes - 2) if self._tables.channels_first else ()
        return per_table.reshape(self._tables.channel_shape + trailing)

    def _in_own_dtype(self, values: NDArray[Any]) -> NDArray[Any]:
        converted = values.astype(self._dtype, copy=False)
        if not np.can_cast(values.dtype, self._dtype) and not self._tables.clips:
            lost = np.isfinite(converted) & (np.abs(converted.astype(np.float64) - values) > 0.5)
            if lost.any():
                raise LimitError(
                    f"{_first(values, lost, 'values')}, which these tables' {self._dtype} cannot hold to "
                    "half a step: make the tables in float64"
                )
        return converted


def _finite_array(values: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise OptionError(f"{name} must be a rectangular array") from None
    if array.dtype.kind not in "biuf":
        raise OptionError(f"{name} must be real numbers, not {array.dtype}")
    if not (finite := np.isfinite(array)).all():
        raise OptionError(f"{_first(array, ~finite, name)}: NaN and infinity cannot be coded")
    return array


def _packable(values: ArrayLike) -> NDArray[Any]:
    array = _finite_array(values, "values")
    dtype = array.dtype.newbyteorder("=")
    if dtype not in packed.TYPES:
        raise OptionError(f"values of type {dtype} are not supported: convert them to float64")
    if array.ndim > _MAX_AXES:
        raise OptionError(f"values must have at most {_MAX_AXES} axes, not {array.ndim}")
    return array.astype(dtype, copy=False)


def _as_step(step: float) -> float:
    number = np.asarray(step)
    if number.ndim or number.dtype.kind not in "iuf" or not 0 < float(number) < math.inf:
        raise OptionError(f"step must be one finite number above 0, not {reprlib.repr(step)}")
    return float(number)


def _as_bytes(data: bytes | bytearray | memoryview) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise OptionError(f"data must be bytes, not {type(data).__name__}")
    return bytes(data)


def _broadcast(values: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    array = _finite_array(values, name)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise OptionError(f"{name} has shape {array.shape}, which does not fit shape {shape}") from None


def _first(array: NDArray[Any], where: NDArray[np.bool_], name: str) -> str:
    position = np.unravel_index(np.argmax(where), array.shape)
    return f"{name}{[int(index) for index in position]} is {array[position]!s}"


def _as_shape(shape: int | Iterable[int], max_values: int) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    except TypeError:
        raise OptionError("shape must be whole numbers") from None
    if min(sizes, default=0) < 0 or len(sizes) > _MAX_AXES:
        raise OptionError(f"shape must have at most {_MAX_AXES} sizes, none of them negative")
    if math.prod(size or 1 for size in sizes) > max_values:
        raise LimitError(f"shape {sizes} is over the limit of {max_values:,} values: raise max_values")
    return sizes


def _as_int32(array: NDArray[Any]) -> NDArray[np.int32]:
    return np.array(array, np.int32, order="C")


def _count(shape: tuple[int, ...]) -> NDArray[np.int32]:
    return np.array([math.prod(shape) % 2**31], np.int32)


def _checksum(stream: bytes, integers: NDArray[np.int32]) -> bytes:
    # Covering the decoded integers too is what catches a wrong shape or wrong indexes.
    return zlib.crc32(integers.astype("<i4", copy=False).ravel().data, zlib.crc32(stream)).to_bytes(4, "big")
