"""What photographs have too little of, drawn into a share of the training crops."""

from __future__ import annotations

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def _vivid(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(map(int, rng.integers(-60, 316, 3).clip(0, 255)))


def cut_out(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An ellipse of the crop on a flat background, which is most often white, as in a shop's pictures."""
    side = len(crop)
    y, x = np.ogrid[:side, :side]
    (top, left), (tall, wide) = rng.uniform(0, side, 2), rng.uniform(0.2 * side, 0.7 * side, 2)
    inside = (1 - np.hypot((y - top) / tall, (x - left) / wide)) * min(tall, wide) / rng.uniform(1, 3)
    backgrounds = np.full(3, 255), rng.integers(0, 256, 3), rng.integers(-100, 356, 3).clip(0, 255)
    background = backgrounds[rng.integers(len(backgrounds))]
    return np.rint(background + inside.clip(0, 1)[..., None] * (crop - background)).astype(np.uint8)


def lights(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tinted points of light on the darkened crop: stars, or a town at night."""
    side, reach = len(crop), 5
    night = crop * rng.uniform(0, 0.7) ** 3 + rng.uniform(0, 20, 3)
    night = np.pad(night + rng.normal(0, rng.uniform(0, 2), crop.shape), [(reach, reach)] * 2 + [(0, 0)])
    offsets, radius = np.arange(-reach, reach + 1), rng.uniform(0.45, 1.1)
    for top, left in rng.integers(side, size=(int(side * side * rng.uniform(0.0005, 0.005)), 2)):
        down, across = np.exp(-0.5 * ((offsets - rng.uniform(-0.5, 0.5, (2, 1))) / radius) ** 2)
        tint = rng.uniform(0.25, 1, 3)
        glow = np.outer(down, across)[..., None] * tint * (rng.uniform(30, 280) / tint.max())
        night[top : top + len(offsets), left : left + len(offsets)] += glow
    return np.rint(night[reach:-reach, reach:-reach]).clip(0, 255).astype(np.uint8)


def captions(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flat patches, and thin coloured writing and lines, on them or on the crop itself."""
    side, image = len(crop), Image.fromarray(crop)
    pen = ImageDraw.Draw(image)
    for _ in range(rng.integers(2, 6)):
        left, top, width, height = map(int, rng.integers((-20, -20, 24, 24), (side, side, side, side // 2)))
        box = left, top, left + width, top + height
        if rng.random() < 0.75:
            pen.rectangle(box, "white" if rng.random() < 0.35 else _vivid(rng))
        if rng.random() < 0.6:
            size, ink = int(rng.integers(10, 22)), _vivid(rng)
            lines = rng.choice(list(string.ascii_letters + " " * 9), (rng.integers(1, 4), 2 + width // size))
            pen.text(box[:2], "\n".join(map("".join, lines)), ink, ImageFont.load_default(size))
        if rng.random() < 0.3:
            pen.line(box, _vivid(rng), int(rng.integers(1, 3)))
    return np.asarray(image)


_SHARES = {cut_out: 0.05, lights: 0.07, captions: 0.07}


def sometimes_added_to(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for addition, share in _SHARES.items():
        if rng.random() < share:
            return addition(crop, rng)
    return crop
