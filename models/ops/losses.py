"""Classification losses, in nats, one value for each example.

The sharded losses run inside `strategy.run`. Every replica holds one run of the classes, in replica
order and of any length, and gets the loss of the whole batch. A replica's gradient is exactly that
of the unsharded loss through its own classes, so the loss is not to be divided by the number of
replicas.
"""

import math

import tensorflow as tf

from isthmus.errors import OptionError
from isthmus.models.ops.numerics import weighted_logsumexp
from isthmus.models.ops.precision import as_floats, widen


def sampled_softmax_loss(
    inputs: tf.Tensor,
    class_weights: tf.Tensor,
    class_biases: tf.Tensor,
    *,
    true_ids: tf.Tensor,
    sampled_ids: tf.Tensor,
    true_expected_counts: tf.Tensor | None = None,
    sampled_expected_counts: tf.Tensor | None = None,
    subtract_log_q: bool = True,
) -> tf.Tensor:
    """Softmax cross-entropy over each example's true classes and a shared sample of the others.

    `inputs` is [batch, depth] and `class_weights` [classes, depth]. `true_ids` is [batch, T], each
    with target 1/T, and `sampled_ids` is [samples]. The expected counts are shaped like their ids. A
    sampled id that is one of an example's true ids is left out for that example.

    With `subtract_log_q=False` the logits are not corrected, and the counts are not needed.
    """
    if subtract_log_q and (true_expected_counts is None or sampled_expected_counts is None):
        raise OptionError("both expected counts are needed, unless subtract_log_q is False")
    (inputs,) = as_floats(inputs)
    true_ids, sampled_ids = tf.cast(true_ids, tf.int64), tf.cast(sampled_ids, tf.int64)

    def offsets(ids: tf.Tensor, expected_counts: tf.Tensor | None) -> tf.Tensor:
        if not subtract_log_q:
            return tf.gather(class_biases, ids)
        correction = tf.cast(tf.math.log(expected_counts), inputs.dtype)
        return tf.gather(class_biases, ids) - tf.stop_gradient(correction)

    # Gathering from the variables themselves keeps their gradients sparse.
    true_logits = tf.einsum("bd,btd->bt", inputs, tf.gather(class_weights, true_ids))
    true_logits += offsets(true_ids, true_expected_counts)
    sampled_logits = tf.matmul(inputs, tf.gather(class_weights, sampled_ids), transpose_b=True)
    sampled_logits += offsets(sampled_ids, sampled_expected_counts)

    accidental_hits = tf.reduce_any(true_ids[:, :, None] == sampled_ids, axis=1)
    sampled_logits = tf.where(accidental_hits, tf.constant(-math.inf, inputs.dtype), sampled_logits)
    log_probabilities = tf.nn.log_softmax(tf.concat([true_logits, sampled_logits], axis=1))
    return -tf.reduce_mean(log_probabilities[:, : tf.shape(true_ids)[1]], axis=1)


