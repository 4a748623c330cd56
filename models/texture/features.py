"""The first layers of ResNet-18, which stand in for the eye when pictures and textures are compared."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from isthmus.errors import ModelError

NETWORK = "timm/resnet18.tv_in1k"  # BSD-3-Clause
_MEAN, _SPREAD = np.array([[124, 116, 104], [58, 57, 57]], np.float32)
_BLOCKS = {"layer1.0": 1, "layer1.1": 1, "layer2.0": 2, "layer2.1": 1, "layer3.0": 2}  # strides


def fetch() -> dict[str, np.ndarray]:
    """From Hugging Face, or from its cache on this machine."""
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise ModelError('training texture needs huggingface-hub: pip install ".[train]"') from None
    try:
        return load_file(hf_hub_download(NETWORK, "model.safetensors"))
    except OSError as error:
        raise ModelError(
            f"training texture needs the network {NETWORK} from Hugging Face, which could not be fetched "
            f"({type(error).__name__}): connect once, or copy a cache that has it to HF_HOME"
        ) from None


def directions(layer: tf.Tensor) -> tf.Tensor:
    """Each place's channels at unit length, so that faint detail counts as much as strong."""
    return tf.math.l2_normalize(tf.cast(layer, tf.float32), -1, 1e-4)


class Features:
    def __init__(self, weights: dict[str, np.ndarray], dtype: tf.DType) -> None:
        self._weights, self._dtype = weights, dtype

    def _convolve(self, x: tf.Tensor, name: str, norm: str, stride: int = 1) -> tf.Tensor:
        """With its batch normalisation folded in."""
        scale, shift, mean, variance = (
            self._weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = scale / np.sqrt(variance + 1e-5)
        kernel = tf.constant(self._weights[f"{name}.weight"].transpose(2, 3, 1, 0) * gain, self._dtype)
        bias = tf.constant(shift - gain * mean, self._dtype)
        return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, "SAME"), bias)

    def _block(self, x: tf.Tensor, name: str, stride: int) -> tuple[tf.Tensor, tf.Tensor]:
        hidden = tf.nn.relu(self._convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        if stride > 1:
            x = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return hidden, tf.nn.relu(x + self._convolve(hidden, f"{name}.conv2", f"{name}.bn2"))

    def __call__(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each layer's output, by name. The first runs at every pixel, since grain lies there."""
        x = tf.nn.relu(self._convolve(tf.cast((pixels - _MEAN) / _SPREAD, self._dtype), "conv1", "bn1"))
        layers = {"conv1": x}
        x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        for name, stride in _BLOCKS.items():
            layers[f"{name}.hidden"], x = self._block(x, name, stride)
            layers[name] = x
        return layers
