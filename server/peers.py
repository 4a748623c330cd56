"""For the page: the sizes of JPEG, WebP and AVIF at the PSNR that Isthmus reached."""

import io
import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import Any, NamedTuple

from PIL import Image, ImageChops, ImageStat

from isthmus.pictures.output import FORMATS

# Pillow's defaults, which are what most people would get, and JPEG's free Huffman optimisation.
_PEERS: dict[str, dict[str, Any]] = {"avif": {}, "webp": {}, "jpeg": {"optimize": True}}
_TILE, _TILES_A_SIDE = 128, 6
_WHOLE_TRIES = 3
_NEAR_ENOUGH = 0.025  # of the squared error: about 0.1 dB


class _Trial(NamedTuple):
    size: int
    error: float


_Trials = Callable[[int], _Trial]  # from a peer's quality setting


@dataclass(frozen=True)
class Coded:
    name: str
    size: int
    psnr: float | None  # None when the picture came back exactly


def compare(
    original: Image.Image, decoded: Image.Image, size: int, threads: int, abandoned: Event
) -> list[Coded]:
    """Isthmus's result, then each peer's that can hold the picture. All are measured on the whole of it.

    Each peer is given the metadata that Isthmus kept. JPEG is given the picture flattened onto white.
    The search takes seconds and a moved slider makes it useless, so it stops once `abandoned` is set.
    """
    metadata = {key: decoded.info[key] for key in ("icc_profile", "exif", "xmp") if key in decoded.info}
    target = _error(original, decoded)
    sample = _sample(original)
    sample_target = _error(sample, _sample(decoded))
    results = [Coded("Isthmus", size, _psnr(target))]
    for format, defaults in _PEERS.items():
        if max(original.size) > FORMATS[format].max_side:
            continue
        options = defaults | metadata | {"max_threads": threads}
        on_whole = _trials(original, format, options, abandoned)
        on_sample = on_whole if sample is original else _trials(sample, format, options, abandoned)
        try:
            nearest = _match(on_whole, target, on_sample, sample_target)
        except (OSError, ValueError, KeyError, SyntaxError):  # no such writer, or it refuses this metadata
            continue
        results.append(Coded(FORMATS[format].title, nearest.size, _psnr(nearest.error)))
    return results


def _match(on_whole: _Trials, target: float, on_sample: _Trials, sample_target: float) -> _Trial:
    """Search on the sample, then take Newton steps on the whole picture, which the sample only resembles."""
    quality = _nearest_quality(on_sample, sample_target)
    tried = []
    for _ in range(_WHOLE_TRIES):
        tried.append(on_whole(quality))
        excess = tried[-1].error - target
        if abs(excess) <= _NEAR_ENOUGH * target:
            break
        # Over ten settings, since from one to the next an encoder's error can even rise.
        low, high = max(quality - 5, 0), min(quality + 5, 100)
        slope = (on_sample(low).error - on_sample(high).error) / (high - low)
        if slope <= 0:
            break
        quality = min(max(quality + round(excess / slope), 0), 100)
    return min(tried, key=lambda trial: abs(trial.error - target))


def _nearest_quality(trials: _Trials, target: float) -> int:
    low, high = 0, 100
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if trials(middle).error > target else (low, middle)
    return min(low, high, key=lambda quality: abs(trials(quality).error - target))


def _trials(image: Image.Image, format: str, options: dict[str, Any], abandoned: Event) -> _Trials:
    source = image if FORMATS[format].holds_alpha else _on_white(image)

    @cache
    def at_quality(quality: int) -> _Trial:
        if abandoned.is_set():
            raise CancelledError
        file = io.BytesIO()
        source.save(file, format, quality=quality, **options)
        size = file.tell()
        with Image.open(file, formats=[format]) as decoded:
            return _Trial(size, _error(image, decoded))

    return at_quality


def _sample(image: Image.Image) -> Image.Image:
    """A mosaic of tiles from all over a large picture, so that the search costs the same at any size."""
    if max(image.size) <= _TILE * _TILES_A_SIDE:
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


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _error(first: Image.Image, second: Image.Image) -> float:
    """Mean squared error over red, green and blue, as seen on white."""
    difference = ImageChops.difference(_on_white(first).convert("RGB"), _on_white(second).convert("RGB"))
    return sum(rms**2 for rms in ImageStat.Stat(difference).rms) / 3


def _psnr(error: float) -> float | None:
    return 10 * math.log10(255**2 / error) if error else None
