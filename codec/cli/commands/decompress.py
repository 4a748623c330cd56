"""The decompress command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.converting import Converter, Unfit, inputs_and_output, is_batch, output_options
from isthmus.cli.commands.options import (
    Limits,
    batch_options,
    limit_options,
    loaded,
    model_option,
    texture_option,
)
from isthmus.cli.naming.rules import DecompressedNames
from isthmus.format import container
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.pictures.delivery import ORIGINAL, Rendition
from isthmus.pictures.framing import FITS, GRAVITIES, MAX_DPR
from isthmus.pictures.output import FORMAT_BY_EXTENSION, FORMATS, format_named
from isthmus.system.exclusions import Exclusions
from isthmus.system.suffixes import SUFFIX


class _Format(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(format_named(value), param, ctx)


@click.command()
@inputs_and_output
@click.option(
    "--format",
    "format_name",
    type=_Format([*FORMATS, ORIGINAL]),
    metavar="FORMAT",
    help=f"One of {', '.join(FORMATS)} or {ORIGINAL}.  [default: by the output's extension, or png]",
)
@click.option(
    "--scale",
    type=click.Choice([1, 2, 4, 8, 16, 32]),
    default=1,
    help="Decode a thumbnail, smaller by this factor, in a fraction of the time.",
)
@click.option("--width", type=click.IntRange(1), metavar="PIXELS", help="Shrink to fit this width.")
@click.option("--height", type=click.IntRange(1), metavar="PIXELS", help="Shrink to fit this height.")
@click.option(
    "--fit",
    type=click.Choice(FITS),
    default="inside",
    show_default=True,
    help="Keep the whole picture, or crop it to cover both the width and the height.",
)
@click.option(
    "--gravity",
    type=click.Choice(list(GRAVITIES)),
    default="center",
    metavar="SIDE",
    help="The part that cover keeps: north, northeast, east and so on.  [default: center]",
)
@click.option(
    "--dpr", type=float, default=1, metavar=f"1..{MAX_DPR}", help="Multiply the width and the height."
)
@click.option(
    "-q",
    "--quality",
    type=click.IntRange(0, 100),
    metavar="0..100",
    help="For JPEG, AVIF or WebP, on its own scale.  [default: 95, 90, lossless]",
)
@click.option("--strip", is_flag=True, help="Drop EXIF and XMP, GPS included. Colour stays right.")
@click.option("--partial", is_flag=True, help="Accept the first part of a file, and decode what it holds.")
@texture_option
@model_option
@output_options
@limit_options
@batch_options
def decompress(
    inputs: tuple[str, ...],
    output: str | None,
    format_name: str | None,
    partial: bool,
    model: str | None,
    copy_others: bool,
    update: bool,
    force: bool,
    limits: Limits,
    batch: Batch,
    exclusions: Exclusions,
    **rendition: Any,
) -> None:
    """Decompress .isth files to ordinary pictures.

    Each INPUT is a .isth file, a folder of them, or - for standard input.

    \b
    Examples:
      isthmus decompress photo.isth -o restored.png
      isthmus decompress photo.isth -o avatar.webp --width 96 --height 96 --fit cover
      isthmus decompress smaller/ -o thumbnails/ --width 300 --format jpeg -q 80 --strip
      head -c 4000 photo.isth | isthmus decompress - --partial > preview.png
    """
    extension = "" if is_batch(inputs, output) else Path(output or "").suffix.lower()
    format_name = format_name or FORMAT_BY_EXTENSION.get(extension or ".png")
    if format_name is None:
        raise click.UsageError(
            f"cannot write '{extension}' files; give --format, one of {', '.join(FORMATS)}"
        )
    codec = Decompression(loaded(model), limits, Rendition(format_name, **rendition), partial)
    names = DecompressedNames(format_name, mirrors=copy_others)
    Converter(codec, names, inputs, output, batch, exclusions, force, update, copy_others).run()


@dataclass(frozen=True)
class Decompression:
    model: Model | None
    limits: Limits
    rendition: Rendition
    partial: bool = False

    verb = "decompressed"
    input_kind = f"{SUFFIX} files"
    copies_refusals = False

    def run(self, data: bytes, threads: int) -> tuple[bytes, tuple[int, int] | None]:
        delivered = self.rendition.deliver(
            data, threads, model=self.model, partial=self.partial, **self.limits
        )
        return delivered.file, delivered.size if container.read_header(data).has_picture else None

    def memory_needed(self, data: bytes) -> int:
        max_pixels = self.limits["max_pixels"]
        return self.rendition.memory(data, 1, model=self.model, partial=self.partial, max_pixels=max_pixels)

    def check_start(self, start: bytes) -> None:
        container.read_header(start)

    def check_output(self, data: bytes, target: Path) -> bool:
        """Only a restored file can be proved, since a picture has many right files in any format."""
        header = container.read_header(data)
        is_restored = header.is_original and self.rendition.restores(header) and not self.rendition.strip
        digest = container.File(data).metadata().digest if is_restored else b""
        if not digest and target.stat().st_size == 0:
            raise Unfit("it is empty")
        if digest and digest != digest_of(target.read_bytes()):
            raise Unfit("it is not the file that was stored")
        return bool(digest)
