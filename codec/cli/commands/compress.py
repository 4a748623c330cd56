"""The compress command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import isthmus
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.converting import (
    Converter,
    CutShort,
    Unfit,
    inputs_and_output,
    is_batch,
    output_options,
    picture_size,
)
from isthmus.cli.commands.options import (
    SIZE,
    Limits,
    batch_options,
    limit_options,
    loaded,
    model_option,
    texture_option,
)
from isthmus.cli.naming.rules import CompressedNames
from isthmus.errors import DamagedFileError, IsthmusError, UnsupportedFormatError
from isthmus.format import container
from isthmus.format.encoding import CODINGS
from isthmus.format.limits import MAX_ERROR
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.pictures.origin import Origin
from isthmus.system.exclusions import Exclusions
from isthmus.system.notices import notify
from isthmus.system.suffixes import PICTURE_SUFFIXES, SUFFIX
from isthmus.system.terminal import read_input

_EXCLUSIVE = (
    ("quality", "target_size"),
    ("quality", "lossless"),
    ("quality", "max_error"),
    ("lossless", "max_error"),
    *((other, "target_score") for other in ("quality", "target_size", "lossless", "max_error")),
    *((other, "reversible") for other in ("quality", "target_size", "target_score", "max_error", "strip")),
    ("drop_hidden", "reversible"),
)


@click.command()
@inputs_and_output
@click.option(
    "-q",
    "--quality",
    type=float,
    metavar="0..100",
    help="About the SSIMULACRA 2 score from 30 to 90; 100 is near-lossless.  [default: 75]",
)
@click.option(
    "--target-size", type=SIZE, help="Fill this many bytes (20000, 200k, 1.5M), in place of a quality."
)
@click.option(
    "--target-score",
    type=float,
    metavar="0..100",
    help="The smallest file with this SSIMULACRA 2 score, in place of a quality.",
)
@click.option("--lossless", is_flag=True, help="Keep every sample, and a JPEG byte for byte.")
@click.option("--reversible", is_flag=True, help="Keep a file of any kind byte for byte, for restore.")
@click.option("--max-error", type=click.IntRange(0, MAX_ERROR), metavar="N", help="No sample is off by more.")
@click.option(
    "--coding", type=click.Choice(CODINGS), default="auto", show_default=True, help="The kind of picture."
)
@click.option("--drop-hidden", is_flag=True, help="Let the encoder choose the colours under alpha 0.")
@click.option("--keep-depth", is_flag=True, help="Keep 9 to 16 bits a sample, and HDR, in a lossy file.")
@click.option(
    "--tune",
    type=click.Choice(["perceptual", "psnr"]),
    default="perceptual",
    show_default=True,
    help="What the model was trained for.",
)
@click.option("--strip", is_flag=True, help="Drop EXIF and XMP, GPS included. Colour stays right.")
@texture_option
@model_option
@output_options
@limit_options
@batch_options
def compress(
    inputs: tuple[str, ...],
    output: str | None,
    texture: bool,
    model: str | None,
    copy_others: bool,
    update: bool,
    force: bool,
    limits: Limits,
    batch: Batch,
    exclusions: Exclusions,
    **options: Any,
) -> None:
    """Compress pictures to .isth files.

    Each INPUT is a picture, a folder of them, or - for standard input. To keep a folder so that its
    originals can be deleted, use `isthmus archive`.

    \b
    Examples:
      isthmus compress photo.png                   # writes photo.isth
      isthmus compress photo.jpg -o small.isth --target-size 50k --strip
      isthmus compress photos/ -o smaller/ -q 85   # run it again to resume
      isthmus compress scan.dcm --reversible       # writes scan.dcm.isth
      isthmus compress - < photo.png > photo.isth
    """
    options = {name: value for name, value in options.items() if value is not None and value is not False}
    _check(options, has_model=model is not None)
    if not is_batch(inputs, output) and Path(output or "").suffix.lower() in PICTURE_SUFFIXES:
        raise click.UsageError(f"compress writes {SUFFIX} files, so {output} would be a misleading name")
    codec = Compression(loaded(model), limits, options | {"texture": texture})
    names = CompressedNames(takes_any_file=codec.is_reversible)
    Converter(codec, names, inputs, output, batch, exclusions, force, update, copy_others).run()


def _check(options: dict[str, Any], *, has_model: bool) -> None:
    """Once, and in the words of the command line. The library would refuse each file in its own."""
    for first, second in _EXCLUSIVE:
        if first in options and second in options:
            raise click.UsageError(f"give {_flag(first)} or {_flag(second)}, not both")
    for name in "quality", "target_score":
        if not 0 <= options.get(name, 0) <= 100:
            raise click.UsageError(f"{_flag(name)} is from 0 to 100, not {options[name]:g}")
    if options["coding"] == "graphics" and (has_model or options["tune"] != "perceptual"):
        raise click.UsageError("--coding graphics takes no --model or --tune")
    if "reversible" in options and (options["coding"], options["tune"]) != ("auto", "perceptual"):
        raise click.UsageError("--reversible takes no --coding or --tune")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Compression:
    model: Model | None
    limits: Limits
    options: dict[str, Any]  # the other arguments of `isthmus.compress`

    verb = "compressed"
    input_kind = "pictures"
    copies_refusals = True

    @property
    def is_reversible(self) -> bool:
        return "reversible" in self.options

    def run(self, data: bytes, threads: int) -> tuple[bytes, tuple[int, int] | None]:
        output = isthmus.compress(data, model=self.model, threads=threads, **self.limits, **self.options)
        if len(output) > len(data):
            notify(f"the output is larger than the input: {len(output):,} bytes against {len(data):,}")
        return output, picture_size(container.read_header(output))

    def memory_needed(self, data: bytes) -> int:
        return isthmus.memory_to_compress(data, model=self.model, threads=1, **self.limits, **self.options)

    def check_start(self, start: bytes) -> None:
        from isthmus.pictures import intake

        if not self.is_reversible:
            intake.files.identify_picture(start)

    def check_output(self, data: bytes, target: Path) -> bool:
        try:
            stored = read_input(str(target), container.read_header)
            file = container.File(stored)
            digest = file.metadata().digest
        except (DamagedFileError, UnsupportedFormatError) as error:
            raise Unfit(str(error)) from None
        if digest and digest != digest_of(data):
            if file.header.is_original:
                self._check_is_not_cut_short(data, stored)
            raise Unfit("it was made from other content")
        if self._is_less_exact(file):
            if digest:
                raise Unfit("it is less exact than was asked")
            notify(f"skipped, but {target} is less exact than was asked")
        if Origin.parse(file.metadata().origin).was_dropped:
            notify(f"skipped, but part of it was dropped when {target} was made")
        return bool(digest)

    def _is_less_exact(self, file: container.File) -> bool:
        header = file.header
        if self.is_reversible:
            return not header.is_original
        asked = 0 if self.options.get("lossless") else self.options.get("max_error")
        if asked is None:
            return False
        if header.max_error is None or header.max_error > asked:
            return True
        if header.coding == "jpeg":
            was_stripped = not header.is_original
        else:
            was_stripped = Origin.parse(file.metadata().origin).was_stripped
        return was_stripped and not self.options.get("strip")

    def _check_is_not_cut_short(self, data: bytes, stored: bytes) -> None:
        try:
            before = isthmus.restore(stored, model=self.model, threads=1, **self.limits)
        except IsthmusError:
            return
        if before.startswith(data):
            raise CutShort(len(data), len(before))
