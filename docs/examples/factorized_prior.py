"""The factorized-prior autoencoder of Ballé et al. (2018): train it, then compress the first picture.

It shows the bottleneck under Keras `fit`. Good pictures take about a million steps on a GPU.
"""

import argparse

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from isthmus.models import EntropyBottleneck


class GDN(keras.layers.Layer):
    """Generalised divisive normalisation, or its inverse."""

    def __init__(self, inverse=False):
        super().__init__()
        self.inverse = inverse

    def build(self, shape):
        self.beta = self.add_weight(shape=shape[-1:], initializer="ones")
        self.gamma = self.add_weight(shape=(shape[-1],) * 2, initializer=keras.initializers.Identity(0.1))

    def call(self, x):
        norm = tf.sqrt(tf.tensordot(x * x, tf.abs(self.gamma), 1) + tf.abs(self.beta) + 1e-6)
        return x * norm if self.inverse else x / norm


class FactorizedPrior(keras.Model):
    def __init__(self, width):
        super().__init__()
        down = [keras.layers.Conv2D(width, 5, 2, "same") for _ in range(3)]
        up = [keras.layers.Conv2DTranspose(channels, 5, 2, "same") for channels in (width, width, 3)]
        self.analysis = keras.Sequential([down[0], GDN(), down[1], GDN(), down[2]])
        self.synthesis = keras.Sequential([up[0], GDN(inverse=True), up[1], GDN(inverse=True), up[2]])
        self.bottleneck = EntropyBottleneck()

    def call(self, pictures, training=False):
        latents, likelihood = self.bottleneck(self.analysis(pictures), training=training)
        bits = -tf.reduce_sum(tf.math.log(likelihood)) / np.log(2)
        self.add_loss(bits / tf.cast(tf.size(pictures) // 3, tf.float32))  # `fit` adds the auxiliary loss.
        return self.synthesis(latents)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures", nargs="+", help="at least 64 pixels each way")
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--width", type=int, default=64, help="channels in each layer")
arguments = parser.parse_args()

pictures = [np.asarray(Image.open(path).convert("RGB"), np.float32) / 255 for path in arguments.pictures]
crops = tf.data.Dataset.from_generator(lambda: pictures, tf.float32, (None, None, 3)).cache().repeat()
crops = crops.map(lambda picture: tf.image.random_crop(picture, (64, 64, 3))).batch(8)
model = FactorizedPrior(arguments.width)
model.compile(keras.optimizers.Adam(1e-3), "mse", loss_weights=0.01 * 255**2)
model.fit(crops.map(lambda batch: (batch, batch)), steps_per_epoch=arguments.steps, shuffle=False)

picture, coder = pictures[0], model.bottleneck.coder()
latents = model.analysis(picture[None])
data = coder.compress(latents)
decoded = model.synthesis(coder.decompress(data, latents.shape))[0, : picture.shape[0], : picture.shape[1]]
psnr = float(tf.image.psnr(picture, tf.clip_by_value(decoded, 0, 1), 1))
print(f"{len(data)} bytes, {8 * len(data) / picture[..., 0].size:.3f} bits a pixel, {psnr:.2f} dB")
