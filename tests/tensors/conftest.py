import numpy as np
import pytest


@pytest.fixture
def shaken():
    """Makes three-channel bottlenecks whose densities are lopsided and off centre, as after training."""
    from isthmus.models import EntropyBottleneck

    def make(shape=(None, 3), **arguments):
        bottleneck = EntropyBottleneck(**{"init_scale": 2} | arguments)
        bottleneck.build(shape)
        random = np.random.default_rng(0)
        for weight in bottleneck._matrices:
            weight.assign(weight.numpy() + random.normal(0, 0.3, weight.shape))
        for weight in (*bottleneck._biases, *bottleneck._factors):
            weight.assign(random.normal(0, 0.7, weight.shape))
        return bottleneck

    return make
