"""Samples of any depth, packed as in TIFF and PNG: high bits first, and each row to a whole byte."""

import numpy as np

from isthmus.pictures.bands import bands


def pack(samples: np.ndarray, bits: int) -> np.ndarray:
    """uint8 [height, bytes a row], from [height, ...] samples of up to 16 bits."""
    rows = samples.reshape(len(samples), -1)
    shifts = np.arange(bits, dtype=samples.dtype)[::-1]
    digits = ((rows[band, :, None] >> shifts & 1).astype(np.uint8) for band in bands(*rows.shape))
    return np.vstack([np.packbits(band.reshape(len(band), -1), axis=1) for band in digits])


def unpack(rows: np.ndarray, bits: int, count: int) -> np.ndarray:
    """The first `count` samples of each row, which have up to 32 bits."""
    samples = np.zeros((len(rows), count), np.min_scalar_type((1 << bits) - 1))
    for band in bands(len(rows), count):
        digits = np.unpackbits(rows[band], axis=1, count=count * bits)
        for place in range(bits):
            samples[band] = samples[band] << 1 | digits[:, place::bits]
    return samples
