"""Compress a table of embeddings, with the bottleneck in a custom training loop.

Writes embeddings.npz and its tables, embeddings.safetensors. Reading them back needs no TensorFlow.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import isthmus
from isthmus.models import EntropyBottleneck

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", nargs="?", help="a .npy file of shape [rows, dimensions]; default: random rows")
parser.add_argument("--spacing", type=float, default=0.25, help="of the grid, in standard deviations")
parser.add_argument("--steps", type=int, default=300)
arguments = parser.parse_args()

if arguments.table:
    table = np.load(arguments.table).astype(np.float32)
else:  # As in real embeddings, some dimensions vary far more than others.
    table = (np.random.default_rng(0).laplace(size=(10_000, 32)) * np.geomspace(1, 0.05, 32)).astype(
        np.float32
    )

# The bottleneck rounds to whole numbers, so the scale of its input sets the accuracy.
centre = table.mean(axis=0)
spacing = arguments.spacing * (table - centre).std()
values = (table - centre) / spacing

bottleneck = EntropyBottleneck(init_scale=np.maximum(values.std(axis=0) / 2, 0.1))
bottleneck.build(values.shape)
optimizer = keras.optimizers.Adam(0.02)


@tf.function
def train(rows):
    with tf.GradientTape() as tape:
        _, likelihood = bottleneck(rows, training=True)
        loss = -tf.reduce_mean(tf.math.log(likelihood)) + bottleneck.auxiliary_loss()
    variables = bottleneck.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))


for rows in np.random.default_rng(1).integers(len(values), size=(arguments.steps, 256)):
    train(values[rows])

coder = bottleneck.coder()
coder.save("embeddings.safetensors")
stream = np.frombuffer(coder.compress(values), np.uint8)
np.savez("embeddings.npz", stream=stream, shape=table.shape, centre=centre, spacing=spacing)

# The reader's side: NumPy and isthmus alone.
with np.load("embeddings.npz") as stored:
    reader = isthmus.TensorCoder.load("embeddings.safetensors")
    restored = reader.decompress(stored["stream"].tobytes(), stored["shape"])
    restored = restored * stored["spacing"] + stored["centre"]

size = sum(Path(name).stat().st_size for name in ("embeddings.npz", "embeddings.safetensors"))
print(f"{table.nbytes:,} bytes as float32, {size:,} compressed: {8 * size / table.size:.2f} bits a value")
print(f"largest error {np.abs(restored - table).max():.4f}, on a grid of {spacing:.4f}")
