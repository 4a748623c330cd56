"""The pictures of a folder, as the bare RGB pixels that every codec is given."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from isthmus.errors import IsthmusError, LimitError
from isthmus.evaluation.metrics import Metric
from isthmus.pictures import intake
from isthmus.system.folders import walk_files
from isthmus.system.notices import collect_notices, notify
from isthmus.system.terminal import describe, say


@dataclass(frozen=True)
class Picture:
    """Holds no pixels, so a folder of any size fits in memory, and it is cheap to send to a worker."""

    path: Path
    name: str  # within the folder
    width: int
    height: int
    digest: str

    def load(self) -> Image.Image:
        return _reload(self)


def find_pictures(
    folder: Path, metrics: Sequence[Metric], max_side: int, passes_over: Callable[[Path], bool]
) -> tuple[list[Picture], dict[str, str]]:
    """The usable pictures in name order, and the reason for each file that was skipped."""
    pictures, skipped = [], {}

    def skip(path: Path, error: Exception) -> None:
        skipped[path.relative_to(folder).as_posix()] = reason = describe(error, str(path))
        say(f"{path}: skipped: {reason}")

    strictest = max(metrics, key=lambda metric: metric.min_side)
    for path in walk_files(folder, skip, passes_over):
        try:
            with collect_notices() as notices:
                image = _read(path, max_side)
            if min(image.size) < strictest.min_side:
                size = f"{image.width}x{image.height}"
                raise LimitError(
                    f"it is {size}, and {strictest.name} needs {strictest.min_side} pixels a side"
                )
        except (IsthmusError, OSError) as error:
            skip(path, error)
            continue
        for notice in notices:
            say(f"{path}: {notice}")
        name = path.relative_to(folder).as_posix()
        pictures.append(Picture(path, name, image.width, image.height, _digest(image)))
    if not pictures:
        raise IsthmusError(f"{folder} holds no picture that can be scored")
    return pictures, skipped


def _read(path: Path, max_side: int) -> Image.Image:
    picture = intake.read(path)
    height, width, channels = picture.colour.shape
    top, left = max(height - max_side, 0) // 2, max(width - max_side, 0) // 2
    centre = slice(top, top + max_side), slice(left, left + max_side)
    pixels = picture.colour[centre]
    image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels).convert("RGB")
    if image.size != (width, height):
        notify(f"scoring the central {image.width}x{image.height} of {width}x{height} (see --max-side)")
    if picture.alpha is not None:
        notify("scoring it flattened onto white")
        image = Image.composite(
            image, Image.new("RGB", image.size, "white"), Image.fromarray(picture.alpha[centre])
        )
    return image


def _digest(image: Image.Image) -> str:
    return f"{image.width}x{image.height}:{hashlib.sha256(image.tobytes()).hexdigest()}"


@functools.lru_cache(maxsize=1)  # A picture's trials come one after another.
def _reload(picture: Picture) -> Image.Image:
    with collect_notices():  # They were shown on the first reading.
        image = _read(picture.path, max(picture.width, picture.height))
    if _digest(image) != picture.digest:
        raise IsthmusError(f"{picture.path} changed during the evaluation")
    return image
