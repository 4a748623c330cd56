import pytest

from isthmus.evaluation.bd_rate import bd_rate
from isthmus.evaluation.metrics import METRICS

PSNR = METRICS["psnr"]
OURS = [(0.18, 28.3), (0.46, 32.1), (0.93, 36.2), (1.77, 40.8)]
THEIRS = [(0.15, 27.0), (0.33, 30.2), (0.7, 33.9), (1.3, 37.2), (2.6, 40.3)]


def scaled(curve, factor=1.0, shift=0.0):
    return [(factor * rate, score + shift) for rate, score in curve]


def test_files_a_fifth_smaller_give_minus_twenty_over_the_usual_span():
    rate = bd_rate(scaled(OURS, 0.8), OURS, PSNR)
    assert (rate.percent, rate.span, rate.usual_span) == (pytest.approx(-20), (29, 40), True)


def test_a_lower_score_is_the_better_one_under_butteraugli():
    anchor = [(0.2, 3.0), (0.5, 1.6), (1.0, 1.0), (2.0, 0.6)]
    rate = bd_rate(scaled(anchor, shift=-0.1), anchor, METRICS["butteraugli"])
    assert rate.percent < -5
    assert rate.span == (0.7, 2)


def test_scores_outside_the_usual_span_use_the_shared_range_and_equal_the_bjontegaard_package():
    bjontegaard = pytest.importorskip("bjontegaard")
    ours, theirs = scaled(OURS, shift=10), scaled(THEIRS, shift=10)
    expected = bjontegaard.bd_rate(
        *zip(*theirs, strict=True), *zip(*ours, strict=True), "pchip", require_matching_points=False
    )
    rate = bd_rate(ours, theirs, PSNR)
    assert rate.percent == pytest.approx(expected, abs=0.2)  # its exact integral, our 100 samples
    assert (rate.span, rate.usual_span) == (pytest.approx((38.3, 50.3)), False)


@pytest.mark.parametrize("shift", [0, 3, -4])
def test_it_equals_the_yardsticks(yardstick, shift):
    curves = scaled(OURS, shift=shift), THEIRS
    points = [[{"bpp": rate, "psnr": score} for rate, score in curve] for curve in curves]
    assert round(bd_rate(*curves, PSNR).percent, 1) == yardstick["bd_rate"](*points, "psnr")


def test_larger_files_that_score_no_better_are_left_out():
    untidy = [*THEIRS, (3.0, 40.3), (4.0, 39.0), (0.7, 33.0), THEIRS[0]]
    assert bd_rate(OURS, untidy, PSNR) == bd_rate(OURS, THEIRS, PSNR)


@pytest.mark.parametrize("anchor", [scaled(THEIRS, shift=20), [(0.1, 35.0), (0.2, 35.0)]])
def test_nothing_is_extrapolated(anchor):
    assert bd_rate(OURS, anchor, PSNR) is None
