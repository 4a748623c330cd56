"""The info command."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import click

import isthmus
from isthmus.cli.batch.report import name_of
from isthmus.cli.commands.options import PATH, json_option
from isthmus.cli.naming.plan import isth_files
from isthmus.errors import IsthmusError
from isthmus.format.container import read_header
from isthmus.system.terminal import (
    STANDARD_STREAM,
    describe,
    format_size,
    print_result,
    printable,
    read_input,
    say,
)

_CHANNELS = {1: "grey", 2: "grey and alpha", 3: "RGB", 4: "RGB and alpha"}


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="PATH...")
@json_option
@click.pass_context
def info(ctx: click.Context, files: tuple[str, ...], as_json: bool) -> None:
    """Describe .isth files and verify their checksums.

    Each PATH is a .isth file, a folder of them, or - for standard input.

    \b
    Examples:
      isthmus info photo.isth
      isthmus info archive/ --json
    """
    status = 0
    for name, flaw in _expanded(files):
        try:
            if flaw:
                raise IsthmusError(flaw)
            facts = isthmus.info(read_input(name, read_header))
        except Exception as error:
            status, cause = 1, describe(error, name)
            say(f"isthmus: {name_of(name)}: {cause}")
            if as_json:
                print_result(json.dumps({"file": name, "error": cause}))
        else:
            print_result(
                json.dumps({"file": name, **dataclasses.asdict(facts)}) if as_json else _as_text(name, facts)
            )
    ctx.exit(status)


def _expanded(paths: tuple[str, ...]) -> Iterator[tuple[str, str | None]]:
    """Each file, in name order within a folder, with any error that is known before it is read."""
    for path in paths:
        if path == STANDARD_STREAM or not Path(path).is_dir():
            yield path, None
        else:
            found = [(job.input, job.error) for job in isth_files([path])]
            yield from sorted(found) or [(path, "found no .isth files")]


def _as_text(name: str, facts: isthmus.Info) -> str:
    rows = [f"  {label:<9} {text}" for label, text in _rows(facts)]
    return "\n".join([printable(name_of(name)), *rows])


def _rows(facts: isthmus.Info) -> Iterator[tuple[str, str]]:
    if facts.has_picture:
        yield "picture", f"{facts.width}x{facts.height}, {_CHANNELS[facts.channels]}, {facts.bit_depth} bits"
        yield (
            "size",
            f"{facts.size:,} bytes, {8 * facts.size / (facts.width * facts.height):.3f} bits a pixel",
        )
    else:
        yield "picture", "none to show; `isthmus restore` gives the original"
        yield "size", f"{facts.size:,} bytes"
    if facts.original_size is not None:
        yield "original", f"{facts.original_size:,} bytes"
    yield "format", f"version {facts.version}"
    yield "coding", f"{facts.coding}, {_promise(facts)}"
    if facts.model_id:
        yield "model", f"{facts.model_id} ({facts.model_name or 'not shipped: decompress needs --model'})"
    if facts.coding == "jpeg":
        yield "metadata", "inside the JPEG"
    elif facts.has_picture:
        blocks = {"ICC": facts.icc_size, "EXIF": facts.exif_size, "XMP": facts.xmp_size}
        sizes = [f"{kind} {format_size(size)}" for kind, size in blocks.items() if size]
        yield "metadata", ", ".join(sizes) or "none"
    if facts.gain_map_size:
        yield "gain map", f"{format_size(facts.gain_map_size)}; a JPEG made from this file is Ultra HDR"
    if facts.max_error is None:
        prefixes = [f"1/{scale} in {size:,}" for scale, size in facts.prefix_sizes.items() if scale > 1]
        yield "previews", f"{', '.join(prefixes)} bytes"


def _promise(facts: isthmus.Info) -> str:
    if facts.original:
        return "the original file byte for byte"
    if facts.coding == "jpeg":
        return "stripped: not the original file"
    if facts.max_error is None:
        return "lossy"
    return "lossless" if facts.lossless else f"no sample off by more than {facts.max_error}"
