"""Side-by-side crops of one picture, from files of the same size."""

import bisect
import functools
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from isthmus.evaluation.peers import Codec
from isthmus.evaluation.pictures import Picture

QUALITY = 45  # low enough for each codec's faults to show
SIDE, ZOOM, MAX_COLUMNS = 160, 2, 4
GAP, CAPTION = 6, 38


def closest_in_size(codec: Codec, image: Image.Image, size: int) -> bytes:
    """The codec's file whose size is nearest to `size`, which may be far off at the ends of its range."""
    encode = functools.cache(lambda setting: codec.encode(image, setting))
    rung = bisect.bisect_left(codec.ladder, size, key=lambda setting: len(encode(setting)))
    return min(map(encode, codec.ladder[max(rung - 1, 0) : rung + 1]), key=lambda data: abs(len(data) - size))


def side_by_side(picture: Picture, codecs: Sequence[Codec]) -> bytes:
    """A PNG of two regions as each codec leaves them, at the size of the first codec's file."""
    original = picture.load()
    first = codecs[0].encode(original, QUALITY)
    files = [first, *(closest_in_size(codec, original, len(first)) for codec in codecs[1:])]
    decoded = [codec.decode(data) for codec, data in zip(codecs, files, strict=True)]
    notes = [f"{len(data):,} bytes ({len(data) / len(first) - 1:+.1%})" for data in files]

    width, height = min(SIDE, original.width), min(SIDE, original.height)
    regions = {"centre": ((original.width - width) // 2, (original.height - height) // 2)}
    if (width, height) != original.size:
        regions["most error"] = _hardest_region(original, decoded, width, height)
    rows = math.ceil((len(codecs) + 1) / MAX_COLUMNS)
    columns = math.ceil((len(codecs) + 1) / rows)
    pitch_x, pitch_y = SIDE * ZOOM + GAP, height * ZOOM + CAPTION + GAP
    sheet = Image.new("RGB", (columns * pitch_x + GAP, len(regions) * rows * pitch_y + GAP), (48, 48, 48))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for band, (region, (left, top)) in enumerate(regions.items()):
        tiles = [("original", f"{region}, from x={left}, y={top}, at {ZOOM}x", original)]
        tiles += zip((codec.name for codec in codecs), notes, decoded, strict=True)
        for index, (name, note, image) in enumerate(tiles):
            x, y = GAP + index % columns * pitch_x, GAP + (band * rows + index // columns) * pitch_y
            draw.text((x, y), f"{name[-40:]}\n{note}", "white", font)
            crop = image.crop((left, top, left + width, top + height))
            sheet.paste(
                crop.resize((width * ZOOM, height * ZOOM), Image.Resampling.NEAREST), (x, y + CAPTION)
            )
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()


def _hardest_region(
    original: Image.Image, decoded: Sequence[Image.Image], width: int, height: int
) -> tuple[int, int]:
    """The corner of the region with most squared error over all codecs, a choice that favours none."""
    pixels = np.asarray(original, np.float32)
    error = sum(((np.asarray(image) - pixels) ** 2).sum(axis=2) for image in decoded)
    means = ndimage.uniform_filter(error, (height, width))[height // 2 :, width // 2 :]
    inside = means[: original.height - height + 1, : original.width - width + 1]
    top, left = np.unravel_index(inside.argmax(), inside.shape)
    return int(left), int(top)
