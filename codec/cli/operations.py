"""Compressing and decompressing as the command line sees them: bytes to bytes, and names to names."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import isthmus
from isthmus.cli.jobs import Converted
from isthmus.errors import UnsupportedFormatError
from isthmus.format import container
from isthmus.format.limits import check_dimensions
from isthmus.format.models import resolve_model
from isthmus.format.signatures import PREFIX_BYTES
from isthmus.pictures import output
from isthmus.pictures.delivery import Rendition
from isthmus.system.notices import collect_notices

if TYPE_CHECKING:
    from isthmus.format.models import Model

SUFFIX = ".isth"
PEAK_BYTES_PER_PIXEL = 40
PICTURE_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".jxl"),
}
_SIDECAR = "._"  # how macOS's companions to real files begin


@dataclass(frozen=True)
class Compression:
    verb: ClassVar[str] = "compressed"
    input_kind: ClassVar[str] = "pictures"

    model: "Model | str | None"
    quality: float
    tune: str
    target_size: int | None
    strip: bool
    max_pixels: int

    def convert(self, data: bytes, threads: int | None) -> Converted:
        with collect_notices() as notices:
            compressed = isthmus.compress(
                data,
                quality=self.quality,
                tune=self.tune,
                model=self.model,
                threads=threads,
                target_size=self.target_size,
                strip=self.strip,
                max_pixels=self.max_pixels,
            )
        header = container.read_header(compressed)
        return Converted(compressed, header.width, header.height, tuple(notices))

    def check_start(self, start: bytes) -> None:
        """Raise if no file that begins like this can be converted."""
        from isthmus.pictures.intake.files import identify_picture

        identify_picture(start)

    def memory_needed(self, data: bytes) -> int:
        from isthmus.pictures.intake import measure

        width, height = measure(data, self.max_pixels)
        return PEAK_BYTES_PER_PIXEL * width * height

    def name_alone(self, source: Path) -> str:
        return source.name + SUFFIX if _is_isth(source.name) else source.stem + SUFFIX

    def name_in_batch(self, source: Path) -> str:
        """The extension stays, so that a.png and a.jpg never meet, whichever run each is in."""
        return source.name + SUFFIX

    def is_output_name(self, name: str) -> bool:
        return _is_isth(name)

    def passes_over(self, name: str) -> bool:
        """Whether a file that the user named is left out of a batch, as `*` matches earlier outputs."""
        return _is_isth(name)

    def considers(self, name: str) -> bool:
        """Whether a file of this name, met in a folder, is counted at all."""
        return not _is_isth(name)

    def accepts(self, source: Path) -> bool:
        """Whether a file met in a folder is a picture, or by its name should have been one."""
        if source.suffix.lower() in PICTURE_SUFFIXES and not source.name.startswith(_SIDECAR):
            return source.is_file() or not source.exists()
        if not source.is_file():
            return False
        with source.open("rb") as file:
            try:
                self.check_start(file.read(PREFIX_BYTES))
            except UnsupportedFormatError:
                return False
        return True


@dataclass(frozen=True)
class Decompression:
    verb: ClassVar[str] = "decompressed"
    input_kind: ClassVar[str] = f"{SUFFIX} files"

    model: "Model | str | None"
    rendition: Rendition
    partial: bool
    max_pixels: int

    def convert(self, data: bytes, threads: int | None) -> Converted:
        model = None if self.model is None else resolve_model(self.model)
        with collect_notices() as notices:
            file, size, _ = self.rendition.deliver(
                data, threads, model=model, partial=self.partial, max_pixels=self.max_pixels
            )
        return Converted(file, *size, tuple(notices))

    def check_start(self, start: bytes) -> None:
        container.read_header(start)

    def memory_needed(self, data: bytes) -> int:
        header = container.read_header(data)
        check_dimensions(header.width, header.height, self.max_pixels)
        return (
            PEAK_BYTES_PER_PIXEL * header.width * header.height // self.rendition.decoding_scale(header) ** 2
        )

    def name_alone(self, source: Path) -> str:
        extensions = output.FORMATS[self.rendition.format].extensions
        if not _is_isth(source.name):
            return source.name + extensions[0]
        return source.stem if source.stem.lower().endswith(extensions) else source.stem + extensions[0]

    def name_in_batch(self, source: Path) -> str:
        """a.png.isth has the first claim to a.png; beside it, a.isth becomes a.png.png."""
        name = self.name_alone(source)
        while name != source.stem and os.path.lexists(source.with_name(name + SUFFIX)):
            name += output.FORMATS[self.rendition.format].extensions[0]
        return name

    def is_output_name(self, name: str) -> bool:
        return Path(name).suffix.lower() in PICTURE_SUFFIXES

    def passes_over(self, name: str) -> bool:
        return False  # a picture may be an original, and as an input it is safe from --force

    def considers(self, name: str) -> bool:
        return _is_isth(name) and not name.startswith(_SIDECAR)

    def accepts(self, source: Path) -> bool:
        return source.is_file() or not source.exists()


Operation = Compression | Decompression


def _is_isth(name: str) -> bool:
    return name.lower().endswith(SUFFIX)
