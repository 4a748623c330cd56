"""`isthmus train`. TensorFlow is imported only once the options have been checked."""

import math
import os
from pathlib import Path
from typing import Annotated

import typer

from isthmus.cli.terminal import say
from isthmus.errors import OptionError

DEFAULT_MINUTES = 10
FRESH_RATE, FINE_TUNING_RATE = 3.5e-3, 1.5e-3


def train(
    folders: Annotated[
        list[Path],
        typer.Argument(exists=True, file_okay=False, help="Pictures; subfolders are searched too."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The model file to write.")],
    minutes: Annotated[
        float | None, typer.Option(help=f"Train for this long. Default: {DEFAULT_MINUTES}.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Train for this many steps instead.")] = None,
    tune: Annotated[
        str | None,
        typer.Option(
            metavar="perceptual|psnr", help="What to optimise. Default: as --from, else perceptual."
        ),
    ] = None,
    parent: Annotated[
        str | None, typer.Option("--from", metavar="FILE|NAME", help="Start from this model: fine-tuning.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from OUTPUT.checkpoint, if there is one.")
    ] = False,
    validation: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Pictures for the figures. Default: a few held back."
        ),
    ] = None,
    crop: Annotated[int, typer.Option(min=64, max=1024, help="Side of a crop; a multiple of 64.")] = 192,
    batch: Annotated[
        int | None,
        typer.Option(min=2, max=256, help="Crops a step on each device. Default: 2, or 8 on a GPU."),
    ] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(help=f"At its peak. Default: {FRESH_RATE}, or {FINE_TUNING_RATE} with --from."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the starting weights and the crops.")] = 0,
    threads: Annotated[int | None, typer.Option(min=1, max=1024, help="Default: one a core.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUTPUT if it exists.")] = False,
    size: Annotated[
        str | None,
        typer.Option(metavar="fast", help="The network's shape. Default: as --from, else perceptual-1's."),
    ] = None,
) -> None:
    """Train a model on your pictures. One model covers every quality, and is ready to use.

    \b
    Examples:
      isthmus train scans/ -o scans.safetensors --from perceptual-1 --minutes 10
      isthmus train photos/ -o photos.safetensors --tune psnr --minutes 240 --resume
    """
    from isthmus import engine
    from isthmus.api import resolve_model
    from isthmus.models.architecture import SIZES

    checkpoint = output.with_name(f"{output.name}.checkpoint")
    for is_wrong, problem in (
        (minutes is not None and steps is not None, "give --minutes or --steps, not both"),
        (minutes is not None and not 0 < minutes < math.inf, "--minutes must be above 0"),
        (learning_rate is not None and not 0 < learning_rate < 1, "--learning-rate must lie between 0 and 1"),
        (tune not in (None, *engine.TUNES), f"--tune must be {' or '.join(engine.TUNES)}, not {tune!r}"),
        (size not in (None, *SIZES), f"--size must be {' or '.join(SIZES)}, not {size!r}"),
        (crop % 64, "--crop must be a multiple of 64"),
        (
            not os.access(output.parent, os.W_OK) or not output.parent.is_dir(),
            f"cannot write in {output.parent}",
        ),
        (output.exists() and not force, f"{output} exists: use --force to replace it"),
        (
            checkpoint.exists() and not resume,
            f"{checkpoint} is an unfinished run: use --resume, or delete it",
        ),
    ):
        if is_wrong:
            raise OptionError(problem)
    start = resolve_model(parent) if parent else None

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # narrow convolutions train nearly twice as fast
    threads = threads or engine.available_cores()
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(threads))
    if not os.environ.get("TF_CONFIG"):  # workers wait for each other inside ops
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(min(threads, 4)))
    from isthmus.models.training.run import Plan, Run

    plan = Plan(
        folders=folders,
        output=output,
        checkpoint_path=checkpoint,
        tune=tune or (start.tune if start else "perceptual"),
        minutes=None if steps else minutes or DEFAULT_MINUTES,
        steps=steps,
        parent=start,
        size=size,
        validation=validation,
        crop=crop,
        batch=batch,
        learning_rate=learning_rate or (FINE_TUNING_RATE if start else FRESH_RATE),
        seed=seed,
        overwrite=force,
    )
    run = Run(plan, say)
    run.train()
    run.finish()
