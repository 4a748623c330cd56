"""Rate-distortion curves that others have published, read from a JSON file."""

import json
import math
from pathlib import Path

from isthmus.errors import OptionError
from isthmus.evaluation.bd_rate import Curve

MAX_BYTES = 1_000_000


def read_published(path: Path) -> dict[str, Curve]:
    """Each curve's name and its (bits per pixel, PSNR) points."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise OptionError(f"{path} is over {MAX_BYTES} bytes, the limit for published curves")
    try:
        curves: dict[str, Curve] = {
            name: sorted((float(rate), float(psnr)) for rate, psnr in points)
            for name, points in json.loads(text)["curves"].items()
        }
    except json.JSONDecodeError as error:
        raise OptionError(f"{path} is not JSON: {error}") from None
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise OptionError(
            f'{path} is not JSON of the form {{"curves": {{"NAME": [[bits per pixel, PSNR], ...]}}}}'
        ) from None
    for name, points in curves.items():
        if len(points) < 2 or not all(0 < value < math.inf for point in points for value in point):
            raise OptionError(f"{path}: the curve {name!r} needs two or more points of positive numbers")
    return curves
