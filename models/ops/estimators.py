"""Estimators of policy gradients, curvature and batch-norm statistics. Channels are last.

In the curvature estimators, `output_gradients` is the gradient of loss_scale · (the batch's mean
loss) at a layer's output. Times batch size / loss_scale, that is g: each example's own gradient.
"""

from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops.precision import as_floats, widen


def reinforce_loss(
    log_policy: tf.Tensor, baseline: tf.Tensor, correct: tf.Tensor, task_loss: tf.Tensor | float = 0.0
) -> tf.Tensor:
    """A scalar whose gradient is REINFORCE's, plus those of the baseline's squared error and the task.

    `log_policy` is [batch, steps]: ln π of the actions taken, with 0 after an episode ends. The reward
    is 1 where the boolean [batch] `correct` is true, and 0 elsewhere. `baseline` is [batch], and
    `task_loss` is [batch] or a scalar.
    """
    log_policy, baseline, task_loss = as_floats(log_policy, baseline, task_loss)
    reward = tf.cast(correct, baseline.dtype)
    # A [batch, 1] baseline would broadcast, and pair each episode with every other's reward.
    tf.debugging.assert_shapes(
        [(log_policy, ("batch", "steps")), (baseline, ("batch",)), (reward, ("batch",))]
    )
    advantage = reward - baseline
    policy_loss = -tf.reduce_sum(log_policy, axis=1) * tf.stop_gradient(advantage)
    return tf.reduce_mean(policy_loss + tf.square(advantage)) + tf.reduce_mean(task_loss)


class KroneckerFactors(NamedTuple):
    """A = mean xxᵀ and G = mean ggᵀ: two matrices, or the two vectors that are their diagonals."""

    inputs: tf.Tensor
    gradients: tf.Tensor


def kfac_factors(
    inputs: tf.Tensor,
    output_gradients: tf.Tensor,
    *,
    bias: bool = True,
    loss_scale: tf.Tensor | float = 1.0,
    diagonal: bool = False,
) -> KroneckerFactors:
    """A layer's K-FAC factors, as means over examples and positions, in at least float32.

    Both arguments are [batch, ..., channels]. A convolution's `inputs` are its patches, as
    `tf.image.extract_patches` gives them. With `bias`, a 1 is appended to each input.
    """
    inputs = widen(inputs)
    if bias:
        inputs = tf.concat([inputs, tf.ones_like(inputs[..., :1])], axis=-1)
    gradients = _example_gradients(output_gradients, loss_scale)
    return KroneckerFactors(_second_moment(inputs, diagonal), _second_moment(gradients, diagonal))


