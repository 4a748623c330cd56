"""Taking the samples out of a Pillow image, with our errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile

from isthmus.errors import DamagedFileError, IsthmusError, LimitError, OptionError
from isthmus.format.metadata import Metadata
from isthmus.pictures import palette
from isthmus.pictures.bands import bands
from isthmus.pictures.intake.decoded import Decoded, Loss
from isthmus.pictures.origin import WHITE

_STORED_MODES = ("L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "LAB", "I", "F")
_PLAIN_MODES = {"1": "L", "La": "LA", "RGBa": "RGBA"}  # any other becomes RGB


def take(image: ImageFile.ImageFile) -> Decoded:
    """Callers name the reader: `Image.open` would apply Pillow's limit, try others, and hide the cause."""
    load_whole(image)
    return from_image(image)


def decode(image: Image.Image, stream: bytes, codec: str, *arguments: object) -> np.ndarray:
    """Fills `image` by one of Pillow's decoders alone, without the reader that would parse the file again."""
    image.frombytes(stream, codec, arguments)
    return _to_array(image)


def load_whole(image: Image.Image) -> None:
    """Load it, whatever the program has set Pillow's LOAD_TRUNCATED_IMAGES to."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or image.format == "PNG":
        image.load()
        return

    def read(count: int) -> bytes:
        if image.fp and (block := image.fp.read(count)):
            return block
        raise EOFError

    vars(image)["load_read"] = read
    try:
        image.load()
    finally:
        del vars(image)["load_read"]


def from_image(image: Image.Image) -> Decoded:
    """From a loaded image, which is not changed."""
    mode, key = image.mode, image.info.get("transparency")
    is_stored = mode in _STORED_MODES or mode.startswith("I;16")
    samples = _to_array(image if is_stored else image.convert(_PLAIN_MODES.get(mode, "RGB")))
    decoded = Decoded(samples, Metadata.from_info(image.info), 65535 if mode.startswith("I") else 255)
    if mode == "1":
        decoded.facts[WHITE] = "1"
    if mode == "CMYK" or mode == "LAB":
        decoded.model = "CMYK" if mode == "CMYK" else "LAB"
    elif mode in ("P", "PA"):
        decoded.palette = palette.of_image(image)
    elif mode in ("La", "RGBa"):
        decoded.losses.append(Loss("the picture's alpha is premultiplied"))
    elif mode in ("YCbCr", "HSV"):
        decoded.losses.append(Loss(f"the picture is {mode}"))
    elif mode == "RGB" and isinstance(key, tuple) and len(key) == 3:
        # A key of 16 bits comes with samples of which only the high bytes are left.
        decoded.key = tuple(value >> 8 for value in key) if max(key) > 255 else key
    elif isinstance(key, int) and samples.shape[2] == 1 and mode != "F":
        decoded.key = (255 * bool(key) if mode == "1" else key,)
    return decoded


def _to_array(image: Image.Image) -> np.ndarray:
    """[height, width, channels]. `np.asarray` would copy all of it twice, out of cache."""
    first = np.atleast_3d(np.asarray(Image.new(image.mode, (1, 1))))
    pixels = np.empty((image.height, image.width, first.shape[2]), first.dtype.newbyteorder("="))
    for rows in bands(image.height, image.width):
        band = Image.new(image.mode, (image.width, rows.stop - rows.start), None)
        band.paste(image, (0, -rows.start))  # Unlike `crop`, this is not subject to Pillow's pixel limit.
        pixels[rows] = np.atleast_3d(np.asarray(band))
    return pixels


@contextmanager
def our_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (IsthmusError, MemoryError, Warning):
        raise
    except Image.DecompressionBombError as error:
        raise LimitError(f"the {name} is over Pillow's own limit, Image.MAX_IMAGE_PIXELS") from error
    except Exception as error:  # Decoders raise a dozen types for a bad file.
        cause = re.sub(r"[^ -~]+", " ", str(error)).strip()[:200] or type(error).__name__
        if re.search("^EOFError$|[Tt]runcated|not enough image data|unpack(_from)? requires", cause):
            raise DamagedFileError(f"the {name} is cut short") from error
        if "not identified by this driver" in cause:
            raise DamagedFileError(f"the {name} is damaged: its header is invalid") from error
        if "closed image" in cause:
            raise OptionError("the image has been closed") from error
        raise DamagedFileError(f"the {name} is damaged, or of a kind that cannot be read: {cause}") from error
