"""Small pictures that between them take every path of the lossless and graphics codings."""

from pathlib import Path

import numpy as np
from PIL import Image


def photograph(width, height):
    with Image.open(Path(__file__).parents[2] / "docs/sample.png") as file:
        return np.tile(np.asarray(file), (1, 3, 1))[80 : 80 + height, 140 : 140 + width].copy()


def screenshot(width, height):
    """Repeated soft-edged glyphs on flat colour, beside a little photograph."""
    rng = np.random.default_rng(0)
    glyphs = np.pad(rng.choice([0, 0, 0.3, 1], (4, 4, 3, 1)), ((0, 0), (1, 2), (1, 1), (0, 0)))
    text = np.block(
        [[[glyphs[rng.integers(4)]] for _ in range(width // 5 + 1)] for _ in range(height // 7 + 1)]
    )
    ink = text[:height, :width] * (np.arange(height) % 28 < 21)[:, None, None]
    picture = np.rint((1 - ink) * (250, 246, 240) + ink * (20, 40, 160)).astype(np.uint8)
    picture[-8:, -9:] = photograph(9, 8)[:height, :width]
    return picture


def page(width=112, height=96):
    """A photograph that touches text, off every grid, on a ground of one colour."""
    picture = np.full((height, width, 3), (250, 246, 240), np.uint8)
    picture[:21] = screenshot(width, 40)[:21]
    picture[21:-3, 5:-27] = photograph(width - 32, height - 24)
    return picture


def cases(picture):
    """By name: the source, and the options of `compress`."""
    rng, rgb = np.random.default_rng(0), picture(27, 24)
    deep = (rgb.astype(np.uint16) * 250 + rng.integers(0, 200, rgb.shape) * (rgb < 200)).astype(np.uint16)
    alpha = np.where(rgb[..., :1] > 120, 255, rgb[..., 2:] // 2 * (rgb[..., 1:2] > 70)).astype(np.uint8)
    indexed = Image.fromarray(rgb[..., 1] // 16)
    indexed.putpalette(rng.integers(0, 256, 48, np.uint8).tobytes())
    indexed.info["transparency"] = b"\0\x80"
    exact, spiked = {"lossless": True}, rgb[..., 1] // 64
    spiked[20, 20] = 255
    return {
        "pixel": (rgb[:1, :1], exact),
        "column": (picture(1, 60), exact),
        "row": (picture(60, 1), exact),
        "colour": (rgb, exact),
        "grey": (rgb[..., 1], exact),
        "neutral": (rgb[..., [1, 1, 1]], exact),
        "alpha": (np.dstack([rgb, alpha]), exact),
        "grey-alpha": (np.dstack([rgb[..., 1], alpha]), exact),
        "deep": (deep, exact),
        "deep-alpha": (np.dstack([deep, alpha.astype(np.uint16) * 257]), exact),
        "ten-bits": (b"P5 27 24 1000\n" + (deep[..., 1] // 66).astype(">u2").tobytes(), exact),
        "spread": (rgb.astype(np.uint16) * 257, exact),
        "spike": (spiked, exact),
        "palette": (indexed, exact),
        "noise": (rng.integers(0, 256, (12, 12, 3), np.uint8), exact),
        "bounded": (rgb, {"max_error": 3}),
        "bounded-deep": (deep, {"max_error": 300}),
    }
