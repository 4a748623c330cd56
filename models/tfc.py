"""The way out of tensorflow-compression: its entropy models as TensorCoders."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isthmus.errors import ModelError, OptionError
from isthmus.tensors.coder import TensorCoder
from isthmus.tensors.tables import TableSet


def from_tfc(entropy_model: Any) -> TensorCoder:
    """A coder that reads the streams of `entropy_model` and writes the same bytes.

    It takes a `ContinuousBatchedEntropyModel` or a `LocationScaleIndexedEntropyModel` that was made with
    `compression=True`. The integer tables are copied and never rebuilt, since rebuilding is not portable.
    """
    tfc = sys.modules.get("tensorflow_compression")  # Whoever holds one of its models has imported it.
    if tfc is None or not isinstance(
        entropy_model, tfc.ContinuousBatchedEntropyModel | tfc.LocationScaleIndexedEntropyModel
    ):
        raise OptionError(
            "from_tfc takes tensorflow-compression's ContinuousBatchedEntropyModel or "
            f"LocationScaleIndexedEntropyModel, not {type(entropy_model).__name__}"
        )
    if not entropy_model.compression:
        raise ModelError("the entropy model has no tables: make it with compression=True")

    cdfs, fields = _split_lookup(entropy_model.cdf.numpy(), entropy_model.cdf_offset.numpy().ravel())
    shifts = np.zeros(len(fields), entropy_model.bottleneck_dtype.as_numpy_dtype)
    if isinstance(entropy_model, tfc.LocationScaleIndexedEntropyModel):
        return TensorCoder(TableSet(cdfs=cdfs, fields=fields, shifts=shifts, is_indexed=True))
    channel_shape = tuple(entropy_model.prior_shape.as_list())
    if entropy_model.quantization_offset is not None:
        try:
            shifts = np.broadcast_to(entropy_model.quantization_offset.numpy(), channel_shape).flatten()
        except ValueError:
            raise ModelError(
                "the entropy model's quantization_offset varies beyond its prior's shape"
            ) from None
    return TensorCoder(TableSet(cdfs=cdfs, fields=fields, shifts=shifts, channel_shape=channel_shape))


def _split_lookup(
    lookup: NDArray[np.int32], offsets: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The CDFs and fields in the library's flat array.

    There each table is its precision, negated if it has an escape, then its counts up to the first that
    equals 2^precision. Further copies of that count are padding.
    """
    entries = lookup.ravel().tolist()
    cdfs, fields, position = [], [], 0
    try:
        for offset in offsets.tolist():
            precision = abs(entries[position])
            total = 1 << min(precision, 31)
            end = entries.index(total, position + 1) + 1
            cdfs += entries[position + 1 : end]
            fields.append((end - position - 2, offset, precision, entries[position] < 0))
            position = end
            while position < len(entries) and entries[position] == total:
                position += 1
    except (IndexError, ValueError):
        raise ModelError(
            "the entropy model's tables are empty or malformed: restore its weights first"
        ) from None
    if position != len(entries):
        raise ModelError("the entropy model has more tables than offsets")
    return np.array(cdfs, np.int32), np.array(fields, np.int32)
