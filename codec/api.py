"""The public functions, and the checks on their arguments.

NumPy and the engine are imported where they are first needed, so that `import isthmus` stays quick.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, cast

from isthmus.errors import OptionError
from isthmus.format import container
from isthmus.format.container import Kind
from isthmus.format.limits import MAX_PIXELS, check_dimensions
from isthmus.format.metadata import block_size
from isthmus.system.machine import thread_count
from isthmus.system.options import parse_size, positive

if TYPE_CHECKING:
    from PIL import Image

    from isthmus.engine import Model
    from isthmus.pictures.intake import Source

_MAX_TARGET_SIZE = 1 << 50  # far beyond any file, and exact as a float


@dataclass(frozen=True)
class Info:
    """What a `.isth` file says about itself. Sizes are in bytes."""

    version: int
    width: int
    height: int
    channels: int  # 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA
    bit_depth: int
    has_alpha: bool
    model_id: str
    model_name: str | None  # None unless the model is a shipped one
    size: int
    icc_size: int  # this and the next two: once unpacked, and 0 if there is none
    exif_size: int
    xmp_size: int
    prefix_sizes: dict[int, int]  # for each scale, how much of the file `partial=True` needs


def compress(
    image: Source,
    *,
    quality: float = 75,
    tune: str = "perceptual",
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    target_size: int | str | None = None,
    strip: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> bytes:
    """Compress a PIL image, a NumPy array, a path, a file's bytes or an open binary file.

    quality: 0 to 100. From 30 to 90 it is about the SSIMULACRA 2 score of a photograph.
    tune: "perceptual" or "psnr"; it picks a shipped model, unless `model` is given.
    model: a Model, a model file's path or a shipped model's name.
    threads: all available cores by default. The bytes do not depend on it.
    target_size: a budget such as 20000 or "200k", in place of `quality`.
    strip: leave out EXIF and XMP. Colour and orientation stay right.
    max_pixels: a larger picture is refused before it is decoded.

    Bad input raises IsthmusError, and a path that cannot be read raises OSError. Whatever is dropped or
    changed on the way in is reported as an IsthmusWarning.
    """
    from isthmus import engine
    from isthmus.format import encoding
    from isthmus.pictures import intake

    if isinstance(quality, bool) or not isinstance(quality, Real) or not 0 <= cast(float, quality) <= 100:
        raise OptionError(f"quality must be a number from 0 to 100, not {quality!r}")
    if tune not in engine.TUNES:
        raise OptionError(f"tune must be {' or '.join(engine.TUNES)}, not {tune!r}")
    if isinstance(target_size, str):
        target_size = parse_size(target_size)
    budget = None if target_size is None else min(positive("target_size", target_size), _MAX_TARGET_SIZE)
    threads = thread_count(threads)
    max_pixels = positive("max_pixels", max_pixels)
    model = engine.default_model(tune) if model is None else resolve_model(model)

    picture = intake.read(image, max_pixels=max_pixels, strip=strip)
    if budget is None:
        return encoding.encode(picture, model, float(quality), threads)
    return encoding.encode_to_size(picture, model, budget, threads)


def decompress(
    data: bytes | bytearray | memoryview,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    scale: int = 1,
    partial: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> Image.Image:
    """Decompress the bytes of a `.isth` file to an L, LA, RGB or RGBA image, with its metadata in `info`.

    model: needed only for a file made with a model that is not shipped.
    threads: all available cores by default. The pixels do not depend on it.
    scale: 2, 4, 8, 16 or 32 divides each side, rounding up, and decodes only the coarse levels.
    partial: accept the first part of a file. If it does not reach `scale`, the result is the largest
        picture that it does reach, with an IsthmusWarning.
    max_pixels: a file that declares a larger picture is refused, at any scale.

    Bad input raises IsthmusError.
    """
    if positive("scale", scale) not in container.SEGMENT_SCALES:
        raise OptionError(f"scale must be 1, 2, 4, 8, 16 or 32, not {scale}")
    threads = thread_count(threads)
    max_pixels = positive("max_pixels", max_pixels)
    contents = container.read(_byte_view(data), partial=partial)
    check_dimensions(contents.layout.header.width, contents.layout.header.height, max_pixels)

    from isthmus.format import decoding

    return decoding.decode(contents, None if model is None else resolve_model(model), int(scale), threads)


def info(data: bytes | bytearray | memoryview) -> Info:
    """Describe the bytes of a `.isth` file. It verifies the checksums, and loads no model."""
    contents = container.read(_byte_view(data))
    header = contents.layout.header

    from isthmus import engine

    return Info(
        version=container.VERSION,
        width=header.width,
        height=header.height,
        channels=header.channels,
        bit_depth=container.BIT_DEPTH,
        has_alpha=header.has_alpha,
        model_id=header.model_id,
        model_name=engine.shipped_name(header.model_id),
        size=contents.layout.size,
        icc_size=block_size(contents.chunks, Kind.ICC),
        exif_size=block_size(contents.chunks, Kind.EXIF),
        xmp_size=block_size(contents.chunks, Kind.XMP),
        prefix_sizes=contents.layout.prefix_sizes(),
    )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read and check a model file once, to pass as `model=` many times. Raises ModelError."""
    from isthmus import engine

    return engine.load_model(path)


def resolve_model(model: Model | str | os.PathLike[str]) -> Model:
    """What `model=` means. A shipped model's name wins over a file of that name."""
    from isthmus import engine

    if isinstance(model, engine.Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise OptionError(f"model must be a Model, a path or a name, not {type(model).__name__}")
    if isinstance(model, str) and re.fullmatch(r"[\w-]+", model):
        shipped = {candidate.name: candidate for candidate in engine.shipped_models()}
        if model in shipped:
            return shipped[model]
        if not os.path.lexists(model):
            raise OptionError(f"model {model!r} is neither a file nor one of {', '.join(shipped)}")
    return engine.load_model(model)


def _byte_view(data: bytes | bytearray | memoryview) -> memoryview:
    try:
        view = memoryview(data)
    except TypeError:
        raise OptionError(f"data must be the bytes of a .isth file, not {type(data).__name__}") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
