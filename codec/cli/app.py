"""The list of commands, and the options that come before a command."""

import click

from isthmus.cli.commands.archive import archive
from isthmus.cli.commands.compress import compress
from isthmus.cli.commands.decompress import decompress
from isthmus.cli.commands.delegated import DelegatedCommand
from isthmus.cli.commands.info import info
from isthmus.cli.commands.mount import mount
from isthmus.cli.commands.restore import restore
from isthmus.cli.commands.verify import verify
from isthmus.system.terminal import print_result


class _OrderedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _print_completion_script(ctx: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell is None or ctx.resilient_parsing:
        return
    from click.shell_completion import get_completion_class

    completion = get_completion_class(shell)
    assert completion
    print_result(completion(ctx.command, {}, "isthmus", "_ISTHMUS_COMPLETE").source())
    ctx.exit()


@click.group(
    "isthmus",
    cls=_OrderedGroup,
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="isthmus", message="%(prog)s %(version)s")
@click.option(
    "--show-completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    metavar="SHELL",
    is_eager=True,
    expose_value=False,
    callback=_print_completion_script,
    help="Print a completion script for bash, zsh or fish.",
)
@click.pass_context
def app(ctx: click.Context) -> None:
    """Isthmus, a learned image codec.

    \b
    Examples:
      isthmus compress photo.png
      isthmus decompress photo.isth -o restored.png
      isthmus compress photos/ -o smaller/ -q 85
      isthmus archive photos/ -o store/
      isthmus COMMAND --help
    """
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help(), err=True)
        ctx.exit(click.UsageError.exit_code)


for command in (
    compress,
    decompress,
    info,
    archive,
    verify,
    restore,
    mount,
    DelegatedCommand(
        "serve", "isthmus.server.command:serve", extra="server", summary="Run the HTTP service and its page."
    ),
    DelegatedCommand(
        "train",
        "isthmus.models.training.command:train",
        extra="train",
        summary="Train or fine-tune a model on a folder of pictures.",
    ),
    DelegatedCommand(
        "eval",
        "isthmus.evaluation.command:evaluate",
        extra="eval",
        summary="Compare size and quality with other codecs on your pictures.",
    ),
    DelegatedCommand(
        "bench",
        "isthmus.evaluation.bench:bench",
        extra="eval",
        summary="Time each stage beside other codecs.",
    ),
):
    app.add_command(command)
