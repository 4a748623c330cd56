"""The blocks of a packed array (docs/tensors.md, packed format 2). Working memory is one block's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isthmus import _range_coder
from isthmus.errors import DamagedFileError, ModelError
from isthmus.tensors import corrections, grid
from isthmus.tensors.bins import Bins
from isthmus.tensors.packed import Reader, join_parts
from isthmus.tensors.tables import TableSet

_BLOCK_VALUES = 1 << 18


class BlockCoder:
    """Codes arrays whose shape is known to fit the tables, each value to within half a step."""

    def __init__(self, tables: TableSet, prepared: "_range_coder._Tables") -> None:
        self._tables, self._prepared = tables, prepared
        self._lowest, self._highest = tables.symbol_range()
        self._bins = None
        if tables.binning:
            self._bins = Bins(tables.binning.origins, tables.fields[:, 0] - 1, tables.binning.bits)

    def encode(self, values: NDArray[Any]) -> bytes:
        if self._tables.channels_first:
            values = np.moveaxis(values, 1, -1)
        return join_parts(part for block in self._blocks(values) for part in self._encode_block(block))

    def decode(self, reader: Reader, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        first = self._tables.channels_first
        values = np.empty((shape[0], *shape[2:], shape[1]) if first else shape, dtype)
        for block in self._blocks(values):
            symbols = np.empty(block.shape, np.int32)
            if not _range_coder.decode(self._prepared, reader.part(), symbols, None):
                raise DamagedFileError("the data is damaged: a block does not end where it should")
            raw = reader.part()
            if self._bins:
                block[:] = grid.from_indices(self._bins.join(symbols, raw), block.dtype, self._tables.step)
            else:
                block[:] = self._shifted(symbols, block.dtype)
            corrections.apply(block.ravel(), reader.part())
        reader.finish()
        return np.ascontiguousarray(np.moveaxis(values, -1, 1)) if first else values

    def _blocks(self, values: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """[rows, tables] each, and views of `values` if that is contiguous."""
        rows = as_numbers(values).reshape(-1, len(self._tables.fields))
        height = max(1, _BLOCK_VALUES // rows.shape[1])
        return (rows[start : start + height] for start in range(0, len(rows), height))

    def _encode_block(self, block: NDArray[Any]) -> tuple[bytes, bytes, bytes]:
        block, step, shifts = np.ascontiguousarray(block), self._tables.step, self._tables.shifts
        if self._bins:
            indices = grid.to_indices(block, step)
            symbols, raw = self._bins.split(indices)
            restored = grid.from_indices(indices, block.dtype, step)
        else:
            with np.errstate(over="ignore"):  # What the tables cannot reach is left to the corrections.
                rounded = np.rint(block.astype(shifts.dtype) - shifts)
            symbols, raw = np.clip(rounded, self._lowest, self._highest).astype(np.int32), b""
            restored = self._shifted(symbols, block.dtype)
        stream = encode_symbols(self._prepared, symbols, None)
        return stream, raw, corrections.find(block.ravel(), restored.ravel(), step)

    def _shifted(self, symbols: NDArray[np.int32], dtype: np.dtype[Any]) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            return grid.nearest(symbols.astype(self._tables.shifts.dtype) + self._tables.shifts, dtype)


def as_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Booleans are coded as the bytes 0 and 1."""
    return values.view(np.uint8) if values.dtype == np.bool_ else values


def encode_symbols(
    prepared: "_range_coder._Tables", symbols: NDArray[np.int32], indexes: NDArray[np.int32] | None
) -> bytes:
    try:
        return _range_coder.encode(prepared, symbols, indexes)
    except ValueError as error:
        raise ModelError(f"the tables give a value no probability: {error}") from None
