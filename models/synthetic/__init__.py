"""Seeded pictures of the kinds that photo collections lack: screenshots, text, charts, pages.

    python -m isthmus.models.synthetic FOLDER --count 30 --seed 1

The same seed gives the same pictures wherever Pillow and the installed fonts are the same.
"""

import argparse
from pathlib import Path
from random import Random

from PIL import Image

from isthmus.models.synthetic.kinds import KINDS

MIN_SIZE, MAX_SIZE = 64, 4096
DEFAULT_MIX = ("screenshot", "diagram", "text", "screenshot", "gradient", "page")


def generate(kind: str, seed: int, index: int = 0, size: int = 512) -> Image.Image:
    """Picture `index` of the series that `seed` names. Series with different seeds share no picture."""
    return KINDS[kind](Random(f"{kind} {seed} {index}"), size)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Write generated screenshots, text, charts and pages as PNG."
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=30, help="how many pictures (default: 30)")
    parser.add_argument("--seed", type=int, default=0, help="which series (default: 0)")
    parser.add_argument("--size", type=int, default=512, help="width and height (default: 512)")
    parser.add_argument(
        "--kind",
        action="append",
        choices=KINDS,
        help="repeat to take turns (default: all but scan and stress)",
    )
    options = parser.parse_args(arguments)
    if options.count < 1 or not MIN_SIZE <= options.size <= MAX_SIZE:
        parser.error(f"--count must be at least 1, and --size from {MIN_SIZE} to {MAX_SIZE}")
    kinds = options.kind or DEFAULT_MIX
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        for index in range(options.count):
            kind = kinds[index % len(kinds)]
            picture = generate(kind, options.seed, index, options.size)
            picture.save(options.folder / f"{kind}-{options.seed}-{index:03}.png")
    except OSError as error:
        parser.exit(1, f"error: {error}\n")
