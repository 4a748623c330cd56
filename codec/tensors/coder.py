"""Compressing any array with exported tables. Needs NumPy and the C core, and no TensorFlow."""

import math
import operator
import os
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isthmus import _range_coder
from isthmus.errors import DamagedFileError, LimitError, ModelError, OptionError
from isthmus.system.atomic import write_atomically
from isthmus.tensors.tables import TableSet, read_tables

# A stream with a checksum starts with the first bytes of its tables' digest, then a CRC-32.
_TAG_SIZE = 2
_HEADER_SIZE = _TAG_SIZE + 4
_ESCAPE_REACH = 2**30 - 1
_MAX_AXES = 32


class TensorCoder:
    """Rounds arrays to unit steps and range-codes them. Safe to share between threads, and to pickle.

    Get one from `TensorCoder.load`, `EntropyBottleneck.coder` or `isthmus.models.from_tfc`.
    """

    def __init__(self, tables: TableSet) -> None:
        if not isinstance(tables, TableSet):
            raise TypeError("to read a table file, call TensorCoder.load(path)")
        try:
            self._prepared = _range_coder.prepare(_as_int32(tables.cdfs), _as_int32(tables.fields))
        except ValueError as error:
            raise ModelError(f"the tables are unusable: {error}") from None
        self._tables = tables
        self._tag = tables.digest()[:_TAG_SIZE]
        self._dtype = tables.shifts.dtype
        counts, offsets, _, has_escape = tables.fields.T.astype(np.float64)
        reach = np.where(has_escape, _ESCAPE_REACH, 0)
        self._lowest = np.maximum(offsets - reach, -(2**31))
        self._highest = np.minimum(offsets + counts - (has_escape != 0) - 1 + reach, 2**31 - 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorCoder, (self._tables,)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "TensorCoder":
        """The coder that `save` wrote to `path`. Raises ModelError for any other file."""
        return TensorCoder(read_tables(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tables to `path`, replacing it whole or not at all."""
        write_atomically(path, self._tables.to_bytes(), overwrite=True)

    def compress(
        self, values: ArrayLike, *, indexes: ArrayLike | None = None, loc: ArrayLike | None = None
    ) -> bytes:
        """One stream for all of `values`. It does not record their shape.

        `indexes` chooses each value's table, for a coder made from an indexed entropy model. `loc` is
        subtracted before rounding. `decompress` needs the very same of both.
        """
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
        try:
            stream = _range_coder.encode(self._prepared, integers, indexes)
        except ValueError as error:
            raise ModelError(f"the tables give a value no probability: {error}") from None
        return self._tag + _checksum(stream, integers) + stream if self._tables.has_checksum else stream

    def decompress(
        self,
        data: bytes | bytearray | memoryview,
        shape: int | Iterable[int],
        *,
        indexes: ArrayLike | None = None,
        loc: ArrayLike | None = None,
        max_values: int = 1 << 28,
    ) -> NDArray[np.floating[Any]]:
        """The rounded values that `compress` was given, whose whole shape was `shape`."""
        shape = _as_shape(shape, max_values)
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

    def _split(self, data: bytes | bytearray | memoryview) -> tuple[bytes | None, bytes]:
        """The checksum, if these tables use one, and the range coder's stream."""
        if not isinstance(data, bytes | bytearray | memoryview):
            raise OptionError(f"data must be bytes, not {type(data).__name__}")
        data = bytes(data)
        if not self._tables.has_checksum:
            return None, data
        if len(data) < _HEADER_SIZE:
            raise DamagedFileError(f"the data is cut short: {len(data)} bytes do not hold its header")
        if data[:_TAG_SIZE] != self._tag:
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


def _checksum(stream: bytes, integers: NDArray[np.int32]) -> bytes:
    # Covering the decoded integers too is what catches a wrong shape or wrong indexes.
    return zlib.crc32(integers.astype("<i4", copy=False).ravel().data, zlib.crc32(stream)).to_bytes(4, "big")
