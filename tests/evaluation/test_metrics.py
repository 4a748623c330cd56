import os

import numpy as np
import pytest
from PIL import Image, ImageFilter

from isthmus.errors import IsthmusError
from isthmus.evaluation import metrics
from isthmus.evaluation.metrics import METRICS
from isthmus.evaluation.peers import PEERS

INSTALLED = [name for name, metric in METRICS.items() if not metric.lacks()]


def as_jpeg(image, quality):
    return PEERS["jpeg"].decode(PEERS["jpeg"].encode(image, quality))


def test_psnr_of_a_known_error_does_not_wrap_around():
    black, grey = Image.new("RGB", (4, 4)), Image.new("RGB", (4, 4), (51, 51, 51))
    assert metrics.psnr(black, grey) == metrics.psnr(grey, black) == pytest.approx(20 * np.log10(5))


@pytest.mark.slow
@pytest.mark.parametrize("size", [(192, 176), (161, 183)])
def test_ms_ssim_equals_tensorflows(make_picture, size):
    tf = pytest.importorskip("tensorflow")
    original = make_picture(*size)
    damaged = (
        as_jpeg(original, 10),
        original.filter(ImageFilter.GaussianBlur(2)),
        original.point(lambda v: v // 2),
    )
    batch = np.stack(damaged)
    expected = tf.image.ssim_multiscale(np.stack([original] * len(batch)), batch, 255).numpy()
    similarities = [1 - 10 ** (-metrics.ms_ssim(original, image) / 10) for image in damaged]
    assert similarities == pytest.approx(expected, abs=5e-5)  # TensorFlow works in float32


@pytest.mark.parametrize("name", INSTALLED)
def test_less_damage_scores_better_and_none_stays_finite_at_the_smallest_size(make_picture, name):
    metric = METRICS[name]
    side = max(metric.min_side, 8)
    original = make_picture(max(side, 32), side)
    scores = [
        metric.score(original, image) for image in (as_jpeg(original, 5), as_jpeg(original, 90), original)
    ]
    assert np.isfinite(scores).all()
    assert scores == sorted(set(scores), reverse=metric.lower_is_better)


def test_scores_and_spans_equal_the_yardsticks(make_picture, yardstick):
    original = make_picture()
    damaged = as_jpeg(original, 30)
    for name, expected in yardstick["score"](original, damaged).items():
        if name != "ssimulacra2":  # which is libjxl's here, and a port there
            assert METRICS[name].score(original, damaged) == pytest.approx(abs(expected))
        assert list(METRICS[name].span) == sorted(map(abs, yardstick["SPANS"][name]))


@pytest.mark.skipif(os.name != "posix", reason="uses a shell script")
@pytest.mark.parametrize("script", ["exit 3", "echo 3-norm: nan"])
def test_a_failing_butteraugli_is_an_error_and_no_score(make_picture, tmp_path, monkeypatch, script):
    program = tmp_path / metrics.BUTTERAUGLI_PROGRAM
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(IsthmusError, match="gave no score"):
        metrics.butteraugli(make_picture(), make_picture())
