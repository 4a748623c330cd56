"""`isthmus train`. TensorFlow is imported only once the options have been checked."""

import importlib
import math
import os
from pathlib import Path

import click

from isthmus.errors import OptionError
from isthmus.system.machine import available_cores

DEFAULT_MINUTES = 10

# By tune, the module whose `train(plan)` makes such a model. Tunes of one module start from each other.
TRAINERS = {
    "perceptual": "isthmus.models.training.run",
    "psnr": "isthmus.models.training.run",
    "lossless": "isthmus.models.lossless.run",
    "jpeg": "isthmus.models.jpeg.run",
}

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER)
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file to write.",
)
@click.option("--minutes", type=float, help=f"Train for this long. Default: {DEFAULT_MINUTES}.")
@click.option(
    "--texture-minutes", type=float, help="Train for texture too, and then its stage for this long."
)
@click.option("--steps", type=click.IntRange(1), help="Train for this many steps instead.")
@click.option(
    "--tune", metavar="|".join(TRAINERS), help="What to optimise. Default: as --from, else perceptual."
)
@click.option(
    "--size", metavar="fast|lean|large", help="The network's shape. Default: as --from, else perceptual-1's."
)
@click.option("--from", "parent", metavar="FILE|NAME", help="Start from this model: fine-tuning.")
@click.option("--resume", is_flag=True, help="Go on from OUTPUT.checkpoint, if there is one.")
@click.option("--validation", type=_FOLDER, help="Pictures for the figures. Default: a few held back.")
@click.option(
    "--crop",
    type=click.IntRange(64, 1024),
    help="Side of a crop; a multiple of 64. Default: 192 for a lossy tune.",
)
@click.option(
    "--batch", type=click.IntRange(2, 256), help="Crops a step on each device. Default: 2, or 8 on a GPU."
)
@click.option(
    "--learning-rate", type=float, help="At its peak. Default: the tune's own, which is lower with --from."
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="For the starting weights and the crops.",
)
@click.option("--bfloat16", is_flag=True, help="Convolve in bfloat16: quicker on a processor that has it.")
@click.option("--xla/--no-xla", default=None, help="Compile the step with XLA. Default: on a GPU only.")
@click.option("--threads", type=click.IntRange(1, 1024), help="Default: one a core.")
@click.option("--force", is_flag=True, help="Replace OUTPUT if it exists.")
def train(
    folders: tuple[Path, ...],
    output: Path,
    minutes: float | None,
    texture_minutes: float | None,
    steps: int | None,
    tune: str | None,
    size: str | None,
    parent: str | None,
    resume: bool,
    validation: Path | None,
    crop: int | None,
    batch: int | None,
    learning_rate: float | None,
    seed: int,
    bfloat16: bool,
    xla: bool | None,
    threads: int | None,
    force: bool,
) -> None:
    """Train a model on your pictures. One model covers every quality, and is ready to use.

    Subfolders of FOLDERS are searched too.

    \b
    Examples:
      isthmus train scans/ -o scans.safetensors --from perceptual-2 --minutes 10
      isthmus train photos/ -o photos.safetensors --tune psnr --minutes 240 --resume
    """
    from isthmus.format.models import TUNES, resolve_model
    from isthmus.models.architecture import SIZES
    from isthmus.models.training.plan import Plan, codec_checkpoint

    checkpoint = output.with_name(f"{output.name}.checkpoint")
    is_texture_alone = minutes == 0 and parent and texture_minutes
    unfinished = [path for path in (checkpoint, codec_checkpoint(checkpoint)) if path.exists()]
    for is_wrong, problem in (
        (minutes is not None and steps is not None, "give --minutes or --steps, not both"),
        (
            minutes is not None and not (0 < minutes < math.inf or is_texture_alone),
            "--minutes must be above 0, or 0 with --from and --texture-minutes",
        ),
        (
            texture_minutes is not None and not 0 < texture_minutes < math.inf,
            "--texture-minutes must be above 0",
        ),
        (learning_rate is not None and not 0 < learning_rate < 1, "--learning-rate must lie between 0 and 1"),
        (tune not in (None, *TRAINERS), f"--tune must be {' or '.join(TRAINERS)}, not {tune!r}"),
        (size not in (None, *SIZES), f"--size must be {' or '.join(SIZES)}, not {size!r}"),
        (crop and crop % 64, "--crop must be a multiple of 64"),
        (
            not os.access(output.parent, os.W_OK) or not output.parent.is_dir(),
            f"cannot write in {output.parent}",
        ),
        (output.exists() and not force, f"{output} exists: use --force to replace it"),
        (
            unfinished and not resume,
            f"{' with '.join(map(str, unfinished))} is an unfinished run: use --resume, or delete it",
        ),
    ):
        if is_wrong:
            raise OptionError(problem)
    start = resolve_model(parent) if parent else None
    tune = tune or (start.tune if start else "perceptual")
    if start and TRAINERS.get(start.tune) != TRAINERS[tune]:
        raise OptionError(f"--from {parent} is a {start.tune} model, which --tune {tune} cannot start from")
    for flag, is_given in (("--size", size), ("--bfloat16", bfloat16), ("--xla", xla is not None)):
        if is_given and tune not in TUNES:
            raise OptionError(f"{flag} is for the lossy tunes, not {tune}")
    if texture_minutes and (start.tune if start and is_texture_alone else tune) != "perceptual":
        raise OptionError("--texture-minutes is for the perceptual tune")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # narrow convolutions train nearly twice as fast
    threads = threads or available_cores()
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(threads))
    if not os.environ.get("TF_CONFIG"):  # workers wait for each other inside ops
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(min(threads, 4)))

    plan = Plan(
        folders=folders,
        output=output,
        checkpoint_path=checkpoint,
        tune=tune,
        minutes=DEFAULT_MINUTES if minutes is None and steps is None else minutes,
        steps=steps,
        parent=start,
        size=size,
        validation=validation,
        crop=crop,
        batch=batch,
        learning_rate=learning_rate,
        seed=seed,
        overwrite=force,
        bfloat16=bfloat16,
        xla=xla,
        texture_minutes=texture_minutes,
    )
    importlib.import_module(TRAINERS[tune]).train(plan)
