"""For the page: the AVIF, WebP or JPEG file of a picture that comes nearest to a given size."""

import io
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import Any, Literal

from PIL import Image

from isthmus.errors import LimitError
from isthmus.format.metadata import Metadata
from isthmus.pictures.output import FORMATS, carry_colour
from isthmus.system.notices import notify

Name = Literal["avif", "webp", "jpeg"]
# "smallest" and "largest": the format goes no further. "nearest": its settings step over the size.
Fit = Literal["same", "nearest", "smallest", "largest"]

_SAME = 0.04  # about one step of AVIF's quantiser
# Over these many bits a pixel, a photograph is better served by full chroma.
_FULL_CHROMA_RATES = {"avif": 1.0, "jpeg": 2.5}
_TILE, _TILES_A_SIDE = 128, 4
_WHOLE_TRIES = 4
_TOP_QUALITY = 100

_Encoder = Callable[[int], bytes]  # from the format's own quality setting


@dataclass(frozen=True)
class Peer:
    file: bytes
    setting: str
    fit: Fit


def at_size(
    image: Image.Image, format: Name, size: int, *, graphics: bool, threads: int, abandoned: Event
) -> Peer:
    """The file has the picture's colour profile, and no other metadata.

    The search takes seconds and a moved slider makes it useless, so it stops once `abandoned` is set.
    """
    target = FORMATS[format]
    if max(image.size) > target.max_side:
        raise LimitError(f"{target.title} holds at most {target.max_side:,} pixels a side")
    image, profile = carry_colour(image, Metadata.from_info(image.info), target)
    if image.has_transparency_data and not target.holds_alpha:
        notify(f"{target.title} has no transparency, so it is shown on white")
        image, cutout = Image.new(image.mode[:-1], image.size, "white"), image
        image.paste(cutout, mask=cutout)

    # Otherwise Pillow's defaults, which are what most people get.
    options: dict[str, Any] = {"icc_profile": profile, "max_threads": threads, "optimize": True}
    if format in _FULL_CHROMA_RATES:
        rate = 8 * size / (image.width * image.height)
        options["subsampling"] = "4:4:4" if graphics or rate > _FULL_CHROMA_RATES[format] else "4:2:0"

    def save(picture: Image.Image, **setting: Any) -> bytes:
        if abandoned.is_set():
            raise CancelledError
        file = io.BytesIO()
        picture.save(file, format, **options, **setting)
        return file.getvalue()

    sample = _sample(image)
    on_sample = cache(lambda quality: save(sample, quality=quality))
    on_whole = on_sample if sample is image else lambda quality: save(image, quality=quality)
    growth = image.width * image.height / (sample.width * sample.height)
    quality, file = _search(on_whole, on_sample, growth, size)
    fit = _fit(len(file), size, quality)

    def lossless_may_compete() -> bool:
        """It is slow on a large photograph. A sample says little about graphics, whose parts repeat."""
        if graphics or fit == "largest":
            return True
        return growth * len(save(sample, lossless=True)) <= 2 * max(size, len(file))

    if format == "webp" and lossless_may_compete():
        exact = save(image, lossless=True)
        if len(exact) <= size * (1 + _SAME) or abs(len(exact) - size) < abs(len(file) - size):
            return Peer(exact, "lossless", _fit(len(exact), size, _TOP_QUALITY))
        if fit == "largest":
            fit = "nearest"
    chroma = options.get("subsampling") if image.mode in ("RGB", "RGBA") else None
    return Peer(file, f"quality {quality}" + (f", {chroma}" if chroma else ""), fit)


def _fit(reached: int, size: int, quality: int) -> Fit:
    if abs(reached - size) <= _SAME * size:
        return "same"
    if reached > size:
        return "smallest" if quality == 0 else "nearest"
    return "largest" if quality == _TOP_QUALITY else "nearest"


def _search(on_whole: _Encoder, on_sample: _Encoder, growth: float, size: int) -> tuple[int, bytes]:
    """The sample chooses each setting to try, and each try corrects how much larger the whole is."""
    tried: dict[int, bytes] = {}
    for _ in range(_WHOLE_TRIES):
        quality = _nearest_quality(on_sample, size / growth)
        if quality in tried:
            break
        tried[quality] = on_whole(quality)
        if abs(len(tried[quality]) - size) <= _SAME * size / 2:
            break
        growth = len(tried[quality]) / len(on_sample(quality))
    return min(tried.items(), key=lambda trial: abs(len(trial[1]) - size))


def _nearest_quality(encode: _Encoder, size: float) -> int:
    low, high = 0, _TOP_QUALITY
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if len(encode(middle)) < size else (low, middle)
    # Neighbouring settings often give one file, and an end of the range must be known as one.
    ends_first = (high, low) if high == _TOP_QUALITY else (low, high)
    return min(ends_first, key=lambda quality: abs(len(encode(quality)) - size))


def _sample(image: Image.Image) -> Image.Image:
    """A mosaic of tiles from all over a large picture, so that the search costs the same at any size."""
    if image.width * image.height <= 2 * (_TILE * _TILES_A_SIDE) ** 2:
        return image
    tile_width, tile_height = (min(_TILE, side) for side in image.size)
    columns, rows = (max(1, min(_TILES_A_SIDE, side // _TILE)) for side in image.size)
    mosaic = Image.new(image.mode, (columns * tile_width, rows * tile_height))
    for row in range(rows):
        for column in range(columns):
            # On the peers' 16-pixel grid, where a JPEG original's own blocks lie.
            left = (image.width - tile_width) * (2 * column + 1) // (2 * columns) & ~15
            top = (image.height - tile_height) * (2 * row + 1) // (2 * rows) & ~15
            tile = image.crop((left, top, left + tile_width, top + tile_height))
            mosaic.paste(tile, (column * tile_width, row * tile_height))
    return mosaic