def sharded_softmax_loss(shard_logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Softmax cross-entropy from this replica's [batch, shard] logits and global [batch] labels."""
    shard_logits = widen(shard_logits)
    return _sharded_cross_entropy(shard_logits, _shard_targets(labels, tf.shape(shard_logits)[1]))


def _replica_context() -> tf.distribute.ReplicaContext:
    context = tf.distribute.get_replica_context()
    if context is None:
        raise OptionError("a sharded loss must be called inside strategy.run")
    return context


def _from_every_replica(value: tf.Tensor) -> tf.Tensor:
    """The replicas' values along a new first axis, with no gradient."""
    return _replica_context().all_gather(tf.stop_gradient(value)[None], axis=0)


def _sum_over_replicas(value: tf.Tensor) -> tf.Tensor:
    # all_reduce's own gradient would count the loss once for each replica.
    finite = tf.where(tf.math.is_finite(value), value, tf.zeros_like(value))
    return tf.reduce_sum(_from_every_replica(value), axis=0) + (finite - tf.stop_gradient(finite))


def _shard_targets(labels: tf.Tensor, shard_size: tf.Tensor) -> tf.Tensor:
    """Boolean [batch, shard]: true where a class of this replica is the example's label."""
    sizes = _from_every_replica(shard_size)
    first = tf.reduce_sum(sizes[: _replica_context().replica_id_in_sync_group])
    return _targets(labels, first + tf.range(shard_size), tf.reduce_sum(sizes))


def _targets(labels: tf.Tensor, classes: tf.Tensor, class_count: tf.Tensor) -> tf.Tensor:
    labels = tf.cast(labels, tf.int64)
    tf.debugging.assert_rank(labels, 1, message="labels must be one class id for each example")
    in_range = tf.reduce_all((labels >= 0) & (labels < tf.cast(class_count, tf.int64)))
    tf.debugging.assert_equal(in_range, True, message="a label is outside the classes")
    return labels[:, None] == tf.cast(classes, tf.int64)


def _select(values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    # A product with a one-hot row would be NaN beside any infinite value.
    return tf.reduce_sum(tf.where(targets, values, tf.zeros_like(values)), axis=1)


def _sharded_cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    largest = tf.reduce_max(_from_every_replica(tf.reduce_max(logits, axis=1)), axis=0)
    shifted = logits - largest[:, None]
    exp_sum = _sum_over_replicas(tf.reduce_sum(tf.exp(shifted), axis=1))
    return tf.math.log(exp_sum) - _sum_over_replicas(_select(shifted, targets))


def arcface_loss(
    features: tf.Tensor,
    class_weights: tf.Tensor,
    labels: tf.Tensor,
    *,
    margin: float = 0.5,
    scale: float = 64.0,
) -> tf.Tensor:
    """Cross-entropy of scale·cos θ, with `margin` radians added to the angle of the label's class.

    θ is the angle between rows of `features`, [batch, depth], and `class_weights`, [classes, depth].
    A zero vector is at right angles to everything, and gets no gradient.
    """
    class_count = tf.shape(class_weights)[0]
    targets = _targets(labels, tf.range(class_count), class_count)
    logits = scale * _margin_cosines(features, class_weights, targets, margin)
    return -_select(tf.nn.log_softmax(logits), targets)


def sharded_arcface_loss(
    features: tf.Tensor,
    shard_weights: tf.Tensor,
    labels: tf.Tensor,
    *,
    margin: float = 0.5,
    scale: float = 64.0,
    split_batch: bool = False,
) -> tf.Tensor:
    """`arcface_loss` from this replica's rows of the class weights.

    The replicas' gradients for `features` sum to the unsharded gradient. With `split_batch`, `features`
    and `labels` are only this replica's examples. The loss is still that of the whole batch, in replica
    order, and each replica gets the unsharded gradient for its own examples.
    """
    if split_batch:
        # The gather's gradient sums what each replica's classes contribute, and hands each its own rows.
        features = _replica_context().all_gather(widen(features), axis=0)
        labels = _replica_context().all_gather(tf.cast(labels, tf.int64), axis=0)
    targets = _shard_targets(labels, tf.shape(shard_weights)[0])
    return _sharded_cross_entropy(scale * _margin_cosines(features, shard_weights, targets, margin), targets)


def _margin_cosines(
    features: tf.Tensor, class_weights: tf.Tensor, targets: tf.Tensor, margin: float
) -> tf.Tensor:
    if not 0 <= margin < math.pi:
        raise OptionError(f"the margin must be at least 0 and below π radians, not {margin}")
    cosines = tf.matmul(_unit_rows(features), _unit_rows(class_weights), transpose_b=True)
    cosine = _select(cosines, targets)
    # cos(θ + margin) by the sum formula. Like acos, the root has infinite slope at θ = 0 and π.
    sine_squared = (1 - cosine) * (1 + cosine)
    inside = sine_squared > 0
    sine = tf.sqrt(tf.where(inside, sine_squared, tf.ones_like(cosine))) * tf.cast(inside, cosine.dtype)
    turned = cosine * math.cos(margin) - sine * math.sin(margin)
    # Past θ + margin = π that would rise again. cos θ, lowered to meet it there, keeps falling.
    turned = tf.where(cosine > -math.cos(margin), turned, cosine + (math.cos(margin) - 1))
    return tf.where(targets, turned[:, None], cosines)


def _unit_rows(rows: tf.Tensor) -> tf.Tensor:
    rows = widen(rows)
    # With its largest entry at 1, a row's squared norm can neither overflow nor vanish.
    largest = tf.stop_gradient(tf.reduce_max(tf.abs(rows), axis=1, keepdims=True))
    return tf.math.l2_normalize(tf.math.divide_no_nan(rows, largest), axis=1)


def pointer_sentinel_log_probability(
    vocabulary_logits: tf.Tensor,
    pointer_logits: tf.Tensor,
    window_ids: tf.Tensor,
    targets: tf.Tensor,
) -> tf.Tensor:
    """ln(g·p_vocabulary + P): the mixture's probability of each target. See `pointer_sentinel_loss`."""
    return _pointer_log_mass(pointer_logits, window_ids, targets, _log_lookup(vocabulary_logits, targets))


def pointer_sentinel_loss(
    vocabulary_logits: tf.Tensor,
    pointer_logits: tf.Tensor,
    window_ids: tf.Tensor,
    targets: tf.Tensor,
) -> tf.Tensor:
    """-ln(g·p_vocabulary + P) - ln(g + P), for [batch] targets and [batch, window] ids.

    `pointer_logits` is [batch, window + 1], with the sentinel last and -inf for padding. Of their
    softmax, g is the sentinel's share and P the share of the positions that hold the target. A target
    outside the vocabulary has p_vocabulary = 0; if it is not in the window either, its loss is inf.
    """
    mixture = pointer_sentinel_log_probability(vocabulary_logits, pointer_logits, window_ids, targets)
    return -mixture - _pointer_log_mass(pointer_logits, window_ids, targets, tf.zeros_like(mixture))


def _log_lookup(logits: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """ln softmax(logits) at each id, and -inf for an id outside the logits."""
    log_probabilities = tf.nn.log_softmax(widen(logits))
    ids = tf.cast(ids, tf.int64)
    known = (ids >= 0) & (ids < tf.shape(logits, tf.int64)[1])
    found = tf.gather(log_probabilities, tf.where(known, ids, tf.zeros_like(ids)), batch_dims=1)
    return tf.where(known, found, tf.constant(-math.inf, found.dtype))


def _pointer_log_mass(
    pointer_logits: tf.Tensor, window_ids: tf.Tensor, targets: tf.Tensor, log_gate_factor: tf.Tensor
) -> tf.Tensor:
    """ln(g·factor + P), summed in the log domain so that no constant is needed to keep it finite."""
    log_shares = tf.nn.log_softmax(widen(pointer_logits))
    matches = tf.cast(window_ids, tf.int64) == tf.cast(targets, tf.int64)[:, None]
    copied = tf.where(matches, log_shares[:, :-1], tf.constant(-math.inf, log_shares.dtype))
    gated = log_shares[:, -1:] + log_gate_factor[:, None]
    return weighted_logsumexp(tf.concat([copied, gated], axis=1), 1.0, axis=1)[0]
