"""Having Pillow's decoders write straight into an array, which saves allocating and copying a picture."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from isthmus.pictures.bands import bands

# The bytes that Pillow gives a pixel.
PIXEL_BYTES = {"1": 1, "L": 1, "P": 1, "I;16": 2, "RGB": 4, "RGBA": 4, "CMYK": 4}


def fill(mode: str, size: tuple[int, int], write: Callable[[Any], None]) -> np.ndarray:
    """uint8 [height, width, bytes a pixel], once `write` has filled the core image that it is given."""
    width, height = size
    memory = np.zeros(height * width * PIXEL_BYTES[mode], np.uint8)
    write(
        Image.core.map_buffer(
            memory, size, "raw", 0, ("L" if mode == "1" else mode, len(memory) // height, 1)
        )
    )
    if mode != "RGB":
        return memory.reshape(height, width, -1)
    _close_up(memory, width, height)
    with suppress(ValueError):  # Something still refers to it, so the last quarter cannot be given back.
        memory.resize(3 * width * height)
    return memory[: 3 * width * height].reshape(height, width, 3)


def decode(
    mode: str, size: tuple[int, int], codec: str, arguments: tuple, pieces: Iterable[bytes | memoryview]
) -> np.ndarray:
    """Raises EOFError if the pieces run out, and OSError if they are not what the codec expects."""

    def write(core: Any) -> None:
        decoder = Image._getdecoder(mode, codec, arguments)
        decoder.setimage(core, (0, 0, *size))
        try:
            for piece in pieces:
                used, status = decoder.decode(piece)
                if used < 0 and status < 0:
                    raise OSError("its picture data is invalid")
                if used < 0:
                    return
        finally:
            decoder.cleanup()
        raise EOFError

    return fill(mode, size, write)


def _close_up(memory: np.ndarray, width: int, height: int) -> None:
    """From four bytes a pixel to three, in place. Pillow packs several times as fast as NumPy."""
    for rows in bands(height, width):
        start, stop = rows.start * width, rows.stop * width
        band = Image.frombuffer("RGBX", (width, rows.stop - rows.start), memory[4 * start : 4 * stop])
        memory.data[3 * start : 3 * stop] = band.tobytes("raw", "RGB")
