"""Run by test_trainer.py in a process of its own, since logical devices must be set up before any op."""

import numpy as np
import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

from isthmus.models import export  # noqa: E402
from isthmus.models.training.trainer import Trainer, choose_strategy  # noqa: E402

strategy = choose_strategy()
assert strategy.num_replicas_in_sync == 2
trainer = Trainer(export.untrained("psnr", 0), strategy)
flat, noise = (
    np.full((2, 64, 64, 3), 90, np.uint8),
    np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8),
)
steps = np.full((2, 2), 1300, np.int32)
low, mixed, high = (
    trainer.step(np.stack(pair), steps, 0, 0)[0] for pair in ((flat, flat), (flat, noise), (noise, noise))
)
assert high > 10 * low
np.testing.assert_allclose(mixed, (low + high) / 2, rtol=1e-4)
assert np.mean([trainer.step(np.stack((flat, noise)), steps, 3e-3, 0)[0] for _ in range(12)][-3:]) < mixed
