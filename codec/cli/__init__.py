"""The `isthmus` program. Every way that it can end is turned into a message and an exit status here."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from isthmus.cli.app import app
from isthmus.errors import OptionError
from isthmus.system.terminal import Terminated, describe, say

FAILURE = 1
BAD_USAGE = 2


def main() -> NoReturn:
    warnings.showwarning = lambda message, *_, **__: say(f"isthmus: warning: {message}")
    try:
        status = run()
    except (click.Abort, KeyboardInterrupt):
        _die_by(signal.SIGINT)
    except Terminated:
        _die_by(signal.SIGTERM)
    gc.freeze()  # Searching NumPy's modules for garbage on the way out is a tenth of a cold start.
    sys.exit(status)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    try:
        return app.main(arguments, prog_name="isthmus", standalone_mode=False) or 0
    except click.Abort:
        raise
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "isthmus"
        say(f"isthmus: {error.format_message()} (see '{command} --help')")
        return BAD_USAGE
    except Exception as error:
        say(f"isthmus: {describe(error)}")
        return BAD_USAGE if isinstance(error, OptionError) else FAILURE


def _die_by(number: signal.Signals) -> NoReturn:
    """End at once, without waiting for threads, and so that a shell loop around this process stops too."""
    if os.name == "posix":
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)
