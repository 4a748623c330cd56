"""Making a picture smaller, from the photo coding's coarse levels where they give the same result."""

from dataclasses import replace
from typing import Any

from PIL import Image, ImageStat

from isthmus.format.container import Header
from isthmus.format.decoding import Decoded
from isthmus.pictures.framing import Frame
from isthmus.pictures.output import without_palette

# For each scale, how many times larger than the result its level must be. A level is aliased near its own
# resolution, and the finest is the roughest.
_MARGINS = {32: 1.5, 16: 1.5, 8: 1.5, 4: 1.5, 2: 2, 1: 0}
# Strong fine detail, such as striped cloth, leaves a moiré in every coarser level, which only its own level
# cancels. The ripple grows with the root of the bits in the levels that are skipped, and falls with the
# reduction. It stays near one level of 255 with this many bits a pixel, times the reduction squared.
_SKIPPED_BITS = 1 / 500
# A level's samples start on the picture's first pixel, but end anywhere near its last. So a thin border comes
# out uneven, unless there are this many samples to a pixel of the result.
_BORDER_MARGIN = 16
_BORDER_LINES = 3  # of samples, in which a border counts as thin
_BORDER_LEVELS = 5  # in the result; a fainter one is left as it comes


def coarsest_scale(header: Header, frame: Frame) -> int:
    """The coarsest scale that has enough samples for `frame`."""
    if not _has_plain_levels(header):
        return 1
    return next(scale for scale, margin in _MARGINS.items() if scale * margin <= min(frame.reductions))


def clean_scale(header: Header, frame: Frame) -> int:
    """The coarsest scale that also draws no moiré."""
    scale = coarsest_scale(header, frame)
    allowed_bytes = _SKIPPED_BITS * min(frame.reductions) ** 2 * header.width * header.height / 8
    while header.prefix_sizes[1] - header.prefix_sizes[scale] > allowed_bytes:
        scale //= 2
    return scale


def border_scale(header: Header, frame: Frame) -> int:
    """The scale to decode at if the picture `has_thin_border`."""
    scale = clean_scale(header, frame)
    while scale > 1 and scale * _BORDER_MARGIN > min(frame.reductions):
        scale //= 2
    return scale


def has_thin_border(decoded: Decoded, frame: Frame) -> bool:
    """Whether the first rows, and the first columns too, differ by enough to show in the result.

    A level's samples may stop short of the other two sides.
    """
    image = (_scaled_to_bytes(decoded) if decoded.maximum > 255 else decoded).to_image()
    rows, columns = min(_BORDER_LINES, image.height), min(_BORDER_LINES, image.width)
    top = image.resize((1, rows), Image.Resampling.BOX, (0, 0, image.width, rows))
    left = image.resize((columns, 1), Image.Resampling.BOX, (0, 0, columns, image.height))
    step = min(max(high - low for low, high in ImageStat.Stat(means).extrema) for means in (top, left))
    return step * decoded.scale / min(frame.reductions) > _BORDER_LEVELS


def resample(image: Image.Image, header: Header, scale: int, frame: Frame) -> Image.Image:
    """`image` is the picture at `scale`. Pillow weighs colours by their alpha."""
    info: dict[Any, Any] = {key: value for key, value in image.info.items() if key != "transparency"}
    if dpi := info.get("dpi"):
        across, down = frame.reductions
        info["dpi"] = (dpi[0] * scale / across, dpi[1] * scale / down)

    source, shift = without_palette(image), level_shift(header, scale)
    source = _extended(source) if shift else source
    result = source.resize(frame.size, Image.Resampling.LANCZOS, frame.box_at(scale, shift))
    result.info = info
    return result


def level_shift(header: Header, scale: int) -> float:
    """In samples. A level's is centred on the first pixel of its block, not on the block."""
    return (1 - 1 / scale) / 2 if _has_plain_levels(header) else 0


def _scaled_to_bytes(decoded: Decoded) -> Decoded:
    samples = decoded.to_array() // (decoded.maximum // 256 + 1)
    return replace(decoded, samples=bytearray(samples.astype("u1").data), maximum=255)


def _has_plain_levels(header: Header) -> bool:
    """Only the photo coding has coarse levels, and they mix in the colours that alpha hides."""
    return header.has_levels and not header.has_alpha


def _extended(image: Image.Image) -> Image.Image:
    """With its last row and column repeated."""
    extended = Image.new(image.mode, (image.width + 1, image.height + 1))
    for corner in (1, 1), (1, 0), (0, 1), (0, 0):
        extended.paste(image, corner)
    return extended
