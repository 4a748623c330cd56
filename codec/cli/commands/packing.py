"""The codec's part in a store: packing an original, and unpacking it.

A file of ordinary size goes whole to the batch's executor. A larger one passes through this process in
pieces, so that memory follows its largest picture.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import isthmus
from isthmus.archive.entries import Entry
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import Limits
from isthmus.errors import IsthmusError

_REFUSALS = IsthmusError, MemoryError


@dataclass(frozen=True)
class Packing:
    """It uses only the shipped models, so that a store never depends on a file that lies outside it."""

    limits: Limits

    def pack(self, batch: Batch, original: BinaryIO, size: int, output: BinaryIO) -> bool:
        """False if the file holds no pictures, or is over a limit."""
        from isthmus.reversible import holds_pictures

        original.seek(0)
        if not holds_pictures(original):
            return False
        original.seek(0)
        if batch.takes_whole(size):
            with batch.holding(size):
                coded = batch.compute(original.read())
                output.write(coded or b"")
            return coded is not None
        with batch.in_pieces() as threads, suppress(*_REFUSALS):
            isthmus.compress_to(original, output, threads=threads, **self.limits)
            return True
        return False

    def run(self, data: bytes, threads: int) -> bytes | None:
        try:
            return isthmus.compress(data, reversible=True, threads=threads, **self.limits)
        except _REFUSALS:
            return None

    def memory_needed(self, data: bytes) -> int:
        try:
            return isthmus.memory_to_compress(data, reversible=True, threads=1, **self.limits)
        except IsthmusError:
            return 0


@dataclass(frozen=True)
class Unpacking:
    limits: Limits

    def unpack(self, batch: Batch, coded: BinaryIO, entry: Entry) -> Iterator[bytes]:
        if batch.takes_whole(entry.size):
            with batch.holding(entry.size):
                yield batch.compute(coded.read())
        else:
            with batch.in_pieces() as threads:
                yield from self.in_pieces(coded, threads)

    def in_pieces(self, coded: BinaryIO, threads: int | None) -> Iterator[bytes]:
        return isthmus.restore_pieces(coded, threads=threads, **self.limits)

    def run(self, data: bytes, threads: int) -> bytes:
        return isthmus.restore(data, threads=threads, **self.limits)

    def memory_needed(self, data: bytes) -> int:
        return isthmus.memory_to_restore(data, threads=1, max_pixels=self.limits["max_pixels"])
