"""The compress and decompress commands: their options, and what the options may not combine into."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from isthmus.cli import dispatch
from isthmus.cli.operations import PICTURE_SUFFIXES, SUFFIX, Compression, Decompression
from isthmus.errors import OptionError
from isthmus.format.limits import MAX_PIXELS
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.output import FORMAT_BY_EXTENSION, FORMATS, format_named
from isthmus.system.options import parse_size

Command = Callable[..., None]

# Files that cannot be read are reported one by one, so click is not to check them.
PATH = click.Path(readable=False, allow_dash=True)


class _Size(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_size(str(value))
        except OptionError as error:
            self.fail(str(error), param, ctx)


class _Format(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(format_named(value), param, ctx)


def _inputs_and_output(command: Command) -> Command:
    output = click.option(
        "-o",
        "--output",
        type=PATH,
        metavar="PATH",
        help="File, folder, or - for standard output.  [default: beside the input]",
    )
    return click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...")(output(command))


def _shared_options(command: Command) -> Command:
    options = [
        click.option("--model", type=PATH, metavar="MODEL", help="A model file, or a shipped model's name."),
        click.option(
            "--max-pixels",
            type=_Size(),
            default=MAX_PIXELS,
            metavar="N",
            help=f"Refuse larger pictures.  [default: {MAX_PIXELS // 10**6}M]",
        ),
        click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"),
        click.option("--ray", metavar="ADDRESS", help="Convert on a Ray cluster: HOST:PORT, auto or local."),
        click.option("-f", "--force", is_flag=True, help="Replace outputs that exist."),
        click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file."),
        click.option("--quiet", is_flag=True, help="Print no progress, warnings or summary."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@_inputs_and_output
@click.option(
    "-q",
    "--quality",
    type=float,
    metavar="0..100",
    help="About the SSIMULACRA 2 score from 30 to 90; 100 is near-lossless.  [default: 75]",
)
@click.option(
    "--target-size", type=_Size(), help="Fill this many bytes (20000, 200k, 1.5M), in place of a quality."
)
@click.option(
    "--tune",
    type=click.Choice(["perceptual", "psnr"]),
    default="perceptual",
    show_default=True,
    help="What the model was trained for.",
)
@click.option("--strip", is_flag=True, help="Drop EXIF and XMP, GPS included. Colour stays right.")
@_shared_options
@click.pass_context
def compress(
    ctx: click.Context,
    /,
    quality: float | None,
    target_size: int | None,
    tune: str,
    strip: bool,
    model: str | None,
    max_pixels: int,
    **options: Any,
) -> None:
    """Compress pictures to .isth files.

    Each INPUT is a picture, a folder of them, or - for standard input.

    \b
    Examples:
      isthmus compress photo.png                   # writes photo.isth
      isthmus compress photo.jpg -o small.isth --target-size 50k --strip
      isthmus compress photos/ -o archive/ -q 85   # run it again to resume
      isthmus compress - < photo.png > photo.isth
    """
    if quality is not None and target_size is not None:
        ctx.fail("give --quality or --target-size, not both")
    if quality is not None and not 0 <= quality <= 100:
        ctx.fail(f"--quality is from 0 to 100, not {quality:g}")
    request = dispatch.Request(**options)
    if not request.is_batch and Path(request.output or "").suffix.lower() in PICTURE_SUFFIXES:
        ctx.fail(f"compress writes {SUFFIX} files, so {request.output} would be a misleading name")
    operation = Compression(model, 75 if quality is None else quality, tune, target_size, strip, max_pixels)
    ctx.exit(dispatch.run(operation, request))


@click.command()
@_inputs_and_output
@click.option(
    "--format",
    "format_name",
    type=_Format(FORMATS),
    metavar="FORMAT",
    help=f"One of {', '.join(FORMATS)}.  [default: by the output's extension, or png]",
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
    "-q",
    "--quality",
    type=click.IntRange(0, 100),
    metavar="0..100",
    help="For JPEG, AVIF or WebP, on its own scale.  [default: 95, 90, lossless]",
)
@click.option("--strip", is_flag=True, help="Drop EXIF and XMP, GPS included. Colour stays right.")
@click.option("--partial", is_flag=True, help="Accept the first part of a file, and decode what it holds.")
@_shared_options
@click.pass_context
def decompress(
    ctx: click.Context,
    /,
    format_name: str | None,
    scale: int,
    width: int | None,
    height: int | None,
    quality: int | None,
    strip: bool,
    partial: bool,
    model: str | None,
    max_pixels: int,
    **options: Any,
) -> None:
    """Decompress .isth files to ordinary pictures.

    Each INPUT is a .isth file, a folder of them, or - for standard input.

    \b
    Examples:
      isthmus decompress photo.isth -o restored.png
      isthmus decompress archive/ -o thumbnails/ --width 300 --format jpeg -q 80 --strip
      head -c 4000 photo.isth | isthmus decompress - --partial > preview.png
    """
    request = dispatch.Request(**options)
    extension = "" if request.is_batch else Path(request.output or "").suffix.lower()
    format_name = format_name or FORMAT_BY_EXTENSION.get(extension or ".png")
    if format_name is None:
        ctx.fail(f"cannot write '{extension}' files; give --format, one of {', '.join(FORMATS)}")
    rendition = Rendition(format_name, scale, width, height, quality, strip)
    ctx.exit(dispatch.run(Decompression(model, rendition, partial, max_pixels), request))
