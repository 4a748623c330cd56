"""`isthmus eval`. The extra's packages are imported only once it runs, so that --help needs none."""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from isthmus.errors import OptionError
from isthmus.system.options import check_path
from isthmus.system.terminal import print_result, say, unwind_on_sigterm

if TYPE_CHECKING:
    from isthmus.evaluation.bd_rate import Curve
    from isthmus.evaluation.peers import Codec


@click.command("eval")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False),
    default="isthmus-eval",
    show_default=True,
    help="Folder for the JSON, plots, crops and cache.",
)
@click.option("--lossless", is_flag=True, help="Compare exact files instead, with the peers png,webp,jxl.")
@click.option(
    "--tune",
    multiple=True,
    metavar="perceptual|psnr",
    help="Score this tune's shipped model; repeatable. Default: perceptual, unless --model is given.",
)
@click.option(
    "--model",
    multiple=True,
    metavar="FILE|NAME",
    help="Score this model; repeatable. Each is compared with the tunes and the models before it.",
)
@click.option("--no-texture", is_flag=True, help="Score the models without their synthetic texture.")
@click.option(
    "--peers", metavar="LIST", help="Some of jpeg,webp,avif,avif-psnr,avif-speed9,jxl, or none. Default: all."
)
@click.option(
    "--metrics",
    metavar="LIST",
    help="Some of psnr,ms-ssim,ssimulacra2,butteraugli,dists,lpips,cvvdp. Default: all that are installed.",
)
@click.option(
    "--published",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="JSON of published PSNR curves for the same pictures.",
)
@click.option(
    "--crops",
    type=click.IntRange(0),
    default=4,
    show_default=True,
    metavar="N",
    help="How many pictures get side-by-side crops.",
)
@click.option(
    "--max-side",
    type=click.IntRange(192, 16383),
    default=2048,
    show_default=True,
    metavar="N",
    help="Score only the centre of a picture that is wider or taller.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Processes. Default: one a core, as far as memory allows.",
)
@click.option("--json", "as_json", is_flag=True, help="Print results.json in place of the tables.")
def evaluate(
    folder: Path,
    output: str,
    lossless: bool,
    tune: tuple[str, ...],
    model: tuple[str, ...],
    no_texture: bool,
    peers: str | None,
    metrics: str | None,
    published: Path | None,
    crops: int,
    max_side: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Compare Isthmus with JPEG, WebP, AVIF and JPEG XL on your pictures, by real file sizes.

    Subfolders of FOLDER are searched too.

    \b
    Examples:
      isthmus eval photos/
      isthmus eval photos/ --peers avif,jxl --metrics ssimulacra2,butteraugli
      isthmus eval screenshots/ --lossless
      isthmus eval scans/ --tune perceptual --model scans.safetensors --peers avif
    """
    from isthmus.evaluation.lossless import PEER_NAMES, exact_codecs
    from isthmus.evaluation.run import run_evaluation, run_lossless
    from isthmus.evaluation.tables import print_tables

    check_path(output)
    unwind_on_sigterm()  # so that the workers end too
    if lossless:
        if tune or metrics or published:
            raise OptionError("--lossless takes no --tune, --metrics or --published")
        codecs = exact_codecs(model, _chosen("--peers", peers, PEER_NAMES))
        results = run_lossless(folder, Path(output), codecs, max_side=max_side, jobs=jobs)
    else:
        subjects = _lossy_subjects(tune, model, not no_texture, peers, metrics, published)
        results = run_evaluation(folder, Path(output), *subjects, crops=crops, max_side=max_side, jobs=jobs)
    if as_json:
        print_result(json.dumps(results))
    else:
        print_tables(results)
    scored, skipped = len(results["pictures"]), len(results["skipped"])
    say(f"Pictures: {scored} scored, {skipped} skipped. Results are in {output}")


def _lossy_subjects(
    tune: tuple[str, ...],
    model: tuple[str, ...],
    texture: bool,
    peers: str | None,
    metrics: str | None,
    published: Path | None,
) -> tuple[list[Codec], list[str], dict[str, Curve]]:
    """The codecs, the metrics and the published curves."""
    from isthmus.evaluation.metrics import METRICS
    from isthmus.evaluation.model_codec import model_codecs
    from isthmus.evaluation.peers import PEERS
    from isthmus.evaluation.published import read_published

    peer_names = _chosen("--peers", peers, PEERS)
    metric_names = _chosen("--metrics", metrics, METRICS)
    for metric in [METRICS[name] for name in metric_names]:
        if missing := metric.lacks():
            if metrics is not None:
                raise OptionError(f"{metric.label} needs {missing}")
            say(f"{metric.label} needs {missing}; going on without it")
            metric_names.remove(metric.name)
    if published and "psnr" not in metric_names:
        raise OptionError("--published needs psnr among --metrics")
    curves = read_published(published) if published else {}
    codecs: list[Codec] = [*model_codecs(tune, model, texture=texture), *(PEERS[name] for name in peer_names)]
    for codec in codecs:
        codec.describe()  # Fails now, and not hours in, if its library is missing.
    return codecs, metric_names, curves


def _chosen(option: str, text: str | None, known: Collection[str]) -> list[str]:
    if (option, text) == ("--peers", "none"):
        return []
    names = list(known if text is None else dict.fromkeys(name.strip().lower() for name in text.split(",")))
    for name in names:
        if name not in known:
            raise OptionError(f"{option} has no {name!r}: choose from {', '.join(known)}")
    return names
