"""JPEGs to train on, made from other pictures as cameras and editors would make them."""

import io

import numpy as np
from PIL import Image, ImageFilter, JpegPresets

SIDE = 384

_PRESETS = [preset["quantization"] for preset in JpegPresets.presets.values()]
_FREQUENCIES = np.hypot(*np.mgrid[:8, :8]).ravel()


def _grain(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Of unit strength, and coarser than a pixel, as demosaicing and noise reduction leave it."""
    coarse = np.ceil(np.divide(size[::-1], rng.uniform(1, 2))).astype(int)
    field = Image.fromarray(rng.standard_normal(coarse, np.float32))
    return np.asarray(field.resize(size, Image.Resampling.BICUBIC))


def _as_shot(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Published pictures have been reduced, so they are sharper and cleaner than a sensor's own pixels."""
    luma, *chroma = image.convert("YCbCr").split()
    shades = np.asarray(luma, np.float32)
    strength = np.exp(rng.uniform(-1, 1.6)) * (0.3 + shades / 160) ** rng.uniform(-0.5, 0.5)
    luma = Image.fromarray(np.rint(shades + strength * _grain(image.size, rng)).clip(0, 255).astype(np.uint8))
    luma = luma.filter(
        ImageFilter.UnsharpMask(rng.uniform(0.5, 1.5), int(rng.integers(120)), int(rng.integers(4)))
    )
    blur, tint = ImageFilter.GaussianBlur(rng.uniform(0, 1.5)), np.exp(rng.uniform(-1, 1.6))
    for index, plane in enumerate(chroma):
        noisy = np.asarray(plane) + tint * _grain(image.size, rng)
        chroma[index] = Image.fromarray(np.rint(noisy).clip(0, 255).astype(np.uint8)).filter(blur)
    return Image.merge("YCbCr", [luma, *chroma])


def _tables(rng: np.random.Generator) -> dict[str, object]:
    kind = rng.random()
    if kind < 0.6:
        return {"quality": int(np.clip(101 - np.exp(rng.normal(2.3, 0.9)), 20, 100))}
    if kind < 0.75:
        return {"qtables": _PRESETS[rng.integers(len(_PRESETS))]}
    least, rise = np.exp(rng.uniform(0, 1.8)), rng.uniform(0, 1)
    luma = least * (1 + rise * _FREQUENCIES ** rng.uniform(0.8, 1.5))
    tables = luma, (luma * rng.uniform(1, 2.5)).clip(0, luma.max() * rng.uniform(0.6, 2))
    return {"qtables": [np.rint(table).clip(1, 255).astype(int).tolist() for table in tables]}


def _saved(image: Image.Image, rng: np.random.Generator) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", subsampling=int(rng.choice(3, p=(0.2, 0.35, 0.45))), **_tables(rng))
    return file.getvalue()


def make_jpeg(picture: np.ndarray, rng: np.random.Generator) -> bytes:
    """Of a random part of an RGB picture."""
    is_shot = rng.random() < 0.7
    zoom = np.exp(rng.uniform(0, 1)) if is_shot and rng.random() < 0.8 else 1
    side = int(SIDE / zoom)
    top, left = rng.integers(np.subtract(picture.shape[:2], side).clip(0) + 1)
    crop = picture[top : top + side, left : left + side]
    image = Image.fromarray(np.rot90(crop[:: rng.choice((1, -1))], int(rng.integers(4))))
    image = image.resize((round(zoom * image.width), round(zoom * image.height)), Image.Resampling.LANCZOS)
    if is_shot:
        image = _as_shot(image, rng)
    if rng.random() < 0.08:  # saved twice
        image = Image.open(io.BytesIO(_saved(image, rng)))
    return _saved(image.convert("L") if rng.random() < 0.02 else image, rng)
