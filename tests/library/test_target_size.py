import math
import random
import re

import numpy as np
import pytest

import isthmus
from isthmus.format import rate_control
from isthmus.system.notices import collect_notices


def search(size_at, budget):
    """The size found on a made-up curve, the number of tries, and the notices."""
    tried = []

    def encode(step):
        tried.append(step)
        return bytes(size_at(step))

    with collect_notices() as notices:
        file = rate_control.fit(encode, budget, fixed=40, steps=range(4096), first=2000, slope=-0.002)
    assert len(set(tried)) == len(tried)
    return len(file), len(tried), notices


@pytest.mark.parametrize("quality", [20, 60, 95])
def test_the_file_lands_just_under_the_budget(photo, quality):
    budget = len(isthmus.compress(photo(160, 120), quality=quality)) + 11
    assert 0.97 * budget <= len(isthmus.compress(photo(160, 120), target_size=f"{budget / 1000}k")) <= budget


def test_the_budget_covers_alpha_and_metadata(full_picture):
    budget = len(isthmus.compress(full_picture, quality=85))
    data = isthmus.compress(full_picture, target_size=budget)
    assert 0.97 * budget <= len(data) <= budget
    assert isthmus.decompress(data).info == full_picture.info


def test_a_budget_that_is_too_small_states_the_smallest_that_can_be_met(photo):
    with pytest.raises(isthmus.OptionError, match="smallest size possible") as caught:
        isthmus.compress(photo(), target_size=10)
    smallest = int(re.search(r"possible is (\d+) bytes", str(caught.value))[1])
    assert len(isthmus.compress(photo(), target_size=smallest)) <= smallest


@pytest.mark.parametrize("budget", [10**6, 10**400], ids=["large", "absurd"])
def test_a_budget_beyond_the_highest_quality_gives_that_quality_and_says_so(photo, psnr, budget):
    with pytest.warns(isthmus.IsthmusWarning, match="highest quality"):
        data = isthmus.compress(photo(), target_size=budget)
    assert psnr(isthmus.decompress(data), photo()) > 45


def test_a_smooth_curve_takes_few_tries():
    def size_at(step):
        return 40 + round(math.exp(13 - 0.0008 * step - 3e-7 * step**2))

    tries = []
    for budget in np.geomspace(500, 400_000, 40).astype(int):
        size, count, notices = search(size_at, budget)
        assert 0.97 * budget <= size <= budget and not notices
        tries.append(count)
    assert np.mean(tries) < 4.5 and max(tries) <= 7


def test_a_curve_that_jumps_over_the_window_gives_the_best_below_it_and_says_so():
    size, tries, notices = search(lambda step: 5000 if step < 3333 else 800 if step < 3900 else 60, 1000)
    assert (size, len(notices)) == (800, 1) and tries < 30


@pytest.mark.parametrize("seed", range(20))
def test_a_rough_curve_never_overshoots_and_the_search_is_bounded(seed):
    generator = random.Random(seed)
    jumps = sorted(generator.sample(range(4096), 12))

    def size_at(step):
        return 50 + round(2 ** sum(step < jump for jump in jumps) * random.Random(step).uniform(10, 11))

    budget = generator.randrange(70, 50000)
    size, tries, notices = search(size_at, budget)
    assert size <= budget and tries < 36
    assert bool(notices) == (size < 0.97 * budget)
