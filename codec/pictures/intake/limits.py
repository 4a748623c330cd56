"""Bounds on the parts of a picture file (docs/limits.md), each of which costs time however small it is."""

from isthmus.errors import LimitError

MAX_PARTS = 10_000  # that describe the picture: chunks, segments, boxes
MAX_PIECES = 300_000  # of the coded picture itself; more than one a row at the greatest height
MAX_SCANS = 100  # Each is a pass over the whole of a JPEG. Encoders write about ten.


class Tally:
    def __init__(self, format: str, parts: str, limit: int = MAX_PARTS) -> None:
        self._left = limit
        self._message = f"the {format} is over the limit of {limit:,} {parts}"

    def add(self, count: int = 1) -> None:
        self._left -= count
        if self._left < 0:
            raise LimitError(self._message)
