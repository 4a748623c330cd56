"""The verify command."""

from pathlib import Path

import click

from isthmus.archive.store import Store, is_store
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import PATH, Limits, batch_options, limit_options, loaded, model_option
from isthmus.cli.commands.packing import Unpacking
from isthmus.cli.commands.verify_pictures import Proof, verify_pictures
from isthmus.cli.commands.verify_store import verify_stores
from isthmus.cli.naming.pairing import Pairing
from isthmus.system.exclusions import Exclusions
from isthmus.system.terminal import STANDARD_STREAM


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option(
    "--against",
    type=click.Path(exists=True, readable=False),
    metavar="ORIGINALS",
    help="Also prove that each of these is there, and was kept as was promised.",
)
@click.option(
    "--identical",
    is_flag=True,
    help="Pass only if PATH is a store that gives ORIGINALS back byte for byte, so that they can be deleted.",
)
@model_option
@limit_options
@batch_options
def verify(
    paths: tuple[str, ...],
    against: str | None,
    identical: bool,
    model: str | None,
    limits: Limits,
    batch: Batch,
    exclusions: Exclusions,
) -> None:
    """Check and fully decode stores or .isth files, and compare them with their originals.

    Each PATH is a store, a .isth file or a folder of them. Exit status 0 means that nothing is missing or
    wrong.

    \b
    Examples:
      isthmus verify store/ --against photos/ --identical
      isthmus verify store/
      isthmus verify smaller/ --against photos/ --strict
    """
    if STANDARD_STREAM in paths:
        raise click.UsageError("verify takes files and folders, and not standard input")
    if identical and against is None:
        raise click.UsageError("--identical needs the originals, as --against FOLDER")
    if not identical and not any(is_store(Path(path)) for path in paths):
        verify_pictures(Pairing(paths, against, exclusions), Proof(loaded(model), limits), batch)
        return
    if against is not None and (len(paths) > 1 or not Path(against).is_dir()):
        raise click.UsageError("one store is compared with one folder")
    stores = [Store(Path(path)) for path in paths]
    if against is None:  # An earlier version may be all that is left of an original.
        stores += [Store(versions) for store in stores for versions in store.versions()]
    verify_stores(stores, None if against is None else Path(against), Unpacking(limits), batch, exclusions)
