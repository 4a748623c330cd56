"""The C core of the picture codec. Arrays are C-contiguous; every long call releases the GIL.

Planes are int32 [channels, height, width] and pixels uint8 [height, width, channels]. `first` and `last`
bound the rows (or columns) of one thread. A buffer of the wrong type or shape raises ValueError.
"""

from typing import Any, NewType

from numpy import ndarray

Coder = NewType("Coder", object)

# CDFs end to end, (count, offset) of each, the three head curves, classes per shift, quiet, silent.
Tables = tuple[ndarray, ndarray, ndarray, ndarray, ndarray, int, int, int]

def kernel_sets() -> tuple[str, ...]:
    """The sets that this processor can run, the best last."""

def peak(kernels: str, rounds: int, /) -> int:
    """Run multiply-adds in registers alone. Returns how many, or 0 if the set has no such loop."""

def to_planes(
    kernels: str, pixels: ndarray, planes: ndarray, factors: ndarray, first: int, last: int, /
) -> None: ...
def to_pixels(
    kernels: str, planes: ndarray, pixels: ndarray, factors: ndarray, step: int, level: int, /
) -> None: ...
def wavelet(
    kernels: str, planes: ndarray, columns: bool, inverse: bool, first: int, last: int, /
) -> None: ...
def quantise_rows(
    kernels: str,
    values: ndarray,
    classes: ndarray,
    row: int,
    costs: ndarray,
    quiet: int,
    quantisers: ndarray,
    /,
) -> None:
    """The encoder's trellis search, for training: residuals become points, and quantisers are filled in."""

def new_encoder(tables: Tables, streams: int, costs: ndarray, counts: ndarray | None, /) -> Coder: ...
def new_decoder(tables: Tables, streams: tuple[bytes | memoryview, ...], /) -> Coder: ...
def finish_encoder(coder: Coder, /) -> tuple[list[bytes], int]:
    """The streams, and the passes' squared error in 256ths of a squared step."""

def finish_decoder(coder: Coder, /) -> bool:
    """Whether every stream ended where an encoder would have ended it."""

def code_low_band(coder: Coder, values: ndarray, /) -> None: ...
def run_stage(
    kernels: str,
    ops: tuple[Any, ...],
    tensors: tuple[ndarray | tuple[int, int], ...],
    planes: ndarray,
    side: int,
    step: tuple[int, int, int, ndarray],
    pixels: ndarray | None,
    coder: Coder | None,
    nanoseconds: ndarray | None,
    first: int,
    last: int,
    /,
) -> None:
    """Run a stage of isthmus.engine.schedule. `step`: its code, feature, change limit and colour."""
