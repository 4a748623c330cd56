"""`isthmus bench`: speed and memory on this machine, beside other codecs in the same run."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from isthmus.system.terminal import print_result, say, unwind_on_sigterm

MAX_PICTURES, MAX_SIDE = 48, 2048

# Settings for about one bit a pixel on photographs.
PEER_SETTINGS = {"avif": 65, "avif-speed9": 65, "jxl": 2.2, "webp": 78}


@click.command(epilog=f"The first {MAX_PICTURES} pictures of FOLDER are used.")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", metavar="FILE|NAME", help="Default: the perceptual tune's.")
@click.option(
    "--quality", "-q", type=click.FloatRange(0, 100), default=75, show_default=True, help="Isthmus's quality."
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=3,
    show_default=True,
    help="Each time is the best of this many.",
)
@click.option(
    "--large",
    type=click.FloatRange(0, 200),
    default=25,
    show_default=True,
    help="Megapixels of a mosaic to time whole commands on; 0 for none.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
def bench(folder: Path, model: str | None, quality: float, repeats: int, large: float, as_json: bool) -> None:
    """Time Isthmus and each of its stages beside AVIF, JPEG XL and WebP. Run nothing else meanwhile.

    \b
    Examples:
      isthmus bench photos/
      isthmus bench photos/ --large 0 --json
    """
    from isthmus import _core
    from isthmus.evaluation import timing
    from isthmus.evaluation.metrics import METRICS
    from isthmus.evaluation.model_codec import model_codecs
    from isthmus.evaluation.peers import PEERS, Codec
    from isthmus.evaluation.pictures import find_pictures
    from isthmus.format.models import resolve_model
    from isthmus.format.settings import kernel_set

    unwind_on_sigterm()
    (ours,) = model_codecs([], [model] if model else [])
    loaded = resolve_model(ours.source)
    codecs: list[tuple[Codec, float]] = [(ours, quality)]
    codecs += [(PEERS[name], setting) for name, setting in PEER_SETTINGS.items()]
    for codec, _ in codecs:
        codec.describe()  # names any that is not installed
    pictures, _ = find_pictures(folder, [METRICS["psnr"]], MAX_SIDE, lambda _: False)
    images = [picture.load() for picture in pictures[:MAX_PICTURES]]

    say(f"timing {len(codecs)} codecs on {len(images)} pictures")
    results: dict[str, Any] = {"kernels": kernel_set(), "codecs": timing.codec_times(images, codecs, repeats)}
    say("timing the stages")
    earlier_peak = timing.peak_rate()  # on both sides, since a shared machine's speed drifts
    results["stages"] = timing.stage_times(images, loaded, quality, repeats)
    results["peak_gmacs"] = max(earlier_peak, timing.peak_rate()) or None
    pixels = sum(image.width * image.height for image in images) / len(images)
    paired = results["kernels"].startswith("avx")  # only the multiplications that are really done count
    results["gmacs"] = {
        way: pixels * _core.multiply_adds(loaded.handle, way == "encode", paired) / 1e6 / _convolving(stages)
        for way, stages in results["stages"].items()
    }
    if large:
        say(f"timing whole commands, up to {large:g} megapixels")
        results["commands"] = timing.command_times(images, ours.source, quality, large, repeats)
    print_result(json.dumps(results) if as_json else "\n".join(_report(results)))


def _convolving(stages: dict[str, float]) -> float:
    return stages["conv"] + stages["upsample"]


def _table(heading: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for name, *cells in (heading, *rows):
        yield f"{name:24}" + "".join(
            f"{cell:>15.2f}" if isinstance(cell, float) else f"{cell:>15}" for cell in cells
        )
    yield ""


def _report(results: dict[str, Any]) -> Iterator[str]:
    avif, stages = results["codecs"]["avif"], results["stages"]
    yield from _table(
        ("One thread", "encode ms", "times AVIF's", "decode ms", "times AVIF's", "bpp"),
        (
            (
                name,
                t["encode"],
                t["encode"] / avif["encode"],
                t["decode"],
                t["decode"] / avif["decode"],
                t["bpp"],
            )
            for name, t in results["codecs"].items()
        ),
    )
    rows = [(name, encoding, stages["decode"][name]) for name, encoding in stages["encode"].items()]
    yield from _table(("Stage", "encode ms", "decode ms"), sorted(rows, key=lambda row: -row[2]))
    peak = results["peak_gmacs"]
    for direction, rate in results["gmacs"].items():
        share = f", {rate / peak:.0%} of the measured peak of {peak:.1f}" if peak else ""
        outside = 1 - _convolving(stages[direction]) / sum(stages[direction].values())
        kernels = f"{results['kernels']} kernels at {rate:.1f} GMAC/s{share}"
        yield f"{direction}: {kernels}; {outside:.0%} of the time is outside them"
    if commands := results.get("commands"):
        yield ""
        yield from _table(
            ("Whole command", "megapixels", "threads", "seconds", "s a megapixel", "bytes a pixel"),
            (
                (
                    r["direction"],
                    r["megapixels"],
                    r["threads"],
                    r["seconds"],
                    r["seconds"] / r["megapixels"],
                    r["bytes_a_pixel"],
                )
                for r in commands["runs"]
            ),
        )
        yield f"cold start: {commands['cold']:.3f} s, against {commands['warm']:.3f} s for the warm call"
