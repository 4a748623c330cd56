"""The reversible coding: the library's storer and restorer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum, IntFlag
from typing import NamedTuple

from isthmus import _core
from isthmus.format.metadata import Digest, Metadata
from isthmus.format.models import Model, default_model, exact_model_files
from isthmus.format.settings import Settings


class Kind(IntEnum):
    """IsthmusPieceKind."""

    BYTES = 0
    JPEG = 1
    SAMPLES = 2
    PNG_ROWS = 3
    METADATA = 4


class Flag(IntFlag):
    BIG_ENDIAN = 1
    BGR = 2
    PLANAR = 4
    SIGNED = 8
    INTERLACED = 16


class Piece(NamedTuple):
    """What some bytes seem to be. The fields are IsthmusPiece's."""

    kind: Kind = Kind.BYTES
    width: int = 0
    height: int = 0
    bands: int = 0
    bits: int = 0
    flags: int = 0
    padding: int = 0
    orientation: int = 0
    palette: bytes = b""
    key: bytes = b""
    tables: bytes = b""


class Storer:
    """Makes one file, which is the start from `finish`, all that `add` gave, and the end from `finish`."""

    def __init__(self, metadata: Metadata, model: Model | None, settings: Settings) -> None:
        self._handle = _core.open_storer(metadata.to_fields(), settings)
        self._model, self._digest = model, Digest()

    def add(self, data: bytes, piece: Piece) -> bytes:
        self._digest.add(data)
        return _core.add_piece(self._handle, data, piece, self._model_for(piece))

    def memory_to_add(self, data: bytes, piece: Piece) -> int:
        return _core.memory_to_add(self._handle, data, piece, self._model_for(piece))

    def finish(self) -> tuple[bytes, bytes]:
        return _core.finish_storer(self._handle, self._digest.value())

    def _model_for(self, piece: Piece) -> _core.Model | None:
        if piece.kind in (Kind.BYTES, Kind.METADATA):
            return None
        return model_of("jpeg" if piece.kind == Kind.JPEG else "lossless", self._model).handle


def model_of(tune: str, given: Model | None) -> Model:
    """A file may hold JPEGs and other pictures, so either coding's model leaves the other's default."""
    return given if given and given.tune == tune else default_model(tune)


def restored_pieces(read: Callable[[int], bytes], model: Model | None, settings: Settings) -> Iterator[bytes]:
    """`model` is used wherever it fits. The library opens any other shipped one when a piece needs it."""
    restorer = _core.open_restorer(read, exact_model_files(), settings)
    while piece := _core.next_piece(restorer, model.handle if model else None):
        yield piece
