"""Every random op treats its seed the same way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

pytest.importorskip("tensorflow")

import tensorflow as tf

from isthmus.models.ops import distributions, initializers, numerics, sampling


def attention_dropout(seed):
    scores, values = tf.zeros([1, 8, 8]), tf.eye(8)[None]
    return numerics.masked_self_attention(scores, values, [True] * 8, dropout=0.5, seed=seed)


RANDOM_OPS = {
    "laplace": lambda seed: distributions.laplace_sample([8], seed=seed),
    "gumbel_softmax": lambda seed: sampling.gumbel_softmax(tf.zeros([8]), 1.0, seed=seed),
    "gumbel_max": lambda seed: sampling.gumbel_max(tf.zeros([8, 50]), seed=seed),
    "candidates": lambda seed: sampling.uniform_candidates([3], 8, 100, seed=seed).ids,
    "signed_uniform": lambda seed: sampling.signed_uniform([8], 1, 2, seed=seed),
    "clipped_latents": lambda seed: sampling.decode_clipped_latents(
        tf.add, tf.zeros([2, 4]), draws=3, latent_size=4, seed=seed
    ),
    "orthogonal": lambda seed: initializers.orthogonal([4, 4], seed=seed),
    "delta_orthogonal": lambda seed: initializers.delta_orthogonal([3, 4, 4], seed=seed),
    "attention_dropout": attention_dropout,
}


@pytest.mark.parametrize("name", RANDOM_OPS)
def test_a_seed_fixes_the_result_in_and_out_of_a_graph(name, traced):
    op = RANDOM_OPS[name]
    assert_allclose(traced(op, 7), op(7), atol=1e-6)
    assert_allclose(op((7, 0)), op(7))
    for other in (8, (7, 1), 7 + 2**32):
        assert not np.allclose(op(other), op(7))


@pytest.mark.parametrize("name", RANDOM_OPS)
def test_a_generator_advances_in_a_graph_even_from_key_zero(name):
    generator = tf.random.Generator.from_key_counter(0, [0, 0], "philox")
    draw = tf.function(lambda: RANDOM_OPS[name](generator))
    assert not np.allclose(draw(), draw())
