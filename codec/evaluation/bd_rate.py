"""Bjøntegaard delta rate: how much larger one codec's files are than another's, at equal score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from isthmus.evaluation.metrics import Metric

Curve = Sequence[tuple[float, float]]  # (bits per pixel, score)


@dataclass(frozen=True)
class BdRate:
    percent: float  # negative: smaller than the anchor
    span: tuple[float, float]  # the scores that it is the mean over
    usual_span: bool  # false if the curves share under half of the metric's span, so all they share was used


def bd_rate(curve: Curve, anchor: Curve, metric: Metric) -> BdRate | None:
    """None if the curves share no range of scores: nothing is extrapolated."""
    fronts = [_front(points, metric) for points in (curve, anchor)]
    low, high = max(front[0, 1] for front in fronts), min(front[-1, 1] for front in fronts)
    if low >= high:
        return None
    start, end = metric.span
    usual = min(high, end) - max(low, start) >= (end - start) / 2
    if usual:
        low, high = max(low, start), min(high, end)
    scores = np.linspace(low, high, 100)
    ours, theirs = (PchipInterpolator(front[:, 1], np.log(front[:, 0]))(scores) for front in fronts)
    return BdRate(100 * float(np.expm1(np.mean(ours - theirs))), (float(low), float(high)), bool(usual))


def _front(curve: Curve, metric: Metric) -> np.ndarray:
    """The points that no smaller file matches, by rising score.

    On flat or saturated content a higher setting can score the same or worse, and then size is no
    function of score.
    """
    sign = -1 if metric.lower_is_better else 1
    front: list[tuple[float, float]] = []
    for rate, score in sorted(curve, key=lambda point: (point[0], -sign * point[1])):
        if not front or sign * score > sign * front[-1][1]:
            front.append((rate, score))
    return np.array(front[::sign])
