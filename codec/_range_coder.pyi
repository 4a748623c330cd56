"""The range coder of docs/range-coder.md, over C-contiguous int32 arrays. Coding releases the GIL.

Without `indexes`, value j uses table j modulo the number of tables.
"""

from typing import NewType

import numpy as np
from numpy.typing import NDArray

_Tables = NewType("_Tables", object)

def prepare(cdfs: NDArray[np.int32], fields: NDArray[np.int32], /) -> _Tables:
    """Check and copy tables, or raise ValueError.

    `cdfs` lays them end to end. `fields` has a row for each: the number of symbols, the value of symbol 0,
    the precision, and whether the last symbol is the escape.
    """

def encode(tables: _Tables, values: NDArray[np.int32], indexes: NDArray[np.int32] | None, /) -> bytes:
    """Raises ValueError for a value that its table cannot code, or an index that names no table."""

def decode(
    tables: _Tables, data: bytes | memoryview, values: NDArray[np.int32], indexes: NDArray[np.int32] | None, /
) -> bool:
    """Fill `values`, and return whether the stream passed the end check."""
