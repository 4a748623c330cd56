"""Arrays of any shape and type, in the layout of docs/arrays.md."""

import json
import math
import os
import zlib
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from isthmus.arrays import planes
from isthmus.arrays.levels import MOST_LEVELS, Levels, checked_bound
from isthmus.errors import DamagedFileError, LimitError, OptionError, UnsupportedFormatError
from isthmus.format.deflate import deflate, inflate
from isthmus.format.models import Model, default_model, resolve_model
from isthmus.system.machine import thread_count
from isthmus.system.options import parse_size, positive
from isthmus.tensors.packed import Reader, join_parts, number_bytes

SIGNATURE = b"\x89IA"
VERSION = 1
MAX_BYTES = 4 << 30

_PLAIN, _PICTURES = 0, 1
_DEFLATE_LEVEL = 4  # Higher levels take several times as long on floats, to save about 1%.
_CHECKSUM_SIZE = 4


def pack_array(
    array: ArrayLike,
    *,
    max_error: int | None = None,
    fill_value: int = 0,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> bytes:
    """Compress an array of any shape and type, for `unpack_array`.

    Booleans, and integers whose range fits 16 bits, are coded as pictures. Anything else is deflated.

    max_error: each such integer may be off by this much. Booleans and other types are always exact.
    fill_value: under `max_error`, this value stays exact, and no other becomes it.
    model: a model of the lossless coding, in place of the shipped one.
    threads: all available cores by default. The bytes do not depend on it.
    """
    bound = checked_bound(max_error)
    threads = thread_count(threads)
    model = default_model("lossless") if model is None else resolve_model(model)
    if model.tune != "lossless":
        raise OptionError(f"arrays need a model of the lossless coding, and {model.name} is not one")
    if np.ma.is_masked(array):
        raise OptionError("the array's mask would be lost: pack `array.filled(value)` instead")
    try:
        array = np.asarray(array)
    except ValueError as error:
        raise OptionError(f"the input is not an array: {error}") from None

    pieces = [SIGNATURE, bytes([VERSION]), join_parts([_describe(array.dtype)]), bytes([array.ndim])]
    pieces += map(number_bytes, array.shape)
    integers = _as_integers(array)
    levels = Levels.of(integers, 0 if array.dtype == bool else bound, fill_value)
    if levels is None:
        byte_planes = np.frombuffer(array.tobytes(), np.uint8).reshape(array.size, array.itemsize).T
        pieces += [bytes([_PLAIN]), join_parts([deflate(byte_planes.tobytes(), _DEFLATE_LEVEL)])]
    else:
        order, pictures = planes.encode(integers, levels, model, threads)
        landmarks = np.array([levels.lowest, levels.highest, levels.fill], levels.dtype)
        pieces += [bytes([_PICTURES, *order]), landmarks.tobytes(), number_bytes(levels.bound)]
        pieces.append(join_parts(pictures))
    covered = b"".join(pieces)
    return covered + _checksum(covered)


def unpack_array(
    data: bytes | bytearray | memoryview,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    max_bytes: int | str = MAX_BYTES,
) -> np.ndarray:
    """The array that `pack_array` was given, with its shape and type. It is writable, and in C order.

    model: needed only for data made with a model that is not shipped.
    threads: all available cores by default.
    max_bytes: a size such as 1000000 or "16G". Data that declares a larger array is refused.

    Bad data raises IsthmusError.
    """
    threads = thread_count(threads)
    limit = parse_size(max_bytes) if isinstance(max_bytes, str) else positive("max_bytes", max_bytes)
    given = None if model is None else resolve_model(model)
    reader = _open(data)
    dtype = _read_type(bytes(reader.part()))
    shape = tuple(reader.number() for _ in range(reader.take(1)[0]))
    array = _allocate(shape, dtype, limit)

    method = reader.take(1)[0]
    if method == _PLAIN:
        _read_plain(reader, array)
    elif method == _PICTURES:
        _read_pictures(reader, _as_integers(array), given, threads)
    else:
        raise UnsupportedFormatError(f"the array is packed by method {method}, which needs a newer Isthmus")
    reader.finish()
    return array


def _as_integers(array: np.ndarray) -> np.ndarray:
    return array.view(np.uint8) if array.dtype == bool else array


def _checksum(covered: bytes | memoryview) -> bytes:
    return zlib.crc32(covered).to_bytes(_CHECKSUM_SIZE, "little")


def _describe(dtype: np.dtype[Any]) -> bytes:
    """Types that this description cannot hold are found by reading it back."""
    try:
        text = json.dumps(dtype.descr if dtype.names else dtype.str, separators=(",", ":")).encode()
        if _read_type(text) == dtype:
            return text
    except (DamagedFileError, TypeError, ValueError):
        pass
    raise OptionError(f"an array of type {dtype} cannot be packed: use a plain NumPy type of fixed size")


def _read_type(text: bytes) -> np.dtype[Any]:
    try:
        dtype = npy.descr_to_dtype(json.loads(text))
    except (TypeError, ValueError, LookupError, OverflowError, RecursionError, SyntaxError):
        dtype = None
    if dtype is None or dtype.hasobject or dtype.shape or not dtype.itemsize:
        raise DamagedFileError("the data is damaged: it does not name a type of fixed size")
    return dtype


def _open(data: object) -> Reader:
    """A reader of intact data, just after its version."""
    try:
        view = memoryview(data).cast("B")  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise OptionError(f"data must be the bytes from `pack_array`, not {type(data).__name__}") from None
    if not SIGNATURE.startswith(view[: len(SIGNATURE)]):
        raise UnsupportedFormatError("the data is not from `pack_array`; for a .isth file, use `decompress`")
    if len(view) < len(SIGNATURE) + 1 + _CHECKSUM_SIZE:
        raise DamagedFileError(f"the data is cut short: {len(view)} bytes do not hold its header")
    if (version := view[len(SIGNATURE)]) != VERSION:
        raise UnsupportedFormatError(f"the array is of version {version}, and this release reads {VERSION}")
    covered = view[:-_CHECKSUM_SIZE]
    if _checksum(covered) != view[-_CHECKSUM_SIZE:]:
        raise DamagedFileError("the data is damaged or cut short: it does not match its checksum")
    return Reader(covered[len(SIGNATURE) + 1 :])


def _allocate(shape: tuple[int, ...], dtype: np.dtype[Any], limit: int) -> np.ndarray:
    if math.prod(shape) * dtype.itemsize > limit:
        raise LimitError(f"an array of shape {shape} and type {dtype} is over the limit of {limit:,} bytes")
    try:
        return np.empty(shape, dtype)
    except ValueError:  # too many axes, or an empty array with huge ones
        raise DamagedFileError(f"the data is damaged: no array has the shape {shape}") from None


def _read_plain(reader: Reader, array: np.ndarray) -> None:
    byte_planes = inflate(bytes(reader.part()), array.nbytes)
    if byte_planes is None or len(byte_planes) != array.nbytes:
        raise DamagedFileError("the data is damaged: its DEFLATE stream does not fit the array")
    items = array.reshape(-1).view(np.uint8).reshape(array.size, array.itemsize)
    items[...] = np.frombuffer(byte_planes, np.uint8).reshape(array.itemsize, array.size).T


def _read_pictures(reader: Reader, integers: np.ndarray, model: Model | None, threads: int) -> None:
    order = tuple(reader.take(integers.ndim))
    if integers.dtype.kind not in "iu" or sorted(order) != list(range(integers.ndim)):
        raise DamagedFileError("the data is damaged: its pictures do not suit its type and axes")
    lowest, highest, fill = np.frombuffer(reader.take(3 * integers.itemsize), integers.dtype).tolist()
    bound = reader.number()
    if not 0 <= highest - lowest < MOST_LEVELS or bound >= MOST_LEVELS:
        raise DamagedFileError("the data is damaged: its range or its bound is impossible")
    levels = Levels(integers.dtype, lowest, highest, fill, bound)
    planes.decode(reader, integers.transpose(order), levels, model, threads)
