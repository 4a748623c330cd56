"""The tables that `isthmus eval` prints."""

from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from isthmus.evaluation.metrics import METRICS
from isthmus.evaluation.results import Results
from isthmus.system.terminal import printable


def print_tables(results: Results) -> None:
    # Markup is off, since names are users' text.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400  # A file or a pipe has no edge to wrap at.
    if "lossless" in results:
        return _print_lossless(results, console)
    if any(results["bd_rates"].values()):
        _print_bd_rates(results, console)
    _print_times(results, console)


def _table(first_column: str, *columns: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first_column, overflow="fold")
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    return table


def _print_lossless(results: Results, console: Console) -> None:
    table = _table("", "Bits a\npixel", "Isthmus's\nsize", "At\nworst", "Encode", "Decode")
    for name, codec in results["lossless"].items():
        sizes = f"{codec['bpp']:.3f}", f"{codec['ratio']:.3f}x", f"{codec['worst_ratio']:.3f}x"
        times = (f"{codec[f'{way}_ms_per_megapixel']:.1f}" for way in ("encode", "decode"))
        table.add_row(printable(name), *sizes, *times)
    console.print("Lossless sizes, and milliseconds a megapixel on one thread.\n")
    console.print(table)


def _print_bd_rates(results: Results, console: Console) -> None:
    metrics = results["metrics"]
    table = _table("", *(_heading(METRICS[name].label) for name in metrics))
    cells = []
    for model, anchors in results["bd_rates"].items():
        if anchors:
            table.add_row(Text(printable(model), "bold"))
        for anchor, rates in anchors.items():
            table.add_row(
                f"  vs {printable(anchor)}", *(_cell(rates[m]) if m in rates else "" for m in metrics)
            )
            cells += rates.values()
    console.print("BD-rate: file size at equal score (negative is smaller), and the scores used.\n")
    console.print(table)
    if any(rate and not rate["usual_span"] for rate in cells):
        console.print("* The curves share under half of the usual span, so all they share was used.")
    console.print()


def _heading(label: str) -> str:
    """Two lines if it is wider than its cells, so that the table fits 80 columns."""
    return label if len(label) <= 12 else label.replace(" ", "\n", 1)


def _cell(rate: dict[str, Any] | None) -> Text:
    if rate is None:
        return Text("no overlap")
    mark = "" if rate["usual_span"] else "*"
    low, high = (f"{score:.3g}" for score in rate["span"])
    return Text.assemble(f"{mark}{rate['percent']:+.1f}%\n", (f"{low} to {high}", "dim"))


def _print_times(results: Results, console: Console) -> None:
    table = _table("", "Encode", "Decode", "")
    for name, codec in results["codecs"].items():
        times = (
            fmean(point[f"{way}_ms_per_megapixel"] for point in codec["curve"])
            for way in ("encode", "decode")
        )
        table.add_row(
            printable(name), *(f"{ms:.1f}" for ms in times), "earlier run" if codec["timed_earlier"] else ""
        )
    console.print("Time: milliseconds a megapixel on one thread, mean over the settings.\n")
    console.print(table)
