"""Reading the bit fields of a header."""

from typing import Literal


class Bits:
    """Raises EOFError past the end. `order` says which end of each byte comes first."""

    def __init__(self, data: bytes | memoryview, order: Literal["big", "little"] = "big") -> None:
        self._data, self._order, self.position = data, order, 0

    def take(self, count: int = 1) -> int:
        start, stop = self.position, self.position + count
        if stop > 8 * len(self._data):
            raise EOFError
        self.position = stop
        window = int.from_bytes(self._data[start // 8 : (stop + 7) // 8], self._order)
        return window >> (-stop % 8 if self._order == "big" else start % 8) & (1 << count) - 1
