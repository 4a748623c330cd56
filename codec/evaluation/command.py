"""`isthmus eval`. The extra's packages are imported only once it runs, so that --help needs none."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from isthmus.cli.terminal import print_result, say, unwind_on_sigterm
from isthmus.errors import OptionError


def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="Pictures to score; subfolders are searched too."),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", file_okay=False, help="Folder for the JSON, plots, crops and cache."),
    ] = Path("isthmus-eval"),
    tune: Annotated[
        list[str] | None,
        typer.Option(
            metavar="perceptual|psnr",
            help="Score this tune's shipped model; repeatable. Default: perceptual, unless --model is given.",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|NAME",
            help="Score this model; repeatable. Each is compared with the tunes and the models before it.",
        ),
    ] = None,
    peers: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Some of jpeg,webp,avif,avif-psnr,avif-speed9,jxl, or none. Default: all."
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Some of psnr,ms-ssim,ssimulacra2,butteraugli. Default: all that are installed.",
        ),
    ] = None,
    published: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="JSON of published PSNR curves for the same pictures."
        ),
    ] = None,
    crops: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many pictures get side-by-side crops.")
    ] = 4,
    max_side: Annotated[
        int,
        typer.Option(
            min=192,
            max=16383,
            metavar="N",
            help="Score only the centre of a picture that is wider or taller.",
        ),
    ] = 2048,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Processes. Default: one a core, as far as memory allows."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print results.json in place of the tables.")
    ] = False,
) -> None:
    """Compare Isthmus with JPEG, WebP, AVIF and JPEG XL on your pictures, by real file sizes.

    \b
    Examples:
      isthmus eval photos/
      isthmus eval photos/ --peers avif,jxl --metrics ssimulacra2,butteraugli
      isthmus eval scans/ --tune perceptual --model scans.safetensors --peers avif
    """
    from isthmus.evaluation.metrics import BUTTERAUGLI_PROGRAM, METRICS, has_butteraugli
    from isthmus.evaluation.model_codec import model_codecs
    from isthmus.evaluation.peers import PEERS
    from isthmus.evaluation.published import read_published
    from isthmus.evaluation.run import run_evaluation
    from isthmus.evaluation.tables import print_tables

    peer_names = [] if peers == "none" else _chosen("--peers", peers, PEERS)
    metric_names = _chosen("--metrics", metrics, METRICS)
    if "butteraugli" in metric_names and not has_butteraugli():
        missing = f"Butteraugli needs {BUTTERAUGLI_PROGRAM} on PATH (Debian and Ubuntu: libjxl-devtools)"
        if metrics is not None:
            raise OptionError(missing)
        say(f"{missing}; going on without it")
        metric_names.remove("butteraugli")
    if published and "psnr" not in metric_names:
        raise OptionError("--published needs psnr among --metrics")
    curves = read_published(published) if published else {}
    codecs = [*model_codecs(tune or [], model or []), *(PEERS[name] for name in peer_names)]
    for codec in codecs:
        codec.describe()  # Fails now, and not hours in, if its library is missing.

    unwind_on_sigterm()  # so that the workers end too
    results = run_evaluation(
        folder, output, codecs, metric_names, curves, crops=crops, max_side=max_side, jobs=jobs
    )
    if as_json:
        print_result(json.dumps(results))
    else:
        print_tables(results)
    scored, skipped = len(results["pictures"]), len(results["skipped"])
    say(f"Pictures: {scored} scored, {skipped} skipped. Results are in {output}")


def _chosen(option: str, text: str | None, known: Collection[str]) -> list[str]:
    names = list(known if text is None else dict.fromkeys(name.strip().lower() for name in text.split(",")))
    for name in names:
        if name not in known:
            raise OptionError(f"{option} has no {name!r}: choose from {', '.join(known)}")
    return names
