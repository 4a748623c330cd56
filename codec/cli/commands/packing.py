"""The codec's part in a store: packing an original, and unpacking it.

A file of ordinary size goes whole to the batch's executor. A larger one passes through this process in
pieces, so that memory follows its largest picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import isthmus
from isthmus.archive.entries import Entry
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import Limits
from isthmus.errors import IsthmusError
from isthmus.system.notices import collect_notices


@dataclass(frozen=True)
class Packing:
    """It uses only the shipped models, so that a store never depends on a file that lies outside it."""

    limits: Limits

    def suits(self, original: BinaryIO) -> bool:
        original.seek(0)
        return original.read(2) == b"\xff\xd8"

    def pack(self, batch: Batch, original: BinaryIO, size: int, output: BinaryIO) -> bool:
        """False if the codec does not take the file, as when it is over a limit."""
        original.seek(0)
        with batch.holding(size):
            coded = batch.compute(original.read())
            output.write(coded or b"")
        return coded is not None

    def run(self, data: bytes, threads: int) -> bytes | None:
        try:
            with collect_notices():  # They can only be about size.
                return isthmus.compress(data, lossless=True, threads=threads, **self.limits)
        except (IsthmusError, MemoryError):
            return None

    def memory_needed(self, data: bytes) -> int:
        try:
            return isthmus.memory_to_compress(data, lossless=True, threads=1, **self.limits)
        except IsthmusError:
            return 0


@dataclass(frozen=True)
class Unpacking:
    limits: Limits

    def unpack(self, batch: Batch, coded: BinaryIO, entry: Entry) -> Iterator[bytes]:
        with batch.holding(entry.size):
            yield batch.compute(coded.read())

    def in_pieces(self, coded: BinaryIO, threads: int | None) -> Iterator[bytes]:
        yield isthmus.restore(coded, threads=threads, **self.limits)

    def run(self, data: bytes, threads: int) -> bytes:
        return isthmus.restore(data, threads=threads, **self.limits)

    def memory_needed(self, data: bytes) -> int:
        return isthmus.memory_to_restore(data, threads=1, max_pixels=self.limits["max_pixels"])
