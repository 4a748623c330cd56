"""One evaluation, from a folder of pictures to a folder of results."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from isthmus.errors import OptionError
from isthmus.evaluation import cache
from isthmus.evaluation.bd_rate import Curve
from isthmus.evaluation.crops import side_by_side
from isthmus.evaluation.lossless import ExactCodec, measure_exact, summarize_exact
from isthmus.evaluation.measure import measure, workers
from isthmus.evaluation.metrics import METRICS
from isthmus.evaluation.peers import Codec
from isthmus.evaluation.pictures import Picture, find_pictures
from isthmus.evaluation.plots import plot
from isthmus.evaluation.results import Results, summarize
from isthmus.system.atomic import write_atomically
from isthmus.system.machine import available_cores, memory_budget
from isthmus.system.terminal import say

BYTES_PER_PIXEL = 600  # allowed to a worker


def run_evaluation(
    folder: Path,
    output: Path,
    codecs: Sequence[Codec],
    metrics: Sequence[str],
    published: Mapping[str, Curve],
    *,
    crops: int,
    max_side: int,
    jobs: int | None,
) -> Results:
    pictures, skipped, known = _start(folder, output, metrics, max_side)

    def write(name: str, data: bytes) -> None:
        write_atomically(output / name, data, overwrite=True)

    with workers(jobs or _jobs_that_fit(pictures)) as mapper:
        with _progress("Scoring") as report:
            measurements = measure(pictures, codecs, metrics, known, mapper, report)
        results = summarize(pictures, codecs, metrics, measurements, published) | {"skipped": skipped}
        _remove_earlier_figures(output)
        write("results.json", json.dumps(results, indent=1).encode())
        for name in metrics:
            write(f"{name}.png", plot(results, METRICS[name]))
        count = min(crops, len(pictures))
        chosen = [pictures[index * len(pictures) // count] for index in range(count)]
        with _progress("Cropping") as report:
            report(0, count)
            sheets = mapper(side_by_side, chosen, [codecs] * count)
            for done, (picture, sheet) in enumerate(zip(chosen, sheets, strict=True), 1):
                write(f"crops-{done}-{picture.path.stem[:50]}.png", sheet)
                report(done, count)
    return results


def run_lossless(
    folder: Path, output: Path, codecs: Sequence[ExactCodec], *, max_side: int, jobs: int | None
) -> Results:
    pictures, skipped, _ = _start(folder, output, ["psnr"], max_side)
    rows = []
    with workers(jobs or _jobs_that_fit(pictures)) as mapper, _progress("Coding") as report:
        report(0, len(pictures))
        for row in mapper(measure_exact, pictures, [codecs] * len(pictures)):
            rows.append(row)
            report(len(rows), len(pictures))
    results = summarize_exact(pictures, codecs, rows) | {"skipped": skipped}
    write_atomically(output / "lossless.json", json.dumps(results, indent=1).encode(), overwrite=True)
    return results


def _start(
    folder: Path, output: Path, metrics: Sequence[str], max_side: int
) -> tuple[list[Picture], dict[str, str], cache.Cache]:
    if output.exists() and any(output.iterdir()) and not _holds_results(output):
        raise OptionError(
            f"{output} holds other files: give -o a new folder, or that of an earlier evaluation"
        )
    pictures, skipped = find_pictures(folder, [METRICS[name] for name in metrics], max_side, _holds_results)
    output.mkdir(parents=True, exist_ok=True)
    return pictures, skipped, cache.Cache(output)


def _holds_results(folder: Path) -> bool:
    """Whether an evaluation made this folder: its plots may be replaced, and are no pictures to score."""
    return (folder / cache.FILE_NAME).is_file()


def _remove_earlier_figures(output: Path) -> None:
    """Left in place, they would pass for this run's."""
    for path in [*(output / f"{name}.png" for name in METRICS), *output.glob("crops-[0-9]*-*.png")]:
        path.unlink(missing_ok=True)


def _jobs_that_fit(pictures: Sequence[Picture]) -> int:
    largest = max(picture.width * picture.height for picture in pictures)
    return max(1, min(available_cores(), memory_budget() // (BYTES_PER_PIXEL * largest + 200_000_000)))


@contextlib.contextmanager
def _progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `report(done, total)`: a bar on a terminal, and a line at each tenth in a log."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task(activity, total=None)

        def report(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if bar.disable and done and 10 * done // total > 10 * (done - 1) // total:
                say(f"{activity}: {done} of {total}")

        yield report
