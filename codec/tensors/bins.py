"""Grid indices to a symbol and raw bits each, and back (docs/tensors.md, packed format 4).

Differences between indices need all 64 bits, so they are taken in uint64, which wraps.
"""

import numpy as np
from numpy.typing import NDArray

from isthmus.errors import DamagedFileError, ModelError

_ONE, _WORD = np.uint64(1), np.uint64(64)
_POWERS = _ONE << np.arange(64, dtype=np.uint64)


class Bins:
    """Each table's run of bins. Arrays of indices and symbols are [rows, tables]."""

    def __init__(
        self, origins: NDArray[np.int64], counts: NDArray[np.int32], bits: NDArray[np.uint8]
    ) -> None:
        if counts.min(initial=1) < 1 or counts.sum(dtype=np.int64) != len(bits) or bits.max(initial=0) > 63:
            raise ModelError("the tables' bins are malformed")
        self._last = np.cumsum(counts, dtype=np.int64) - 1
        self._first = self._last - counts + 1
        self._bits = bits.astype(np.uint64)
        before = np.cumsum(_POWERS[bits]) - _POWERS[bits]
        starts = before + np.repeat(origins.view(np.uint64) - before[self._first], counts)
        self._starts = starts.view(np.int64)
        if not np.delete(self._starts[1:] > self._starts[:-1], self._last[:-1]).all():
            raise ModelError("the tables' bins run past 64 bits")
        self._strides = [1 << power for power in reversed(range(int(counts.max() - 1).bit_length()))]

    def split(self, indices: NDArray[np.int64]) -> tuple[NDArray[np.int32], bytes]:
        # One binary search for all tables at once: a loop over them would be slow for a single row.
        places = np.broadcast_to(self._first, indices.shape)
        for stride in self._strides:
            further = np.minimum(places + stride, self._last)
            places = np.where(self._starts[further] <= indices, further, places)
        symbols = (places - self._first).astype(np.int32)
        starts, bits = self._starts[places], self._bits[places]
        offsets = (indices - starts).view(np.uint64)

        outside = (indices < starts) | (offsets >> bits != 0)
        below = indices[outside] < starts[outside]
        gaps = np.where(below, -offsets[outside], offsets[outside] - (_ONE << bits[outside]) + _ONE)
        digits = np.searchsorted(_POWERS, gaps, "right")
        symbols[outside] += np.where(below, -digits, digits)
        bits[outside], offsets[outside] = digits - 1, gaps - _POWERS[digits - 1]
        return symbols, _write_bits(offsets[bits != 0], bits[bits != 0])

    def join(self, symbols: NDArray[np.int32], raw: bytes | memoryview) -> NDArray[np.int64]:
        wanted = symbols + self._first
        places = np.clip(wanted, self._first, self._last)
        outside = wanted != places
        digits = (wanted - places)[outside]
        if np.abs(digits).max(initial=0) > 64:
            raise DamagedFileError("the data is damaged: a value is beyond 64 bits")
        bits = self._bits[places]
        end_widths = _ONE << bits[outside]
        bits[outside] = np.abs(digits) - 1
        offsets = np.zeros(symbols.shape, np.uint64)
        offsets[bits != 0] = _read_bits(raw, bits[bits != 0])
        gaps = offsets[outside] + (_ONE << bits[outside])
        offsets[outside] = np.where(digits < 0, -gaps, gaps + end_widths - _ONE)
        return self._starts[places] + offsets.view(np.int64)


def _write_bits(numbers: NDArray[np.uint64], bits: NDArray[np.uint64]) -> bytes:
    """The numbers end to end, lowest bit first. NumPy defines a shift by 64 to give 0."""
    words, shifts = np.divmod(np.cumsum(bits) - bits, _WORD)
    total = int(bits.sum())
    packed = np.zeros(total // 64 + 2, "<u8")
    filled, firsts = np.unique(words.astype(np.int64), return_index=True)
    packed[filled] = np.bitwise_or.reduceat(numbers << shifts, firsts)
    packed[filled + 1] |= np.bitwise_or.reduceat(numbers >> (_WORD - shifts), firsts)
    return packed.tobytes()[: (total + 7) // 8]


def _read_bits(raw: bytes | memoryview, bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    if len(raw) != (int(bits.sum()) + 7) // 8:
        raise DamagedFileError("the data is damaged: its raw bits have the wrong length")
    packed = np.frombuffer(bytes(raw) + bytes(16 - len(raw) % 8), "<u8")
    words, shifts = np.divmod(np.cumsum(bits) - bits, _WORD)
    return (packed[words] >> shifts | packed[words + _ONE] << (_WORD - shifts)) & ((_ONE << bits) - _ONE)
