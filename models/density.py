"""The learned density of the entropy bottleneck (Ballé et al. 2018, appendix 6.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

from isthmus.models.ops.precision import full_matmul


@dataclass(frozen=True)
class Density:
    """One scalar density a channel, whose cumulative is the sigmoid of a small increasing network.

    It holds the raw weights and constrains them on every call, since a value cached at build would never
    follow training. Values are laid out [channels, 1, n], and their dtype is the one computed in.
    """

    matrices: Sequence[tf.Tensor]
    biases: Sequence[tf.Tensor]
    factors: Sequence[tf.Tensor]

    def map(self, function: Callable[[tf.Tensor], tf.Tensor]) -> "Density":
        """The density whose every weight has been through `function`."""
        groups = (self.matrices, self.biases, self.factors)
        return Density(*([function(tf.convert_to_tensor(weight)) for weight in group] for group in groups))

    def logits(self, values: tf.Tensor) -> tf.Tensor:
        """The logit of the cumulative at `values`."""
        weights = self.map(lambda weight: tf.cast(weight, values.dtype))
        for layer, (matrix, bias) in enumerate(zip(weights.matrices, weights.biases, strict=True)):
            values = full_matmul(tf.nn.softplus(matrix), values) + bias
            if layer < len(weights.factors):
                values += tf.tanh(weights.factors[layer]) * tf.tanh(values)
        return values

    def likelihood(self, values: tf.Tensor) -> tf.Tensor:
        """The mass within one half of `values`."""
        return mass_between(self.logits(values - 0.5), self.logits(values + 0.5))

    def solve(self, targets: tf.Tensor) -> tf.Tensor:
        """The values, in float64, whose logits are `targets`."""
        # Bisecting asinh(value) gives the same relative accuracy at every scale out to 1e17.
        targets = tf.cast(targets, tf.float64)
        weights = self.map(lambda weight: tf.cast(weight, tf.float64))
        point, step = tf.zeros_like(targets), 20.0
        while step > 1e-10:
            point += step * tf.sign(targets - weights.logits(tf.sinh(point)))
            step /= 2
        return tf.sinh(point)


def mass_between(lower: tf.Tensor, upper: tf.Tensor) -> tf.Tensor:
    """The mass between two logits of the cumulative."""
    # Sigmoids near 1 cancel, so the right tail is reflected onto the left. tf.sign would not do: its
    # zero would empty a bin that is centred on the median.
    one = tf.ones_like(lower)
    side = tf.where(lower + upper > 0, -one, one)
    return tf.abs(tf.sigmoid(side * upper) - tf.sigmoid(side * lower))


def lower_bound(values: tf.Tensor, bound: float) -> tf.Tensor:
    """max(values, bound), except that a gradient which would raise a value passes below the bound too."""

    @tf.custom_gradient
    def bounded(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.where((values >= bound) | (upstream < 0), upstream, tf.zeros_like(upstream))

        return tf.maximum(values, bound), gradient

    return bounded(values)
