"""python -m isthmus.models.graphics: see docs/graphics-coding.md, section 8."""

from itertools import islice
from pathlib import Path

import click
import numpy as np
from PIL import Image

from isthmus.models.graphics import weights

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_HELD_OUT_CROPS = 100


def _pictures(folder: Path) -> list[np.ndarray]:
    pictures = []
    for path in sorted(folder.rglob("*.png")):
        with Image.open(path) as image:
            colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
            samples = np.asarray(image.convert(colours + "A" * image.has_transparency_data))
        pictures.append(np.atleast_3d(samples))
    if not pictures:
        raise click.UsageError(f"{folder} holds no PNG files")
    return pictures


@click.command()
@click.argument("folder", type=_FOLDER)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True)
@click.option("--validation", type=_FOLDER, help="Compare with the released weights on these PNGs.")
@click.option("--crops", type=click.IntRange(1), default=6000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(folder: Path, output: Path, validation: Path | None, crops: int, seed: int) -> None:
    """Train the graphics coding's starting weights on the PNGs in FOLDER, and write them as C."""
    trained = weights.train(weights.draw_crops(_pictures(folder), np.random.default_rng(seed)), crops)
    output.write_text(weights.as_c(trained))
    if validation:
        held_out = list(
            islice(weights.draw_crops(_pictures(validation), np.random.default_rng(0)), _HELD_OUT_CROPS)
        )
        for name, stored in {"zeros": 0 * trained, "these": trained, "released": weights.released()}.items():
            click.echo(f"{name}: {weights.coded_size(stored, held_out):,} bytes")


if __name__ == "__main__":
    main()
