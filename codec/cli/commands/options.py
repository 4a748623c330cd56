"""The options that several commands share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

import click

from isthmus.cli.batch.report import Report
from isthmus.cli.batch.runner import Batch
from isthmus.errors import OptionError
from isthmus.format.limits import MAX_PIXELS
from isthmus.format.models import Model, resolve_model
from isthmus.system.exclusions import Exclusions
from isthmus.system.options import check_path, parse_size
from isthmus.system.terminal import STANDARD_STREAM, unwind_on_sigterm

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class Limits(TypedDict):
    """Arguments of the library's functions."""

    max_pixels: int
    max_memory: int | None


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        check_path(value)
        if value == STANDARD_STREAM and not self.file_okay:
            self.fail("it must be a folder, and not a stream", param, ctx)
        return super().convert(value, param, ctx)


class _Size(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_size(str(value))
        except OptionError as error:
            self.fail(str(error), param, ctx)


# Files that cannot be read are reported one by one, so click is not to check them.
PATH = _Path(readable=False, allow_dash=True)
FOLDER = _Path(exists=True, file_okay=False, readable=False, path_type=Path)
NEW_FOLDER = _Path(file_okay=False, readable=False, path_type=Path)
SIZE = _Size()


def together(*options: Decorator) -> Decorator:
    """One decorator, for options in the order of --help."""
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


model_option = click.option(
    "--model", type=PATH, metavar="MODEL", help="A model file, or a shipped model's name."
)
threads_option = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]"
)
texture_option = click.option(
    "--no-texture",
    "texture",
    is_flag=True,
    callback=lambda _context, _option, is_given: not is_given,
    help="Leave out the synthetic grain that makes a lossy photograph look sharper.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file.")


def loaded(model: str | None) -> Model | None:
    """Done before the first file, so that a bad model is one error and not one for each."""
    return None if model is None else resolve_model(model)


def limit_options(command: Command) -> Command:
    """The command takes them as `limits`."""

    @click.option(
        "--max-pixels",
        type=SIZE,
        default=MAX_PIXELS,
        metavar="N",
        help=f"The largest picture to code or decode.  [default: {MAX_PIXELS // 10**6}M]",
    )
    @click.option(
        "--max-memory", type=SIZE, help="The most memory that one file may take, such as 2G.  [default: any]"
    )
    @functools.wraps(command)
    def with_limits(*, max_pixels: int, max_memory: int | None, **others: Any) -> Any:
        return command(limits=Limits(max_pixels=max_pixels, max_memory=max_memory), **others)

    return with_limits


def batch_options(command: Command) -> Command:
    """Those of every command that works through files. It takes them as `batch` and `exclusions`."""

    @click.option(
        "--exclude",
        multiple=True,
        metavar="PATTERN",
        help="Leave out what matches, such as '*.tmp' or 2019/drafts. May be repeated.",
    )
    @threads_option
    @click.option(
        "--ray",
        metavar="ADDRESS",
        help="Work on a Ray cluster: ray://HOST:PORT, local, or from one of its nodes HOST:PORT or auto.",
    )
    @click.option("--strict", is_flag=True, help="Make each warning a failure that writes nothing.")
    @json_option
    @click.option("--quiet", is_flag=True, help="Print no progress, warnings or summary.")
    @functools.wraps(command)
    def with_batch(
        *,
        exclude: tuple[str, ...],
        threads: int | None,
        ray: str | None,
        strict: bool,
        as_json: bool,
        quiet: bool,
        **others: Any,
    ) -> None:
        # The codec does no matrix algebra, and NumPy would start a thread for each core as it is imported.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        unwind_on_sigterm()
        batch = Batch(Report(as_json=as_json, quiet=quiet), threads=threads, ray=ray, strict=strict)
        command(batch=batch, exclusions=Exclusions(exclude), **others)
        click.get_current_context().exit(batch.report.exit_status)

    return with_batch
