"""The Zarr 3 serializer `isthmus`. Each chunk is what `pack_array` writes."""

from __future__ import annotations

import asyncio
import math
import os
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec

from isthmus.api import load_model
from isthmus.arrays import pack_array, unpack_array
from isthmus.arrays.levels import checked_bound
from isthmus.errors import DamagedFileError, OptionError
from isthmus.hosts.options import check_names, model_name

if TYPE_CHECKING:
    from zarr.core.array_spec import ArraySpec
    from zarr.core.buffer import Buffer, NDBuffer

    from isthmus.format.models import Model


@dataclass(frozen=True)
class IsthmusCodec(ArrayBytesCodec):
    """The options are those of `pack_array`, and the fill value is the array's."""

    is_fixed_size = False

    max_error: int
    model: str | None

    def __init__(self, *, max_error: int | None = None, model: str | os.PathLike[str] | None = None) -> None:
        object.__setattr__(self, "max_error", checked_bound(max_error))
        object.__setattr__(self, "model", model_name(model))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        if misplaced := [name for name in names if name in data]:
            raise OptionError(f'the option {misplaced[0]} belongs inside "configuration"')
        configuration = data.get("configuration") or {}
        check_names(configuration, names)
        return cls(**configuration)

    def to_dict(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value}
        return {"name": "isthmus", "configuration": given}

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Self:
        if array_spec.dtype.to_native_dtype().hasobject:
            raise OptionError("the isthmus codec needs a data type of fixed size")
        return self

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError  # which is how a codec says that its size varies

    @cached_property
    def _loaded_model(self) -> Model | None:
        """Not until a chunk needs it, so that an array's metadata opens without its model."""
        return None if self.model is None else load_model(self.model)

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        data = await asyncio.to_thread(
            pack_array,
            chunk_data.as_numpy_array().astype(chunk_spec.dtype.to_native_dtype(), copy=False),
            max_error=self.max_error,
            fill_value=chunk_spec.fill_value,
            model=self._loaded_model,
        )
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        dtype = chunk_spec.dtype.to_native_dtype()
        chunk = await asyncio.to_thread(
            unpack_array,
            chunk_data.to_bytes(),
            model=self._loaded_model,
            max_bytes=max(math.prod(chunk_spec.shape) * dtype.itemsize, 1),
        )
        # Zarr 3 does not record a byte order, so the writer's may not be the reader's.
        if chunk.shape != chunk_spec.shape or not np.can_cast(chunk.dtype, dtype, "equiv"):
            raise DamagedFileError(
                f"a chunk holds {chunk.dtype} of shape {chunk.shape}, not {dtype} of shape {chunk_spec.shape}"
            )
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk.astype(dtype, copy=False))