def kfac_step(
    factors: KroneckerFactors,
    kernel_gradient: tf.Tensor,
    bias_gradient: tf.Tensor | None = None,
    *,
    damping: tf.Tensor | float,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """(A ⊗ G + damping·I)⁻¹ times the gradient, as steps shaped like the kernel and the bias.

    The kernel is [..., inputs, outputs]. The factors are constants: no gradient reaches them.
    """
    kernel_gradient = tf.convert_to_tensor(kernel_gradient)
    gradient = tf.reshape(widen(kernel_gradient), [-1, tf.shape(kernel_gradient)[-1]])
    if bias_gradient is not None:
        gradient = tf.concat([gradient, widen(bias_gradient)[None]], axis=0)
    gradient, damping, inputs, gradients = as_floats(gradient, damping, *factors)
    tf.debugging.assert_positive(damping, message="the damping must be positive")
    tf.debugging.assert_equal(
        tf.shape(gradient),
        tf.stack([tf.shape(inputs)[0], tf.shape(gradients)[0]]),
        message="the factors do not fit this gradient: check that both or neither have a bias",
    )
    step = _kronecker_solve(tf.stop_gradient(inputs), tf.stop_gradient(gradients), gradient, damping)
    step = tf.cast(step, kernel_gradient.dtype)
    if bias_gradient is None:
        return tf.reshape(step, tf.shape(kernel_gradient)), None
    return tf.reshape(step[:-1], tf.shape(kernel_gradient)), step[-1]


def _kronecker_solve(left: tf.Tensor, right: tf.Tensor, gradient: tf.Tensor, damping: tf.Tensor) -> tf.Tensor:
    if left.shape.rank != right.shape.rank:
        raise OptionError("the K-FAC factors must both be matrices, or both be diagonals")
    if left.shape.rank == 1:
        return gradient / (left[:, None] * right + damping)
    # In the factors' eigenbases the system is diagonal, so the damping is exact.
    left_values, left_basis = tf.linalg.eigh(left)
    right_values, right_basis = tf.linalg.eigh(right)
    # Rounding can leave a singular factor's eigenvalues below zero, where they would cancel the damping.
    curvature = tf.nn.relu(left_values)[:, None] * tf.nn.relu(right_values) + damping
    rotated = tf.transpose(left_basis) @ gradient @ right_basis
    return left_basis @ (rotated / curvature) @ tf.transpose(right_basis)


def batch_norm_fisher(
    normalized: tf.Tensor,
    output_gradients: tf.Tensor,
    *,
    scale: bool = True,
    center: bool = True,
    loss_scale: tf.Tensor | float = 1.0,
) -> tf.Tensor:
    """The Fisher block of a batch norm's scales and then its offsets, in at least float32.

    Both arguments are [batch, channels] or [batch, height, width, channels]. `normalized` is the
    input after normalisation and before the scale. `scale` and `center` say which halves exist.
    """
    if not (scale or center):
        raise OptionError("a batch norm with neither scale nor offset has no Fisher block")
    gradients = _example_gradients(output_gradients, loss_scale)
    if gradients.shape.rank not in (2, 4):
        raise OptionError(f"batch norm takes rank 2 or 4, not shape {gradients.shape}")
    halves = ([gradients * widen(normalized)] if scale else []) + ([gradients] if center else [])
    spatial_axes = list(range(1, gradients.shape.rank - 1))
    return _second_moment(tf.reduce_sum(tf.concat(halves, axis=-1), spatial_axes), diagonal=False)


def _example_gradients(output_gradients: tf.Tensor, loss_scale: tf.Tensor | float) -> tf.Tensor:
    gradients = widen(output_gradients)
    return gradients * (tf.cast(tf.shape(gradients)[0], gradients.dtype) / loss_scale)


def _second_moment(vectors: tf.Tensor, diagonal: bool) -> tf.Tensor:
    rows = tf.reshape(vectors, [-1, tf.shape(vectors)[-1]])
    if diagonal:
        return tf.reduce_mean(tf.square(rows), axis=0)
    return tf.matmul(rows, rows, transpose_a=True) / tf.cast(tf.shape(rows)[0], rows.dtype)


def refresh_batch_norm(
    batches: Iterable[tf.Tensor], moving_mean: tf.Variable, moving_variance: tf.Variable
) -> None:
    """Set a batch norm's statistics to the mean and variance (divisor n) of all its inputs.

    `batches` is a `tf.data.Dataset` or other iterable of [..., channels] inputs, of any sizes. It is
    read once. If it holds no values, that is an error and the variables keep theirs.
    """
    channels = moving_mean.shape[0]
    count = tf.zeros([], tf.float64)
    mean = tf.zeros([channels], tf.float64)
    squared_deviations = tf.zeros([channels], tf.float64)
    for batch in batches:
        values = tf.cast(batch, tf.float64)
        tf.debugging.assert_equal(tf.shape(values)[-1], channels, message="wrong number of channels")
        rows = tf.reshape(values, [-1, channels])
        batch_count = tf.cast(tf.shape(rows)[0], tf.float64)
        batch_mean = tf.math.divide_no_nan(tf.reduce_sum(rows, axis=0), batch_count)
        share = tf.math.divide_no_nan(batch_count, count + batch_count)
        within = tf.reduce_sum(tf.square(rows - batch_mean), axis=0)
        between = tf.square(batch_mean - mean) * count * share
        squared_deviations += within + between
        mean += (batch_mean - mean) * share
        count += batch_count
    with tf.control_dependencies([tf.debugging.assert_positive(count, message="the batches are empty")]):
        moving_mean.assign(tf.cast(mean, moving_mean.dtype))
        moving_variance.assign(tf.cast(squared_deviations / count, moving_variance.dtype))
