"""From any of Pillow's modes, or any array, to 8-bit grey or RGB with or without alpha."""

import numpy as np
from PIL import Image

from isthmus.errors import OptionError, UnsupportedFormatError
from isthmus.format.limits import check_dimensions
from isthmus.pictures.intake.headers import Facts
from isthmus.system.notices import notify

_PLAIN_MODES = {"1": "L", "La": "LA", "RGBa": "RGBA", "PA": "RGBA"}  # any other becomes RGB
_BAND_SAMPLES = 1 << 20  # wide temporaries are made for this many at a time


def from_array(array: np.ndarray, max_pixels: int) -> np.ndarray:
    """uint8 [height, width, 1 to 4]; a view, if `array` is uint8."""
    pixels = np.asarray(array)[..., None] if array.ndim == 2 else np.asarray(array)
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or pixels.size == 0:
        raise OptionError(
            f"an array must be [height, width] or [height, width, 1 to 4], not {list(array.shape)}"
        )
    check_dimensions(pixels.shape[1], pixels.shape[0], max_pixels)
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.bool_:
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if pixels.dtype.kind == "f" or (pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2):
        return _reduce_depth(pixels, 16)
    raise OptionError(f"an array must hold uint8, uint16, bool, or floats from 0 to 1, not {pixels.dtype}")


def to_eight_bits(image: Image.Image, facts: Facts) -> Image.Image:
    """L, LA, RGB or RGBA. An image that is that already, with no colour key, is returned as it is."""
    alpha = _keyed_alpha(image, facts)
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        grey = _reduce_depth(np.asarray(image), 12 if facts.bits == 12 else 16)
        image = Image.fromarray(~grey if facts.white_is_zero else grey)
    else:
        if facts.bits and facts.bits > 8:
            _notify_depth(f"{facts.bits}-bit")
        if image.mode == "P":
            image = _apply_palette(image)
        elif image.mode not in ("L", "LA", "RGB", "RGBA"):
            image = image.convert(_PLAIN_MODES.get(image.mode, "RGB"))
    if alpha is not None:
        image = Image.merge(image.mode + "A", [*image.split(), Image.fromarray(alpha)])
    return image


def to_array(image: Image.Image) -> np.ndarray:
    """uint8 [height, width, channels]. `np.asarray` would copy all of it twice, out of cache."""
    pixels = np.empty((image.height, image.width, len(image.mode)), np.uint8)
    rows = max(1, _BAND_SAMPLES // pixels[0].size)
    for top in range(0, image.height, rows):
        band = Image.new(image.mode, (image.width, min(rows, image.height - top)), None)
        band.paste(image, (0, -top))  # Unlike `crop`, this is not subject to Pillow's pixel limit.
        pixels[top : top + rows] = np.asarray(band).reshape(band.height, band.width, -1)
    return pixels


def has_grey_palette(image: Image.Image) -> bool:
    palette = image.getpalette() if image.mode in ("P", "PA") else None
    return palette is not None and palette[0::3] == palette[1::3] == palette[2::3]


def is_neutral(pixels: np.ndarray) -> bool:
    """Whether red, green and blue are equal everywhere. A sparse look settles it for most pictures."""
    return all(
        np.array_equal(view[..., 0], view[..., 1]) and np.array_equal(view[..., 0], view[..., 2])
        for view in (pixels[:: 1 + len(pixels) // 32, :: 1 + pixels.shape[1] // 32], pixels)
    )


def _apply_palette(image: Image.Image) -> Image.Image:
    key = image.info.get("transparency")
    image = image.copy()  # `convert` would write the transparency into the caller's palette.
    if isinstance(key, bytes):
        image.info["transparency"] = key[:256]
    elif not isinstance(key, int) or not 0 <= key < 256:
        image.info.pop("transparency", None)
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _keyed_alpha(image: Image.Image, facts: Facts) -> np.ndarray | None:
    """The key is matched at the stored depth, where Pillow would compare it with rescaled samples."""
    key = image.info.get("transparency")
    if image.mode == "RGB" and isinstance(key, tuple) and len(key) == 3:
        samples = np.asarray(image)
        if facts.low_bytes is not None:
            samples = samples.astype(np.uint16) << 8 | facts.low_bytes
        elif max(key) > 255:  # 16 bits, of an image loaded by the caller: only its high bytes are left.
            key = tuple(value >> 8 for value in key)
        opaque = (samples[..., 0] != key[0]) | (samples[..., 1] != key[1]) | (samples[..., 2] != key[2])
    elif isinstance(key, int) and image.mode == "1":
        opaque = np.asarray(image) != bool(key)
    elif isinstance(key, int) and image.mode == "L":
        top = (1 << min(facts.bits or 8, 8)) - 1
        opaque = np.asarray(image) != (key & top) * 255 // top
    elif isinstance(key, int) and image.mode.startswith("I"):
        opaque = np.asarray(image) != key
    else:
        return None
    return opaque * np.uint8(255)


def _reduce_depth(samples: np.ndarray, integer_bits: int) -> np.ndarray:
    floating = samples.dtype.kind == "f"
    white = 1 if floating else (1 << integer_bits) - 1
    low, high = samples.min(), samples.max()
    # Arithmetic on floats overshoots a little. Less than half a level rounds back in.
    slack = 0.49 / 255 if floating else 0
    if not -slack <= float(low) <= float(high) <= white + slack:
        raise UnsupportedFormatError(
            f"the picture's samples run from {low:g} to {high:g}; scale them to lie from 0 to {white}"
        )
    _notify_depth("floating-point" if floating else f"{integer_bits}-bit")
    reduced = np.empty(samples.shape, np.uint8)
    rows = max(1, _BAND_SAMPLES // samples[0].size)
    for top in range(0, len(samples), rows):
        reduced[top : top + rows] = np.rint(samples[top : top + rows].astype(np.float64) * (255 / white))
    return reduced


def _notify_depth(depth: str) -> None:
    notify(f"the picture's depth was reduced from {depth} to 8-bit")
