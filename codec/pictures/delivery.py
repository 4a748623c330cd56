"""A stored picture in the size and format that someone asked for, from as few of its levels as will do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PIL import Image

from isthmus.format.container import Header
from isthmus.pictures.output import render, without_palette

Size = tuple[int, int]

# For each scale, how many times larger than the result its level must be. A level is aliased near its own
# resolution, and the finest is the roughest.
_MARGINS = {32: 1.5, 16: 1.5, 8: 1.5, 4: 1.5, 2: 2}
# What `strip` keeps, so that it also drops any kind of note that is added later.
_APPEARANCE = ("icc_profile", "cicp", "gamma", "chromaticity", "dpi", "transparency")


@dataclass(frozen=True)
class Rendition:
    format: str
    scale: int = 1
    width: int | None = None
    height: int | None = None
    quality: int | None = None
    strip: bool = False
    compact: bool = False  # as in `render`

    def size(self, header: Header) -> Size:
        return fit_inside(header.size_at(self.scale), self.width, self.height)

    def decoding_scale(self, header: Header) -> int:
        width, height = self.size(header)
        if _has_plain_levels(header) and (width, height) != header.size_at(self.scale):
            reduction = min(header.width / width, header.height / height)
            for scale, margin in _MARGINS.items():
                if scale * margin <= reduction:
                    return max(scale, self.scale)
        return self.scale

    def make(
        self, header: Header, decompress: Callable[..., Image.Image], threads: int | None
    ) -> tuple[bytes, Size]:
        """The file, and its picture's size. `decompress` takes `scale` and `threads`."""
        image = decompress(scale=self.decoding_scale(header), threads=threads)
        size = self.size(header)
        # A partial file can give less than was asked for.
        if size != image.size and size[0] <= image.width and size[1] <= image.height:
            image = _resample(image, header, size)
        if self.strip:
            image.info = {key: value for key, value in image.info.items() if key in _APPEARANCE}
        return render(image, self.format, threads, quality=self.quality, compact=self.compact), image.size


def fit_inside(size: Size, width: int | None, height: int | None) -> Size:
    """The largest size of this shape within the bounds, and no larger than it was."""
    full_width, full_height = size
    width, height = min(width or full_width, full_width), min(height or full_height, full_height)
    if width * full_height <= height * full_width:
        return width, max(1, round(width * full_height / full_width))
    return max(1, round(height * full_width / full_height)), height


def _has_plain_levels(header: Header) -> bool:
    """Only the wavelet coding has coarse levels, and they mix in the colours that alpha hides."""
    return header.has_levels and not header.has_alpha


def _resample(image: Image.Image, header: Header, size: Size) -> Image.Image:
    """Pillow weighs colours by their alpha."""
    scale = next(scale for scale in (1, *reversed(_MARGINS)) if header.size_at(scale) == image.size)
    width, height = header.width / scale, header.height / scale
    info: dict[Any, Any] = {key: value for key, value in image.info.items() if key != "transparency"}
    if dpi := info.get("dpi"):
        info["dpi"] = (dpi[0] * size[0] / width, dpi[1] * size[1] / height)

    source, shift = without_palette(image), 0.0
    if scale > 1 and _has_plain_levels(header):
        # A level's sample is centred on the first pixel of its block, not on the block.
        source, shift = _extended(source), (1 - 1 / scale) / 2
    result = source.resize(size, Image.Resampling.LANCZOS, (shift, shift, shift + width, shift + height))
    result.info = info
    return result


def _extended(image: Image.Image) -> Image.Image:
    """With its last row and column repeated."""
    extended = Image.new(image.mode, (image.width + 1, image.height + 1))
    for corner in (1, 1), (1, 0), (0, 1), (0, 0):
        extended.paste(image, corner)
    return extended
