"""A Keras layer that learns how many bits a tensor takes, and makes the tables that code it."""

import math
import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from isthmus.errors import ModelError, OptionError
from isthmus.models.density import Density, lower_bound
from isthmus.models.tables import ChannelTable, clipped_masses, escape_masses, overhead_bits
from isthmus.tensors.coder import TensorCoder
from isthmus.tensors.tables import TableSet, digest_of, quantize_masses, read_tables

# Nothing here branches on a tensor, and AutoGraph would take seconds of each program to find that out.
_without_autograph = tf.autograph.experimental.do_not_convert


@keras.saving.register_keras_serializable(package="isthmus")
class EntropyBottleneck(keras.layers.Layer):
    """Quantises a tensor to unit steps and learns a density for each of its channels.

    Calling it gives `(quantised, likelihood)`, both shaped like the input. Training adds uniform noise
    in place of rounding, and puts the auxiliary loss in `losses`. docs/tensors.md has the arguments.
    """

    def __init__(
        self,
        *,
        init_scale: ArrayLike = 10.0,
        filters: Sequence[int] = (3, 3, 3),
        tail_mass: float = 1e-9,
        likelihood_bound: float = 1e-9,
        precision: int = 16,
        integer_offset: bool = True,
        escape: bool = True,
        channel_axis: int = -1,
        dtype: Any = "float32",
        **layer_arguments: Any,
    ) -> None:
        # The dtype does not follow a global mixed-precision policy: likelihoods underflow in 16 bits.
        super().__init__(dtype=dtype, autocast=False, **layer_arguments)
        scales = np.asarray(init_scale, np.float64)
        for is_met, requirement in (
            (keras.backend.backend() == "tensorflow", "Keras must be using its TensorFlow backend"),
            (self.compute_dtype in ("float32", "float64"), "dtype must be float32 or float64"),
            (scales.ndim <= 1, "init_scale must be one number, or one for each channel"),
            (np.all(np.isfinite(scales) & (scales > 0)), "init_scale must be positive and finite"),
            (all(width >= 1 for width in filters), "filters must be positive"),
            (0 < tail_mass < 1, "tail_mass must lie between 0 and 1"),
            (0 <= likelihood_bound < 1, "likelihood_bound must be at least 0 and below 1"),
            (precision in range(1, 17), "precision must be a whole number from 1 to 16"),
            (channel_axis in (-1, 1), "channel_axis must be -1 or 1"),
        ):
            if not is_met:
                raise OptionError(requirement)
        self.init_scale = scales.tolist()
        self.filters = tuple(int(width) for width in filters)
        self.tail_mass = float(tail_mass)
        self.likelihood_bound = float(likelihood_bound)
        self.precision = int(precision)
        self.integer_offset = bool(integer_offset)
        self.escape = bool(escape)
        self.channel_axis = int(channel_axis)
        self._first_dtype: str | None = None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "init_scale": np.asarray(self.init_scale).tolist(),
            "filters": list(self.filters),
            "tail_mass": self.tail_mass,
            "likelihood_bound": self.likelihood_bound,
            "precision": self.precision,
            "integer_offset": self.integer_offset,
            "escape": self.escape,
            "channel_axis": self.channel_axis,
        }

    def build(self, input_shape: Sequence[int | None]) -> None:
        shape = tf.TensorShape(input_shape)
        if shape.rank is None or shape.rank < 2 or not shape[self.channel_axis]:
            raise OptionError(
                f"the input needs a batch axis and a known channel count, but has shape {shape}"
            )
        self._rank, self._channels = shape.rank, shape[self.channel_axis]
        scales = np.reshape(self.init_scale, (-1, 1, 1))
        if len(scales) not in (1, self._channels):
            raise OptionError(f"init_scale has {len(scales)} values for {self._channels} channels")

        def weight(name: str, rows: int, columns: int, start: Any) -> Any:
            shape = (self._channels, rows, columns)
            if isinstance(start, np.ndarray):
                values = np.broadcast_to(start, shape)
                start = lambda shape, dtype: tf.constant(values, dtype)  # noqa: E731
            return self.add_weight(name=name, shape=shape, initializer=start)

        # Each layer scales by the same factor, and together they make a logistic of scale init_scale.
        layer_scales = scales ** (1 / (len(self.filters) + 1))
        matrices, biases, factors = [], [], []
        for layer, (inputs, outputs) in enumerate(pairwise((1, *self.filters, 1))):
            slope = 1 / (layer_scales * outputs)
            inverse_softplus = slope + np.log(-np.expm1(-slope))
            matrices.append(weight(f"matrix_{layer}", outputs, inputs, inverse_softplus))
            biases.append(weight(f"bias_{layer}", outputs, 1, keras.initializers.RandomUniform(-0.5, 0.5)))
            if layer < len(self.filters):
                factors.append(weight(f"factor_{layer}", outputs, 1, "zeros"))
        self._matrices, self._biases, self._factors = matrices, biases, factors
        self.quantiles = weight("quantiles", 1, 3, scales * [-1, 0, 1])
        self.built = True

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, Any]:
        return input_shape, input_shape

    @_without_autograph
    def call(self, inputs: tf.Tensor, training: bool | None = False) -> tuple[tf.Tensor, tf.Tensor]:
        if inputs.shape.rank != self._rank:
            raise OptionError(f"the bottleneck was built for {self._rank} axes, not shape {inputs.shape}")
        self._first_dtype = self._first_dtype or inputs.dtype.name
        if inputs.dtype.name != self._first_dtype:
            raise OptionError(f"the bottleneck was first given {self._first_dtype}, not {inputs.dtype.name}")
        values = self._checked(inputs)
        if training:
            values += tf.random.uniform(tf.shape(values), -0.5, 0.5, values.dtype)
            self.add_loss(self.auxiliary_loss())
        elif self.integer_offset:
            trailing_axes = self._rank - 2 if self.channel_axis == 1 else 0
            medians = tf.reshape(self.medians(), [-1] + [1] * trailing_axes)
            values = tf.round(values - medians) + medians
        else:
            values = tf.round(values)
        return values, self.likelihood(values)

    @_without_autograph
    def likelihood(self, values: tf.Tensor) -> tf.Tensor:
        """The mass within one half of each value as it stands: no noise and no rounding."""
        values = self._checked(values)
        swap = list(range(values.shape.rank))
        swap[0], swap[self.channel_axis] = swap[self.channel_axis], swap[0]
        channels_first = tf.transpose(values, swap)
        masses = self._density().likelihood(tf.reshape(channels_first, [self._channels, 1, -1]))
        if self.likelihood_bound > 0:
            masses = lower_bound(masses, self.likelihood_bound)
        return tf.ensure_shape(tf.transpose(tf.reshape(masses, tf.shape(channels_first)), swap), values.shape)

    @property
    def density_variables(self) -> list[Any]:
        """The weights that the rate trains: all but `quantiles`."""
        self._require_built()
        return [*self._matrices, *self._biases, *self._factors]

    def medians(self) -> tf.Tensor:
        """Each channel's middle quantile, rounded if `integer_offset` is off. No gradient passes."""
        self._require_built()
        medians = tf.stop_gradient(tf.convert_to_tensor(self.quantiles)[:, 0, 1])
        return medians if self.integer_offset else tf.round(medians)

    @_without_autograph
    def auxiliary_loss(self) -> tf.Tensor:
        """How far `quantiles` is from the density's two tails and median, in logits. Trains nothing else."""
        logits = self._density().map(tf.stop_gradient).logits(tf.convert_to_tensor(self.quantiles))
        return tf.reduce_sum(tf.abs(logits - self._quantile_logits()))

    def converge_quantiles(self) -> None:
        """Move `quantiles` to the zero of the auxiliary loss, which an optimiser only creeps towards."""
        if not all(np.isfinite(weight.numpy()).all() for weight in self.density_variables):
            raise ModelError("the bottleneck's weights hold NaN or infinity: training has diverged")
        self.quantiles.assign(tf.cast(self._density().solve(self._quantile_logits()), self.compute_dtype))

    def tables(self) -> list[ChannelTable]:
        """Converge the quantiles, then make each channel's table from the weights as they are now."""
        self.converge_quantiles()
        medians = self.medians().numpy().astype(np.float64)
        quantiles = self.quantiles.numpy()[:, 0]
        extents = np.stack([medians - quantiles[:, 0], quantiles[:, 2] - medians], axis=1)
        tabulate = escape_masses if self.escape else clipped_masses
        rows = tabulate(self._density(), medians, extents, self.precision)
        tables = []
        for median, (first, masses) in zip(medians.tolist(), rows, strict=True):
            quantized_cdf = quantize_masses(masses, self.precision)
            offset, shift = (first, median) if self.integer_offset else (first + int(median), 0.0)
            tables.append(ChannelTable(quantized_cdf, offset, shift, overhead_bits(masses, quantized_cdf)))
        return tables

    def coder(self, *, checksum: bool = True) -> TensorCoder:
        """A coder whose `decompress` gives exactly what this layer now gives in evaluation.

        It refuses to compress or save once the weights change. Without `checksum` a stream is six bytes
        shorter, and damage or the wrong tables can go unnoticed.
        """
        tables = self.tables()
        if any(abs(table.offset) >= 2**31 for table in tables):
            raise ModelError("a median lies beyond 32-bit integers: turn integer_offset on")
        fields = [
            (len(table.quantized_cdf) - 1, table.offset, self.precision, self.escape) for table in tables
        ]
        table_set = TableSet(
            cdfs=np.concatenate([table.quantized_cdf for table in tables]),
            fields=np.array(fields, np.int32),
            shifts=np.array([table.shift for table in tables], self.compute_dtype),
            channel_shape=(self._channels,),
            channels_first=self.channel_axis == 1,
            clips=not self.escape,
            has_checksum=checksum,
            weights_digest=self._weights_digest(),
        )
        return _WatchfulCoder(table_set, self)

    def load_coder(self, path: str | os.PathLike[str]) -> TensorCoder:
        """The coder saved at `path`, or ModelError if it was made from other weights than these.

        The layer takes on the file's medians, so that the two round alike on any machine.
        """
        tables = read_tables(path)
        if tables.weights_digest != self._weights_digest() or len(tables.shifts) != self._channels:
            raise ModelError("the table file is stale: it was made from other weights than this bottleneck's")
        coder = _WatchfulCoder(tables, self)
        if self.integer_offset:
            quantiles = self.quantiles.numpy()
            quantiles[:, 0, 1] = tables.shifts
            self.quantiles.assign(quantiles)
        return coder

    def _weights_digest(self) -> bytes:
        # The quantiles are left out, so that a checkpoint from just before the export still matches.
        rounding = np.array([self.integer_offset, self.channel_axis], np.int32)
        return digest_of([rounding, *(weight.numpy() for weight in self.density_variables)])

    def _check_current(self, tables: TableSet) -> None:
        medians_moved = self.integer_offset and not np.array_equal(self.medians(), tables.shifts)
        if medians_moved or tables.weights_digest != self._weights_digest():
            raise ModelError(
                "the tables are stale: the bottleneck's weights have changed, so call coder() again"
            )

    def _density(self) -> Density:
        self._require_built()
        return Density(self._matrices, self._biases, self._factors)

    def _quantile_logits(self) -> tf.Tensor:
        tail = math.log(2 / self.tail_mass - 1)
        return tf.constant([[[-tail, 0, tail]]] * self._channels, self.compute_dtype)

    def _checked(self, values: tf.Tensor) -> tf.Tensor:
        self._require_built()
        values = tf.cast(values, self.compute_dtype)
        if (values.shape.rank or 0) < 2 or values.shape[self.channel_axis] != self._channels:
            raise OptionError(
                f"the bottleneck has {self._channels} channels on axis {self.channel_axis}, "
                f"which does not fit shape {values.shape}"
            )
        return values

    def _require_built(self) -> None:
        if not self.built:
            raise ModelError("the bottleneck has no weights yet: call it, or build it, first")


class _WatchfulCoder(TensorCoder):
    """Refuses to make anything new from stale tables. What they wrote earlier it still reads."""

    def __init__(self, tables: TableSet, bottleneck: EntropyBottleneck) -> None:
        super().__init__(tables)
        self._bottleneck = bottleneck

    def _check_current(self) -> None:
        self._bottleneck._check_current(self._tables)
