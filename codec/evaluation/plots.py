"""Rate-distortion plots."""

import io
import itertools
import warnings

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from isthmus.evaluation.metrics import Metric
from isthmus.evaluation.peers import PEERS
from isthmus.evaluation.results import Results, curve_of

# A peer keeps its colour from run to run, and markers tell the curves apart without colour.
PEER_STYLES = dict(
    zip(
        PEERS,
        zip(("#8c6d31", "#009e73", "#0072b2", "#56b4e9", "#7b5ea7", "#e69f00"), "sD^v<P", strict=True),
        strict=True,
    )
)
MODEL_STYLES = (("#d7191c", "o"), ("#000000", "X"), ("#e7298a", "*"), ("#7f2704", "h"))
PUBLISHED_DASHES = ("--", ":", "-.")


def plot(results: Results, metric: Metric) -> bytes:
    """Every codec's curve under one metric, as PNG. Up is better, whichever way the metric runs."""
    # Names are users' text: a dollar sign is no formula, and a glyph that the font lacks is no fault.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        file = io.BytesIO()
        _figure(results, metric).savefig(file, format="png", dpi=120)
    return file.getvalue()


def _figure(results: Results, metric: Metric) -> Figure:
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    axes = figure.subplots()
    model_styles = itertools.cycle(MODEL_STYLES)
    for name in results["codecs"]:
        colour, marker = PEER_STYLES.get(name) or next(model_styles)
        width = 1.2 if name in PEERS else 2.2
        rates, scores = zip(*curve_of(results, name, metric.name), strict=True)
        axes.plot(
            rates, scores, color=colour, marker=marker, ms=3 + width, lw=width, zorder=2 + width, label=name
        )
    axes.set_xscale("log")
    # The view is fixed first, so that published curves do not shrink the measured ones.
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    if metric.name == "psnr":
        for index, (name, points) in enumerate(results["published"].items()):
            grey, dashes = ("0.6", "0.25")[index // 3 % 2], PUBLISHED_DASHES[index % 3]
            axes.plot(*zip(*points, strict=True), color=grey, ls=dashes, lw=1, label=name)
    if metric.lower_is_better:
        axes.invert_yaxis()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    count = len(results["pictures"])
    title = f"Mean of {count} pictures" if count > 1 else "One picture"
    axes.set(xlabel="Bits per pixel", ylabel=metric.label, title=f"{title}; up and to the left is better")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize=8)
    return figure
