"""The verify command."""

import click

from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import PATH, Limits, batch_options, limit_options, loaded, model_option
from isthmus.cli.commands.verify_pictures import Proof, verify_pictures
from isthmus.cli.naming.pairing import Pairing
from isthmus.system.exclusions import Exclusions
from isthmus.system.terminal import STANDARD_STREAM


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option(
    "--against",
    type=click.Path(exists=True),
    metavar="ORIGINALS",
    help="Also prove that each of these has an output that was made from it.",
)
@model_option
@limit_options
@batch_options
def verify(
    paths: tuple[str, ...],
    against: str | None,
    model: str | None,
    limits: Limits,
    batch: Batch,
    exclusions: Exclusions,
) -> None:
    """Check and fully decode .isth files, and compare them with their originals.

    Each PATH is a .isth file or a folder of them. Exit status 0 means that nothing is missing or wrong.

    \b
    Examples:
      isthmus verify archive/
      isthmus verify archive/ --against photos/ --strict
    """
    if STANDARD_STREAM in paths:
        raise click.UsageError("verify takes files and folders, and not standard input")
    verify_pictures(Pairing(paths, against, exclusions), Proof(loaded(model), limits), batch)
