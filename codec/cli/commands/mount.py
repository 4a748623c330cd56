"""The mount command."""

import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import click

from isthmus.archive.entries import Entry
from isthmus.archive.paths import check_apart
from isthmus.archive.store import Store
from isthmus.cli.batch.runner import import_codec
from isthmus.cli.commands.options import FOLDER, NEW_FOLDER, SIZE, Limits, limit_options, threads_option
from isthmus.cli.commands.packing import Unpacking
from isthmus.errors import IsthmusError
from isthmus.system.extras import needing_extra
from isthmus.system.folders import make_folder
from isthmus.system.terminal import describe, say

_IDLE_THREADS = 10
_FILES_AT_ONCE = 2  # being restored, so that a small file need not wait for a large one


@click.command()
@click.argument("store", type=FOLDER)
@click.argument("folder", type=NEW_FOLDER)
@click.option("--cache", type=SIZE, default="256M", show_default=True, help="Memory for restored files.")
@click.option("--allow-other", is_flag=True, help="Let other users, such as a photo server's, see the files.")
@threads_option
@limit_options
def mount(
    store: Path, folder: Path, cache: int, allow_other: bool, threads: int | None, limits: Limits
) -> None:
    """Show a store's originals in an empty folder, read-only.

    It runs until Ctrl-C, SIGTERM or `fusermount3 -u FOLDER`, each of which unmounts the folder.

    \b
    Examples:
      isthmus mount store/ photos/
    """
    from isthmus.archive.mount import Originals

    fuse = _binding()
    opened = Store(store.absolute())  # libfuse leaves the working folder
    for path, flaw in opened.flaws():
        say(f"isthmus: {path}: warning: {flaw}")
    check_apart(store, folder)
    make_folder(folder)
    if any(folder.iterdir()):
        raise IsthmusError(f"{folder} is not empty, and the mount would hide what it holds")
    import_codec()
    turns = threading.Semaphore(_FILES_AT_ONCE)

    def decode(coded: BinaryIO, _: Entry) -> Iterator[bytes]:
        with turns:
            yield from Unpacking(limits).in_pieces(coded, threads)

    def complain(entry: Entry, error: Exception) -> None:
        place = str(store / entry.place)
        say(f"isthmus: {place}: {describe(error, place)}")

    originals = Originals(opened, decode, cache, complain)
    # Without this option, some versions of libfuse complain of their own default for it.
    has_option = (fuse.fuse_version_major, fuse.fuse_version_minor) >= (3, 2)
    try:
        # libfuse unmounts on the signals that have no other handler.
        fuse.FUSE(
            originals,
            str(folder.absolute()),
            encoding=sys.getfilesystemencoding(),
            foreground=True,
            ro=True,
            default_permissions=True,
            allow_other=allow_other,
            fsname="isthmus",
            max_idle_threads=_IDLE_THREADS if has_option else False,
        )
    except RuntimeError:  # Some versions count a signal as an error too.
        if not originals.has_started:
            raise IsthmusError(f"FUSE could not mount {folder}") from None


def _binding() -> ModuleType:
    if sys.platform == "win32":
        raise IsthmusError("isthmus mount needs FUSE, which Windows lacks")
    try:
        with needing_extra("mount", "isthmus mount"):
            import mfusepy
    except OSError:
        raise IsthmusError(
            "isthmus mount needs libfuse; on Debian or Ubuntu, run: apt install fuse3"
        ) from None
    return mfusepy
