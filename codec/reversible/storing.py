"""From an original to its reversible file."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

from isthmus import _core
from isthmus.errors import LimitError
from isthmus.format import cost, jpeg
from isthmus.format.limits import check_dimensions
from isthmus.format.metadata import Metadata
from isthmus.format.models import Model
from isthmus.format.reversible import Piece, Storer, model_of
from isthmus.format.settings import Settings
from isthmus.pictures import stored_jpeg
from isthmus.reversible import finding, png
from isthmus.reversible.original import SPOOLED_BYTES, Original
from isthmus.system.notices import collect_notices


class Storing:
    """One original on its way. A JPEG gets the JPEG coding, which more readers know."""

    def __init__(self, original: Original, model: Model | None, settings: Settings) -> None:
        self._original, self._model, self._settings = original, model, settings
        self._jpeg = _whole_jpeg(original, settings)

    def to_bytes(self) -> bytes:
        self._check_memory(self._result_memory())
        if self._jpeg:
            with collect_notices():  # A JPEG that saves little is as safe as any other file that does.
                return stored_jpeg.store(self._jpeg, model_of("jpeg", self._model), False, self._settings)
        storer, pieces = self._start(self._settings)
        middle = [storer.add(data, piece) for data, piece in pieces]
        start, end = storer.finish()
        return b"".join([start, *middle, end])

    def write(self, output: IO[bytes]) -> None:
        """The header needs the size of the pieces, so they wait in a temporary file."""
        if self._jpeg:
            output.write(self.to_bytes())
            return
        self._check_memory(min(self._original.size, SPOOLED_BYTES))
        storer, pieces = self._start(self._settings)
        with tempfile.SpooledTemporaryFile(SPOOLED_BYTES) as middle:
            for data, piece in pieces:
                middle.write(storer.add(data, piece))
            start, end = storer.finish()
            output.write(start)
            middle.seek(0)
            shutil.copyfileobj(middle, output)
            output.write(end)

    def memory(self) -> int:
        """For `to_bytes`."""
        return self._result_memory() + self._working_memory(self._settings)

    def _result_memory(self) -> int:
        """It is held in parts and then joined, and may be as large as the original."""
        return 2 * self._original.size

    def _working_memory(self, settings: Settings) -> int:
        if self._jpeg:
            return cost.to_store_jpeg(self._jpeg, settings)
        storer, pieces = self._start(settings)
        needs = (len(data) + storer.memory_to_add(data, piece) for data, piece in pieces)
        return max(needs, default=storer.memory_to_add(b"", Piece()))

    def _check_memory(self, held: int) -> None:
        """Before the work, for one thread. The library then takes as many as fit."""
        if self._settings.max_memory:
            cost.check(held + self._working_memory(self._settings._replace(threads=1)), self._settings)

    def _start(self, settings: Settings) -> tuple[Storer, Iterator[tuple[bytes, Piece]]]:
        original = self._original
        is_png = original.read(0, len(png.SIGNATURE)) == png.SIGNATURE
        metadata, orientation = png.describe(original) if is_png else (Metadata(), 0)
        spans = finding.pieces(original, orientation)
        pieces = ((original.read(span.start, span.size), span.piece) for span in spans)
        return Storer(metadata, self._model, settings), pieces


def _whole_jpeg(original: Original, settings: Settings) -> bytes:
    """Empty unless the original is a JPEG that the JPEG coding takes."""
    if original.read(0, len(jpeg.START)) != jpeg.START or original.size > _core.MAX_JPEG_BYTES:
        return b""
    cost.check(original.size, settings)
    data = original.read(0, original.size)
    try:
        check_dimensions(*jpeg.measure(data), settings.max_pixels)
    except LimitError:
        return b""
    return data
