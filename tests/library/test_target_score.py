import io
import math

import numpy as np
import pytest
import raster_cases
from PIL import Image

import isthmus
from isthmus.format import encoding, rate_control
from isthmus.format.score import ssimulacra2
from isthmus.format.settings import settings_for


def score_of(original, data):
    return ssimulacra2(original, isthmus.decompress_array(data))


def damaged_pairs(photo):
    """Made with integers alone, so that they are the same everywhere."""
    softened = ((photo.astype(int) + np.roll(photo, 1, 0) + np.roll(photo, 1, 1)) // 3).astype(np.uint8)
    stepped, alpha = photo // 8 * 8 + 4, np.broadcast_to(np.arange(451) // 2, (300, 451)).astype(np.uint8)
    return {
        "softened": (photo, softened),
        "nearly the same": (photo, photo | 1),
        "five scales": (photo[:224, :201], stepped[:224, :201]),
        "four scales": (photo[:57, :90], stepped[:57, :90]),
        "two scales": (photo[80:88, 140:149], softened[80:88, 140:149]),
        "grey": (photo[..., 1], stepped[..., 1]),
        "alpha": (np.dstack([photo, alpha]), np.dstack([softened, alpha])),
    }


# What the program ssimulacra2 of libjxl 0.11.2 prints for them.
LIBJXL = {
    "softened": 63.71,
    "nearly the same": 96.13,
    "five scales": 88.96,
    "four scales": 83.12,
    "two scales": 88.61,
    "grey": 82.64,
    "alpha": 74.38,
}


@pytest.mark.parametrize("name", LIBJXL)
def test_the_score_is_libjxls_whatever_the_threads(sample_photo, name):
    pair = damaged_pairs(sample_photo)[name]
    assert ssimulacra2(*pair) == ssimulacra2(*pair, settings_for(3)) == pytest.approx(LIBJXL[name], abs=0.2)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (7, 3), (300, 451)])
def test_a_copy_scores_100_and_anything_else_less(sample_photo, shape):
    crop = sample_photo[: shape[0], : shape[1]]
    assert ssimulacra2(crop, crop ^ 16) < ssimulacra2(crop, crop) == 100


def test_pictures_of_two_sizes_are_refused(sample_photo):
    with pytest.raises(isthmus.OptionError, match="one size"):
        ssimulacra2(sample_photo, sample_photo[1:])


def test_files_land_just_above_the_target_in_few_tries(sample_photo, monkeypatch):
    tries, encode = [], encoding.Encoder.encode_at_step
    monkeypatch.setattr(encoding.Encoder, "encode_at_step", lambda *given: tries.append(1) or encode(*given))
    targets = 30, 55, 75, 85.5, 92
    for target in targets:
        assert 0 <= score_of(sample_photo, isthmus.compress(sample_photo, target_score=target)) - target <= 2
    assert len(tries) <= 4 * len(targets)


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_grey_and_alpha_reach_the_target_too(photo, mode):
    image = photo(130, 120).convert(mode)
    assert 70 <= score_of(np.asarray(image), isthmus.compress(image, target_score=70, tune="psnr")) <= 72


def test_graphics_reach_the_target_and_a_mask_stays_exact():
    picture = np.tile(raster_cases.screenshot(200, 40), (4, 1, 1))
    picture[100:140, 100:140] = raster_cases.photograph(40, 40)
    for coding in "auto", "graphics":
        files = [isthmus.compress(picture, target_score=target, coding=coding) for target in (50, 97)]
        assert len(files[0]) < len(files[1])
        assert score_of(picture, files[0]) >= 50 and score_of(picture, files[1]) >= 97
    assert isthmus.info(isthmus.compress(picture[..., 0] // 64, target_score=20)).lossless


def test_a_score_beyond_any_lossy_file_gives_an_exact_one_and_says_so(photo):
    with pytest.warns(isthmus.IsthmusWarning, match="coded exactly"):
        assert isthmus.info(isthmus.compress(photo(), target_score=100)).lossless


@pytest.mark.parametrize(
    "curve", [lambda step: 100 - math.exp(step / 400), lambda step: 90 - step // 500 * 20]
)
def test_the_search_ends_at_or_above_the_target_on_any_curve(curve):
    for target in range(0, 90, 7):
        file, score = rate_control.reach(
            lambda step: (bytes(3000 - step), curve(step)), target, steps=range(2560), first=1200, slope=0.002
        )
        assert score == curve(3000 - len(file)) >= target
        assert score <= target + 2 or curve(3001 - len(file)) < target


@pytest.mark.parametrize(
    "options",
    [{"target_score": bad} for bad in (-1, 101, math.nan, True, "80")]
    + [
        {"target_score": 80} | rival for rival in ({"lossless": True}, {"max_error": 2}, {"target_size": 900})
    ],
)
def test_a_bad_target_is_refused_by_name(photo, options):
    with pytest.raises(isthmus.OptionError, match="target_score"):
        isthmus.compress(photo(), **options)


def test_pillow_passes_it_on(photo):
    file = io.BytesIO()
    photo().save(file, "ISTHMUS", target_score=60)
    assert file.getvalue() == isthmus.compress(photo(), target_score=60) != isthmus.compress(photo())
    assert Image.open(file).size == photo().size
