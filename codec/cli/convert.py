"""The compress and decompress commands: their options, and what the options may not combine into."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from isthmus.cli import dispatch
from isthmus.cli.operations import PICTURE_SUFFIXES, SUFFIX, Compression, Decompression
from isthmus.errors import OptionError
from isthmus.format.encoding import CODINGS
from isthmus.format.limits import MAX_ERROR, MAX_PIXELS
from isthmus.pictures.delivery import ORIGINAL, Rendition
from isthmus.pictures.output import FORMAT_BY_EXTENSION, FORMATS, format_named
from isthmus.system.options import parse_size

Command = Callable[..., None]

# Files that cannot be read are reported one by one, so click is not to check them.
PATH = click.Path(readable=False, allow_dash=True)

_EXCLUSIVE = (
    ("quality", "target_size"),
    ("quality", "lossless"),
    ("quality", "max_error"),
    ("lossless", "max_error"),
    *((other, "target_score") for other in ("quality", "target_size", "lossless", "max_error")),
)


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


def _with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def work_options(command: Command) -> Command:
    """Those of every command that works through files."""
    return _with_options(
        command,
        click.option("--model", type=PATH, metavar="MODEL", help="A model file, or a shipped model's name."),
        click.option(
            "--max-pixels",
            type=_Size(),
            default=MAX_PIXELS,
            metavar="N",
            help=f"Refuse larger pictures.  [default: {MAX_PIXELS // 10**6}M]",
        ),
        click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"),
        click.option(
            "--ray",
            metavar="ADDRESS",
            help="Work on a Ray cluster: ray://HOST:PORT, local, or from one of its nodes HOST:PORT or auto.",
        ),
        click.option("--strict", is_flag=True, help="Make each warning a failure that writes nothing."),
        click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file."),
        click.option("--quiet", is_flag=True, help="Print no progress, warnings or summary."),
    )


def _shared_options(command: Command) -> Command:
    return _with_options(
        command,
        click.option("--copy-others", is_flag=True, help="Copy a folder's other files as they are."),
        click.option("--update", is_flag=True, help="Replace outputs that are damaged or of other content."),
        click.option("-f", "--force", is_flag=True, help="Replace outputs that exist."),
        work_options,
    )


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
    "--target-score",
    type=float,
    metavar="0..100",
    help="The smallest file with this SSIMULACRA 2 score, in place of a quality.",
)
@click.option("--lossless", is_flag=True, help="Keep every sample, and a JPEG byte for byte.")
@click.option("--max-error", type=click.IntRange(0, MAX_ERROR), metavar="N", help="No sample is off by more.")
@click.option(
    "--coding", type=click.Choice(CODINGS), default="auto", show_default=True, help="The kind of picture."
)
@click.option("--drop-hidden", is_flag=True, help="Let the encoder choose the colours under alpha 0.")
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
def compress(ctx: click.Context, /, model: str | None, max_pixels: int, **options: Any) -> None:
    """Compress pictures to .isth files.

    Each INPUT is a picture, a folder of them, or - for standard input.

    \b
    Examples:
      isthmus compress photo.png                   # writes photo.isth
      isthmus compress photo.jpg -o small.isth --target-size 50k --strip
      isthmus compress photos/ -o archive/ -q 85   # run it again to resume
      isthmus compress photos/ -o archive/ --lossless --copy-others
      isthmus compress - < photo.png > photo.isth
    """
    request = dispatch.Request(**{field.name: options.pop(field.name) for field in fields(dispatch.Request)})
    options = {name: value for name, value in options.items() if value is not None and value is not False}
    for first, second in _EXCLUSIVE:
        if first in options and second in options:
            ctx.fail(f"give --{first} or --{second}, not both".replace("_", "-"))
    for name in "quality", "target_score":
        if not 0 <= options.get(name, 0) <= 100:
            ctx.fail(f"--{name.replace('_', '-')} is from 0 to 100, not {options[name]:g}")
    if options["coding"] == "graphics" and (model or options["tune"] != "perceptual"):
        ctx.fail("--coding graphics takes no --model or --tune")
    if not request.is_batch and Path(request.output or "").suffix.lower() in PICTURE_SUFFIXES:
        ctx.fail(f"compress writes {SUFFIX} files, so {request.output} would be a misleading name")
    ctx.exit(dispatch.run(Compression(model, max_pixels, options), request))


@click.command()
@_inputs_and_output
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
      isthmus decompress archive/ -o photos/ --format original --copy-others
      head -c 4000 photo.isth | isthmus decompress - --partial > preview.png
    """
    request = dispatch.Request(**options)
    extension = "" if request.is_batch else Path(request.output or "").suffix.lower()
    format_name = format_name or FORMAT_BY_EXTENSION.get(extension or ".png")
    if format_name is None:
        ctx.fail(f"cannot write '{extension}' files; give --format, one of {', '.join(FORMATS)}")
    rendition = Rendition(format_name, scale, width, height, quality, strip)
    ctx.exit(dispatch.run(Decompression(model, rendition, partial, max_pixels, request.copy_others), request))
