"""Commands that belong to other parts of the project."""

import importlib
from typing import TYPE_CHECKING

import click

from isthmus.system.extras import needing_extra

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class DelegatedCommand(click.Command):
    """A command, named as "module:name", that is imported only when it is invoked."""

    def __init__(self, name: str, function: str, *, extra: str, summary: str) -> None:
        super().__init__(name, short_help=summary, add_help_option=False)
        self._function = function
        self._extra = extra

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return []

    def invoke(self, ctx: click.Context) -> None:
        command = self.load()
        with (
            needing_extra(self._extra, ctx.command_path),
            command.make_context(self.name, list(ctx.args), ctx.parent) as inner,
        ):
            command.invoke(inner)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        if not incomplete.startswith("-"):
            return [CompletionItem(incomplete, type="file")]
        return [
            CompletionItem(flag, help=parameter.help)
            for parameter in self.load().params
            if isinstance(parameter, click.Option)
            for flag in parameter.opts
            if flag.startswith(incomplete)
        ]

    def load(self) -> click.Command:
        module, _, name = self._function.partition(":")
        return getattr(importlib.import_module(module), name)
