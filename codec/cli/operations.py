"""Compressing and decompressing as the command line sees them: bytes to bytes, and names to names."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import isthmus
from isthmus.cli.jobs import Converted
from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format import container
from isthmus.format.limits import MAX_PIXELS, check_dimensions
from isthmus.format.metadata import digest_of
from isthmus.format.models import resolve_model
from isthmus.format.signatures import PREFIX_BYTES
from isthmus.pictures import output
from isthmus.pictures.delivery import ORIGINAL, Rendition
from isthmus.system.notices import collect_notices, notify
from isthmus.system.terminal import read_input

if TYPE_CHECKING:
    from isthmus.format.models import Model

SUFFIX = ".isth"
PEAK_BYTES_PER_PIXEL = 40
PICTURE_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".jxl"),
}
_SIDECAR = "._"  # how macOS's companions to real files begin


class Unfit(Exception):
    """Why an output that exists cannot stand for the one that was asked for."""


@dataclass(frozen=True)
class Compression:
    verb: ClassVar[str] = "compressed"
    input_kind: ClassVar[str] = "pictures"
    copies_refusals: ClassVar[bool] = True

    model: "Model | str | None"
    max_pixels: int = MAX_PIXELS
    options: dict[str, Any] = field(default_factory=dict)  # the other arguments of `compress`

    def convert(self, data: bytes, threads: int | None) -> Converted:
        with collect_notices() as notices:
            compressed = isthmus.compress(
                data, model=self.model, threads=threads, max_pixels=self.max_pixels, **self.options
            )
        if len(compressed) > len(data):
            notices.append(
                f"the output is larger than the input: {len(compressed):,} bytes against {len(data):,}"
            )
        header = container.read_header(compressed)
        return Converted(compressed, header.width, header.height, tuple(notices))

    def check_start(self, start: bytes) -> None:
        """Raise if no file that begins like this can be converted."""
        from isthmus.pictures.intake.files import identify_picture

        identify_picture(start)

    def memory_needed(self, data: bytes) -> int:
        from isthmus.pictures import intake, stored_jpeg

        width, height = (stored_jpeg if data.startswith(stored_jpeg.START) else intake).measure(
            data, self.max_pixels
        )
        return PEAK_BYTES_PER_PIXEL * width * height

    def check_output(self, data: bytes, target: Path) -> bool:
        """Raises Unfit. Returns whether `target` is proved to have been made from `data`."""
        try:
            file = container.File(read_input(str(target), container.read_header))
            digest = file.metadata().digest
        except (DamagedFileError, UnsupportedFormatError) as error:
            raise Unfit(str(error)) from None
        if digest and digest != digest_of(data):
            raise Unfit("it was made from other content")
        asked = 0 if self.options.get("lossless") else self.options.get("max_error")
        if asked is not None and (file.header.max_error is None or file.header.max_error > asked):
            if digest:
                raise Unfit("it is less exact than was asked")
            notify(f"skipped, but {target} is less exact than was asked")
        return bool(digest)

    def name_alone(self, source: Path, data: bytes) -> str:
        return source.name + SUFFIX if is_isth(source.name) else source.stem + SUFFIX

    def name_in_batch(self, source: Path, data: bytes | None = None) -> str:
        """The extension stays, so that a.png and a.jpg never meet, whichever run each is in."""
        return source.name + SUFFIX

    def takes_name_of(self, other: Path) -> Path | None:
        """The input whose output would have the name of this file's copy."""
        return other.with_suffix("") if is_isth(other.name) and other.with_suffix("").is_file() else None

    def is_output_name(self, name: str) -> bool:
        return is_isth(name)

    def passes_over(self, name: str) -> bool:
        """Whether a file that the user named is left out of a batch, as `*` matches earlier outputs."""
        return is_isth(name)

    def considers(self, name: str) -> bool:
        """Whether a file of this name, met in a folder, is counted at all."""
        return not is_isth(name)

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
    copies_refusals: ClassVar[bool] = False

    model: "Model | str | None"
    rendition: Rendition
    partial: bool = False
    max_pixels: int = MAX_PIXELS
    mirrors: bool = False  # the whole tree is being restored, so originals keep their very names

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

    def check_output(self, data: bytes, target: Path) -> bool:
        """Only a restored JPEG can be proved, since any other format has many right files."""
        if target.stat().st_size == 0:
            raise Unfit("it is empty")
        header = container.read_header(data)
        if self.rendition.strip or not (header.is_original and self.rendition.restores(header)):
            return False
        digest = container.File(data).metadata().digest
        if digest and digest != digest_of(target.read_bytes()):
            raise Unfit("it is not the JPEG that was stored")
        return bool(digest)

    def name_alone(self, source: Path, data: bytes) -> str:
        return self._naming(source, data)[0]

    def name_in_batch(self, source: Path, data: bytes | None = None) -> str:
        """a.png.isth has the first claim to a.png; beside it, a.isth becomes a.png.png.

        Until `data` is known, an original's name is a guess.
        """
        name, extension = self._naming(source, data)
        while name != source.stem and os.path.lexists(source.with_name(name + SUFFIX)):
            name += extension
        return name

    def _naming(self, source: Path, data: bytes | None) -> tuple[str, str]:
        """The name, and the format's usual extension."""
        stem, keeps_name = source.stem if is_isth(source.name) else source.name, False
        if self.rendition.format != ORIGINAL:
            extensions = output.FORMATS[self.rendition.format].extensions
        elif data is None:
            extensions, keeps_name = (".png",), True
        else:
            from isthmus.pictures import original

            file = container.File(data)
            extensions = original.format_of(file).extensions
            keeps_name = original.is_as_it_came(file) and (self.mirrors or Path(stem).suffix[1:2].isalpha())
        is_named = is_isth(source.name) and (keeps_name or stem.lower().endswith(extensions))
        return stem if is_named else stem + extensions[0], extensions[0]

    def takes_name_of(self, other: Path) -> Path | None:
        rival = other.with_name(other.name + SUFFIX)
        return rival if os.path.lexists(rival) and self.name_in_batch(rival) == other.name else None

    def is_output_name(self, name: str) -> bool:
        return Path(name).suffix.lower() in PICTURE_SUFFIXES

    def passes_over(self, name: str) -> bool:
        return False  # a picture may be an original, and as an input it is safe from --force

    def considers(self, name: str) -> bool:
        return is_isth(name) and not name.startswith(_SIDECAR)

    def accepts(self, source: Path) -> bool:
        return source.is_file() or not source.exists()


Operation = Compression | Decompression


def is_isth(name: str) -> bool:
    return name.lower().endswith(SUFFIX)
