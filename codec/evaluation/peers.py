"""The codecs that Isthmus is compared with, each on one thread, from RGB pixels to a whole file and back."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import PIL
from PIL import AvifImagePlugin, Image, features

from isthmus.errors import OptionError


class Codec(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> Sequence[float]:
        """The points of its rate-distortion curve, from small files to large."""

    @property
    def ladder(self) -> Sequence[float]:
        """Every setting worth trying in a search for a file size, from small files to large."""

    def describe(self) -> str:
        """The version and options: all that decides its output, besides the picture and the setting."""

    def encode(self, image: Image.Image, setting: float) -> bytes: ...

    def decode(self, data: bytes) -> Image.Image: ...


@dataclass(frozen=True)
class PillowPeer:
    """A format that Pillow writes; a setting is Pillow's `quality`."""

    name: str
    format: str
    options: Mapping[str, Any]
    settings: Sequence[float]
    ladder: Sequence[float] = range(101)

    def describe(self) -> str:
        library = features.version({"JPEG": "jpg"}.get(self.format, self.format.lower()))
        if library is None:
            raise OptionError(
                f"this Pillow was built without {self.format}: leave {self.name} out of --peers"
            )
        return f"Pillow {PIL.__version__}, {self.format} library {library}, {dict(self.options)}"

    def encode(self, image: Image.Image, setting: float) -> bytes:
        file = io.BytesIO()
        image.save(file, self.format, quality=round(setting), **self.options)
        return file.getvalue()

    def decode(self, data: bytes) -> Image.Image:
        # A global, read on opening, is Pillow's only control over the AVIF decoder's threads.
        threads, AvifImagePlugin.DEFAULT_MAX_THREADS = AvifImagePlugin.DEFAULT_MAX_THREADS, 1
        try:
            image = Image.open(io.BytesIO(data), formats=[self.format])
        finally:
            AvifImagePlugin.DEFAULT_MAX_THREADS = threads
        image.load()
        return image


@dataclass(frozen=True)
class JpegXlPeer:
    """libjxl at its default effort; a setting is a Butteraugli distance."""

    name: str = "jxl"
    effort: int = 7
    settings: Sequence[float] = (10, 6, 3.7, 2.2, 1.3, 0.7)
    ladder: Sequence[float] = tuple(round(25 * 0.96**rung, 3) for rung in range(128))

    def describe(self) -> str:
        import imagecodecs

        return f"{imagecodecs.jpegxl_version()}, effort {self.effort}"

    def encode(self, image: Image.Image, setting: float) -> bytes:
        import imagecodecs

        return bytes(
            imagecodecs.jpegxl_encode(
                np.asarray(image), distance=setting, lossless=not setting, effort=self.effort, numthreads=1
            )
        )

    def decode(self, data: bytes) -> Image.Image:
        import imagecodecs

        return Image.fromarray(imagecodecs.jpegxl_decode(data, numthreads=1))


_AVIF = {"max_threads": 1}
_AVIF_PSNR = {**_AVIF, "subsampling": "4:4:4", "advanced": {"tune": "psnr"}}
_AVIF_QUALITIES = (22, 36, 50, 65, 80, 90)

PEERS: dict[str, Codec] = {
    peer.name: peer
    for peer in (
        PillowPeer("jpeg", "JPEG", {"optimize": True}, (15, 30, 50, 70, 85, 94)),
        PillowPeer("webp", "WEBP", {"method": 6}, (10, 30, 55, 78, 88, 95)),
        PillowPeer("avif", "AVIF", _AVIF, _AVIF_QUALITIES),
        PillowPeer("avif-psnr", "AVIF", _AVIF_PSNR, (18, 35, 50, 65, 78, 88)),
        PillowPeer("avif-speed9", "AVIF", {**_AVIF, "speed": 9}, _AVIF_QUALITIES),
        JpegXlPeer(),
    )
}
