"""The sharded losses on two real replicas.

Logical devices can only be made before TensorFlow starts, so the replicas run in a child process:
this file, as a script. It saves what each replica found, and the tests judge that.
"""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus.models.ops import losses

LABELS = np.array([0, 2, 3, 6, 4])
# How each run is made, and how many of the seven classes, or five examples, its first replica holds.
RUNS = [("eager", 3), ("graph", 3), ("graph", 0)]


def problem():
    rng = np.random.default_rng(0)
    logits, features, weights = (np.float32(rng.normal(size=shape)) for shape in [(5, 7), (5, 4), (7, 4)])
    logits[0, 5] = logits[1, 1] = logits[2, :3] = -np.inf
    logits[3] += 1000
    logits[4, 0] = 200
    return logits, features, weights


def differentiate(loss, *arrays):
    """The loss, then the gradient of its mean for each array."""
    tensors = [tf.convert_to_tensor(array) for array in arrays]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        value = loss(*tensors, LABELS)
        mean = tf.reduce_mean(value)
    return value, *tape.gradient(mean, tensors)


def run_replicas(path):
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    logits, features, weights = problem()

    def step(bounds):
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        classes = tf.range(bounds[replica], bounds[replica + 1])
        softmax = differentiate(losses.sharded_softmax_loss, tf.gather(logits, classes, axis=1))
        arcface = differentiate(losses.sharded_arcface_loss, features, tf.gather(weights, classes))
        examples = tf.range(bounds[replica], tf.minimum(bounds[replica + 1], len(LABELS)))
        split = differentiate(
            lambda own_features, shard, labels: losses.sharded_arcface_loss(
                own_features, shard, tf.gather(labels, examples), split_batch=True
            ),
            tf.gather(features, examples),
            tf.gather(weights, classes),
        )
        names = (
            "softmax",
            "logits",
            "arcface",
            "features",
            "weights",
            "split",
            "own features",
            "split weights",
        )
        return dict(zip(names, softmax + arcface + split, strict=True))

    def run(bounds):
        return strategy.run(step, [bounds])

    runners = {"eager": run, "graph": tf.function(run)}
    found = {}
    for mode, split in RUNS:
        for name, values in runners[mode](tf.constant([0, split, 7])).items():
            for replica, value in enumerate(strategy.experimental_local_results(values)):
                found[f"{mode} {split} {name} {replica}"] = value
    np.savez(path, **found)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("replicas") / "found.npz"
    subprocess.run([sys.executable, __file__, path], check=True, timeout=300)
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.fixture(params=[f"{mode} {split}" for mode, split in RUNS])
def replicas(request, saved):
    """Look up a result by name, as the pair that the two replicas found."""
    return lambda name: [saved[f"{request.param} {name} {replica}"] for replica in range(2)]


def cross_entropy(logits, labels):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


@pytest.mark.slow
def test_uneven_shards_with_infinite_logits_give_the_unsharded_cross_entropy(replicas):
    loss, slopes = differentiate(cross_entropy, problem()[0])
    assert np.isfinite(loss).all()
    assert_allclose(replicas("softmax"), [loss, loss], rtol=1e-5)
    assert_allclose(np.concatenate(replicas("logits"), axis=1), slopes, atol=1e-6, equal_nan=False)


@pytest.mark.slow
def test_sharded_arcface_gives_the_unsharded_loss_and_gradients(replicas):
    loss, feature_slopes, weight_slopes = differentiate(losses.arcface_loss, *problem()[1:])
    assert np.isfinite(loss).all()
    assert_allclose(replicas("arcface"), [loss, loss], rtol=1e-5)
    assert_allclose(sum(replicas("features")), feature_slopes, atol=1e-4, equal_nan=False)
    assert_allclose(np.concatenate(replicas("weights")), weight_slopes, atol=1e-4, equal_nan=False)


@pytest.mark.slow
def test_an_unevenly_split_batch_gives_the_unsharded_loss_and_each_replica_its_own_gradients(replicas):
    loss, feature_slopes, weight_slopes = differentiate(losses.arcface_loss, *problem()[1:])
    assert_allclose(replicas("split"), [loss, loss], rtol=1e-5)
    assert_allclose(np.concatenate(replicas("own features")), feature_slopes, atol=1e-4, equal_nan=False)
    assert_allclose(np.concatenate(replicas("split weights")), weight_slopes, atol=1e-4, equal_nan=False)


def test_without_a_strategy_the_one_shard_holds_every_class(traced):
    logits = problem()[0]
    logits[0, 0] = -np.inf
    loss = traced(losses.sharded_softmax_loss, logits, LABELS)
    assert loss[0] == np.inf
    assert_allclose(loss, cross_entropy(logits, LABELS), rtol=1e-5)


if __name__ == "__main__":
    run_replicas(sys.argv[1])
