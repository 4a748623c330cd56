"""The numcodecs codec `isthmus`, which Zarr's format 2 uses. Each chunk is what `pack_array` writes."""

import operator
import os
from functools import cached_property
from typing import Any, Self

from numcodecs.abc import Codec
from numcodecs.compat import ensure_bytes, ensure_ndarray, ndarray_copy

from isthmus.api import load_model
from isthmus.arrays import MAX_BYTES, pack_array, unpack_array
from isthmus.arrays.levels import checked_bound
from isthmus.errors import OptionError
from isthmus.format.models import Model
from isthmus.hosts.options import check_names, model_name


class Isthmus(Codec):
    """The options are those of `pack_array`. numcodecs does not tell a codec the array's fill value."""

    codec_id = "isthmus"

    def __init__(
        self,
        *,
        max_error: int | None = None,
        fill_value: int = 0,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        self.max_error = checked_bound(max_error)
        self.model = model_name(model)
        try:
            self.fill_value = operator.index(fill_value)
        except TypeError:
            raise OptionError(f"fill_value must be a whole number, not {fill_value!r}") from None

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        check_names(config, ("max_error", "fill_value", "model"))
        return cls(**config)

    @cached_property
    def _loaded_model(self) -> Model | None:
        return None if self.model is None else load_model(self.model)

    def encode(self, buf: Any) -> bytes:
        array = ensure_ndarray(buf)
        if array.flags.f_contiguous and not array.flags.c_contiguous:
            array = array.T  # A codec gives back the buffer's bytes in their order in memory.
        # Untyped bytes, such as another codec's output, are not measurements that could be a little off.
        max_error = 0 if isinstance(buf, bytes | bytearray) else self.max_error
        return pack_array(array, max_error=max_error, fill_value=self.fill_value, model=self._loaded_model)

    def decode(self, buf: Any, out: Any = None) -> Any:
        limit = MAX_BYTES if out is None else max(ensure_ndarray(out).nbytes, 1)
        array = unpack_array(ensure_bytes(buf), model=self._loaded_model, max_bytes=limit)
        return ndarray_copy(array, out)
