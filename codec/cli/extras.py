"""Commands that belong to other parts of the project, and the optional installs that they need."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from isthmus.errors import IsthmusError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of one of the extra's packages into the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("", "isthmus"):
            raise
        raise IsthmusError(
            f"{feature} needs {package}, from the '{extra}' extra. "
            f'In the Isthmus source folder, run: pip install ".[{extra}]"'
        ) from error


class DelegatedCommand(click.Command):
    """A typer function, named as "module:function", that is imported only when it is invoked.

    The codec's own commands are plain click: typer brings in pydantic to parse a command line, which
    takes about as long as all the rest of a cold start.
    """

    def __init__(self, name: str, function: str, *, extra: str, summary: str) -> None:
        super().__init__(name, short_help=summary, add_help_option=False)
        self._function = function
        self._extra = extra

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return []

    def invoke(self, ctx: click.Context) -> None:
        import typer

        with needing_extra(self._extra, ctx.command_path):
            try:
                with (command := self._load()).make_context(ctx.command_path, list(ctx.args)) as inner:
                    command.invoke(inner)
            except typer.Exit as request:
                ctx.exit(request.exit_code)
            except typer.Abort:
                raise click.Abort from None
            except typer.TyperException as error:
                raise click.UsageError(" ".join(error.format_message().split()), ctx) from None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        if not incomplete.startswith("-"):
            return [CompletionItem(incomplete, type="file")]
        return [
            CompletionItem(flag, help=parameter.help)
            for parameter in self._load().params
            for flag in parameter.opts
            if flag.startswith(incomplete)
        ]

    def _load(self) -> Any:
        import typer

        module, _, function = self._function.partition(":")
        program = typer.Typer(add_completion=False, rich_markup_mode=None)
        program.command(self.name, context_settings={"help_option_names": ["-h", "--help"]})(
            getattr(importlib.import_module(module), function)
        )
        return typer.main.get_command(program)
