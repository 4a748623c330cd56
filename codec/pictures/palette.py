"""Palettes, as uint8 arrays [entries, 4] of red, green, blue and alpha."""

import numpy as np
from PIL import Image

from isthmus.pictures.bands import map_bands


def make(colours: bytes, alphas: bytes = b"") -> np.ndarray:
    """From three bytes an entry, and the alpha of the first entries."""
    count = min(len(colours) // 3, 256)
    entries = np.full((count, 4), 255, np.uint8)
    entries[:, :3] = np.frombuffer(colours, np.uint8, 3 * count).reshape(count, 3)
    entries[: len(alphas), 3] = np.frombuffer(alphas[:count], np.uint8)
    return entries


def of_image(image: Image.Image) -> np.ndarray:
    """With the transparency in its `info`, and an entry for every index that it uses."""
    entries = np.array(image.getpalette("RGBA") or (), np.uint8).reshape(-1, 4)
    entries = covering(entries, int(np.max(image.getextrema()[0 if image.mode == "PA" else 1])))
    key = image.info.get("transparency")
    if isinstance(key, bytes):
        entries[: len(key), 3] = np.frombuffer(key[: len(entries)], np.uint8)
    elif isinstance(key, int) and 0 <= key < len(entries):
        entries[key, 3] = 0
    return entries


def covering(entries: np.ndarray, index: int) -> np.ndarray:
    """Viewers show an index beyond the palette as black."""
    return np.vstack([entries, make(bytes(3 * max(0, index + 1 - len(entries))))])


def is_grey(entries: np.ndarray) -> bool:
    return bool((entries[:, :3] == entries[:, :1]).all())


def apply(entries: np.ndarray, indices: np.ndarray, *, grey: bool = False) -> np.ndarray:
    """Colours, from [height, width, 1] indices, or [height, width, 2] with alpha of their own."""
    own_alpha = indices.shape[2] == 2
    has_alpha = own_alpha or entries[:, 3].min() < 255
    table = np.ascontiguousarray(entries[:, 2 if grey else 0 : 4 if has_alpha else 3])
    pixels = map_bands(lambda band: table.take(band[..., 0], 0), indices, table.shape[1], np.uint8)
    if own_alpha:
        pixels[..., -1] = indices[..., 1]
    return pixels
