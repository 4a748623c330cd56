"""The names that compress and decompress take, and those that they give."""

import os
from dataclasses import dataclass
from pathlib import Path

from isthmus.errors import UnsupportedFormatError
from isthmus.format import container
from isthmus.format.signatures import PREFIX_BYTES
from isthmus.pictures import output
from isthmus.pictures.delivery import ORIGINAL
from isthmus.system.suffixes import PICTURE_SUFFIXES, SUFFIX, is_isth

_SIDECAR = "._"  # how macOS's companions to real files begin


@dataclass(frozen=True)
class CompressedNames:
    takes_any_file: bool = False  # and not only pictures

    def name_alone(self, source: Path, data: bytes) -> str:
        """The extension stays where the output has no record of it."""
        is_recorded = not self.takes_any_file or source.suffix.lower() in (".png", ".jpg", ".jpeg")
        keeps_extension = is_isth(source.name) or not is_recorded
        return source.name + SUFFIX if keeps_extension else source.stem + SUFFIX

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
        from isthmus.pictures.intake.files import identify_picture

        has_suffix = source.suffix.lower() in PICTURE_SUFFIXES and not source.name.startswith(_SIDECAR)
        if has_suffix or self.takes_any_file:
            return source.is_file() or not source.exists()
        if not source.is_file():
            return False
        with source.open("rb") as file:
            try:
                identify_picture(file.read(PREFIX_BYTES))
            except UnsupportedFormatError:
                return False
        return True


@dataclass(frozen=True)
class DecompressedNames:
    """Its methods mean what those of CompressedNames do."""

    format: str = "png"
    mirrors: bool = False  # the whole tree is being restored, so originals keep their very names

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

    def _naming(self, source: Path, data: bytes | None) -> tuple[str, str]:
        """The name, and the format's usual extension."""
        stem = source.stem if is_isth(source.name) else source.name
        keeps_name = False
        if self.format != ORIGINAL:
            extensions = output.FORMATS[self.format].extensions
        elif data is None:
            extensions, keeps_name = (".png",), True
        else:
            from isthmus.pictures import original

            file = container.File(data)
            extensions = original.format_of(file).extensions
            has_extension = Path(stem).suffix[1:2].isalpha()
            needs_none = self.mirrors or has_extension or not file.header.has_picture
            keeps_name = original.is_as_it_came(file) and needs_none
        is_named = is_isth(source.name) and (keeps_name or stem.lower().endswith(extensions))
        return stem if is_named else stem + extensions[0], extensions[0]


Names = CompressedNames | DecompressedNames
