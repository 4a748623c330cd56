"""libisthmus, whose isthmus.h says what each call means. Every long call releases the GIL.

Its failures are raised as the errors of isthmus.errors. An array of the wrong type or shape is a ValueError.
"""

from collections.abc import Callable
from typing import NewType

from numpy import ndarray

from isthmus.format.settings import Settings as Settings

VERSION: str
FORMAT_VERSION: int
MAX_HEADER_BYTES: int
MAX_SIDE: int
DEFAULT_MAX_PIXELS: int
MAX_METADATA_BYTES: int
MAX_MODEL_BYTES: int
MAX_JPEG_BYTES: int
MAX_PIECE_BYTES: int
MAX_STEP: int
MAX_ERROR: int

Model = NewType("Model", object)
Decoder = NewType("Decoder", object)
Encoder = NewType("Encoder", object)
Storer = NewType("Storer", object)
Restorer = NewType("Restorer", object)

ModelFiles = tuple[tuple[bytes, bytes], ...]  # names and files
# These three have the fields of IsthmusInfo and IsthmusMetadata, in order.
Header = tuple[int, int, int, int, int, int, bool, bool, bool, str, int, tuple[int, ...]]
Parts = tuple[int, int, int, int, bytes, int, int, str]
Numbers = tuple[int, ...]
Metadata = tuple[
    bytes,
    bytes,
    bytes,
    tuple[tuple[bytes, bytes], ...],
    bytes,
    bytes,
    Numbers,
    Numbers,
    Numbers,
    Numbers,
    bytes,
]
# Those of IsthmusPiece, but for its bytes.
Piece = tuple[int, int, int, int, int, int, int, int, bytes, bytes, bytes]

def kernel_sets() -> tuple[str, ...]:
    """The sets that this processor can run, the best last."""

def open_model(data: bytes, /) -> tuple[Model, str, str]:
    """With its id and tune."""

def read_model_id(data: bytes, /) -> str: ...
def model_step(model: Model, quality: float, /) -> int: ...
def default_model(tune: str, known: ModelFiles, /) -> int: ...
def check_model(model: Model, id: str, known: ModelFiles, /) -> None: ...
def read_header(start: bytes, /) -> Header: ...
def open_decoder(
    data: bytes, partial: bool, known: ModelFiles, settings: Settings, /
) -> tuple[Decoder, Header, Parts]: ...
def read_metadata(decoder: Decoder, /) -> Metadata: ...
def decode(
    decoder: Decoder, model: Model | None, scale: int, channels: int, maximum: int, /
) -> bytearray: ...
def restore(decoder: Decoder, model: Model | None, /) -> bytes: ...
def restored_size(decoder: Decoder, /) -> int: ...
def strip(decoder: Decoder, /) -> bytes: ...
def open_encoder(
    samples: ndarray,
    maximum: int,
    palette: bytes,
    as_rgb: bool,
    drop_hidden: bool,
    is_linear: bool,
    metadata: Metadata,
    settings: Settings,
    /,
) -> Encoder:
    """The samples are C-contiguous, [height, width, channels]."""

def encode(
    encoder: Encoder, model: Model | None, content: int, quality: float, step: int, max_error: int, /
) -> bytes: ...
def chooses_graphics(
    encoder: Encoder, model: Model | None, content: int, quality: float, step: int, max_error: int, /
) -> bool: ...
def overlay_size(
    encoder: Encoder, model: Model | None, content: int, quality: float, step: int, max_error: int, /
) -> int: ...
def overhead(encoder: Encoder, /) -> int: ...
def score(original: ndarray, decoded: ndarray, settings: Settings, /) -> float:
    """Each is C-contiguous uint8, [height, width, channels]."""

def store_jpeg(
    file: bytes, digest: bytes, sideways: bool, stripped: bool, model: Model, settings: Settings, /
) -> tuple[bytes, str | None]:
    """The file, and the obstacle."""

def open_storer(metadata: Metadata, settings: Settings, /) -> Storer: ...
def add_piece(storer: Storer, data: bytes, piece: Piece, model: Model | None, /) -> bytes: ...
def finish_storer(storer: Storer, digest: bytes, /) -> tuple[bytes, bytes]: ...
def open_restorer(read: Callable[[int], bytes], known: ModelFiles, settings: Settings, /) -> Restorer: ...
def next_piece(restorer: Restorer, model: Model | None, /) -> bytes: ...
def memory_to_add(storer: Storer, data: bytes, piece: Piece, model: Model | None, /) -> int: ...
def memory_to_decode(decoder: Decoder, model: Model | None, scale: int, /) -> int: ...
def memory_to_restore(decoder: Decoder, /) -> int: ...
def memory_to_encode(
    shape: tuple[int, int, int, int],
    drop_hidden: bool,
    model: Model | None,
    content: int,
    max_error: int,
    settings: Settings,
    /,
) -> int:
    """The shape is the width, height, channels and maximum."""

def memory_to_store_jpeg(file: bytes, settings: Settings, /) -> int: ...
def memory_to_score(width: int, height: int, /) -> int: ...
def check_memory(needed: int, limit: int, /) -> None: ...
def check_size(width: int, height: int, max_pixels: int, /) -> None: ...
def check_metadata_size(name: str, size: int, /) -> None: ...
def is_neutral(samples: ndarray, maximum: int, /) -> bool: ...
def strip_metadata(metadata: Metadata, /) -> Metadata: ...
def jpeg_segment(file: bytes | memoryview, start: int, /) -> tuple[int, int, int]: ...
def jpeg_size(file: bytes, /) -> tuple[int, int]: ...

# The rest serve training and benchmarks.

def peak(kernels: str, rounds: int, /) -> int:
    """Run multiply-adds in registers alone. Returns how many, or 0 if the set has no such loop."""

def texture_map(file: bytes, /) -> bytes: ...
def timed_kinds() -> tuple[str, ...]:
    """What each entry of the settings' first array gathers the nanoseconds of."""

def multiply_adds(model: Model, encoding: bool, paired: bool, /) -> float:
    """What a lossy model's convolutions take a pixel of a large picture; with `paired`, two cells at once."""

def model_digests(data: bytes, /) -> tuple[str, str]:
    """The id and the checksum that a safetensors file's label should have."""

def lossless_examples(model: Model, samples: ndarray, bound: int, /) -> bytes:
    """What the lossless coding's networks see of uint16 samples: [channels, pixels] of its `Example`."""

def graphics_weights() -> bytes:
    """The graphics coding's released starting weights, as the int16 of weights.c."""

def learn_graphics(samples: ndarray, bound: int, weights: ndarray, /) -> int:
    """Code uint8 samples as one band from these int32 weights, which learn in place. Returns the size."""

def jpeg_examples(model: Model, file: bytes, draw: int, /) -> bytes:
    """What the JPEG coding's networks see of a part of the file, as its `JpegExample`s."""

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
    """The encoder's trellis search: residuals become points, and quantisers are filled in."""
