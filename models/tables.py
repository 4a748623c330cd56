"""From a learned density to the integer tables that the range coder reads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from isthmus.errors import ModelError
from isthmus.models.density import Density, mass_between
from isthmus.models.ops.distributions import categorical_kl

# A symbol takes a whole count from the others however rare it is. Below about an eighth of a count,
# that costs more than sending it through the escape.
_RAREST_SYMBOL_IN_COUNTS = 1 / 8
_CHANNELS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class ChannelTable:
    """One channel's table. Symbol s is the value `offset + s + shift`; the escape, if any, is last."""

    quantized_cdf: NDArray[np.int32]
    """One entry more than there are symbols, rising strictly from 0 to 2^precision."""
    offset: int
    shift: float
    """The median if the bottleneck rounds about it, else 0."""
    overhead_bits: float
    """What rounding the probabilities to counts costs a symbol."""


def escape_masses(
    density: Density, medians: NDArray[np.float64], extents: NDArray[np.float64], precision: int
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """For each channel: its first bin counted from the median, and its bins' masses with the tails' last.

    `extents` is [channels, 2]: how far the quantiles lie below and above the median.
    """
    # Half of the counts at most go to the floor of one a symbol.
    reaches = np.clip(np.ceil(extents), 0, (1 << precision) // 4).astype(int)
    rarest = _RAREST_SYMBOL_IN_COUNTS / (1 << precision)
    for channel, (reach, logits, masses) in enumerate(_bins(density, medians, reaches.max(axis=1))):
        below, above = reaches[channel]
        common = np.flatnonzero(masses >= rarest)
        first = max(reach - below, common.min(initial=reach))
        last = min(reach + above, common.max(initial=reach))
        tails = _sigmoid(logits[first]) + _sigmoid(-logits[last + 1])
        yield int(first - reach), np.append(masses[first : last + 1], tails)


def clipped_masses(
    density: Density, medians: NDArray[np.float64], extents: NDArray[np.float64], precision: int
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """As `escape_masses`, but all channels share one range, and the end bins take the tails."""
    reach = max(1, math.ceil(extents.max()))
    if 2 * reach + 1 > 1 << precision:
        raise ModelError(
            f"the quantiles span {2 * reach + 1} symbols, too many for precision {precision}: "
            "raise tail_mass, scale the values down or use the escape"
        )
    for _, logits, masses in _bins(density, medians, np.full(len(medians), reach)):
        masses[0] += _sigmoid(logits[0])
        masses[-1] += _sigmoid(-logits[-1])
        yield -reach, masses


def overhead_bits(masses: NDArray[np.float64], quantized_cdf: NDArray[np.int32]) -> float:
    """The bits a symbol that are lost by coding a source of `masses` with `quantized_cdf`."""
    with np.errstate(divide="ignore"):
        logits = tf.constant(np.log(masses)), tf.constant(np.log(np.diff(quantized_cdf)))
    return float(categorical_kl(*logits)) / math.log(2)


def _bins(
    density: Density, medians: NDArray[np.float64], reaches: NDArray[np.int64]
) -> Iterator[tuple[int, NDArray[np.float64], NDArray[np.float64]]]:
    """For each channel: a reach no less than asked, and the edge logits and masses of the bins within it."""
    for start in range(0, len(medians), _CHANNELS_AT_ONCE):
        block = slice(start, start + _CHANNELS_AT_ONCE)
        reach = int(reaches[block].max())
        edges = medians[block, None, None] + np.arange(-reach, reach + 2) - 0.5
        logits = density.map(itemgetter(block)).logits(tf.constant(edges))[:, 0]
        masses = mass_between(logits[:, :-1], logits[:, 1:])
        for channel_logits, channel_masses in zip(logits.numpy(), masses.numpy(), strict=True):
            yield reach, channel_logits, channel_masses


def _sigmoid(logit: float) -> float:
    return math.exp(-np.logaddexp(0, -logit))
