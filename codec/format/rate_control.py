"""Finding the step code or quality whose file just fits a budget, or just reaches a score."""

import math
from collections.abc import Callable

from isthmus.errors import OptionError
from isthmus.system.notices import notify

_FLOOR = 0.97  # of the budget
_AIM = 0.988
# Size is noisy in the step, so where it jumps over the window a nearby step may still land in it.
_NEIGHBOURS = (1, -1, 2, -2, 3, -3, 5, -5)
_SCORE_AIM, _SCORE_WINDOW = 0.4, 1.0  # points above the target
SCORE_TOLERANCE = 2


def fit(
    encode: Callable[[int], bytes], budget: int, *, fixed: int, steps: range, first: float, slope: float
) -> bytes:
    """The file that `encode` makes at one of `steps`: 97 to 100% of `budget` bytes, if any is found to be.

    `fixed` bytes of each file do not depend on the step. The logarithm of the rest is close to linear in the
    step, with about this (negative) `slope`, so the search is by secants from the guess `first`.
    """
    sizes: dict[int, int] = {}
    best = b""

    def lands(step: int) -> bool:
        nonlocal best
        file = encode(step)
        sizes[step] = len(file)
        if len(best) < len(file) <= budget:
            best = file
        return len(best) >= _FLOOR * budget

    def level(size: float) -> float:
        return math.log(max(size - fixed, 1))

    # The answer lies strictly between these, which start just outside the range.
    too_large, too_small = steps.start - 1, steps.stop
    guess = first if budget > fixed else steps[-1]
    trail: list[tuple[int, float]] = []  # each step tried, and how far above the aim its size was
    while too_small - too_large > 1:
        step = min(max(round(guess), too_large + 1), too_small - 1)
        if lands(step):
            return best
        if sizes[step] > budget:
            too_large = step
        else:
            too_small = step
        trail.append((step, level(sizes[step]) - level(_AIM * budget)))
        guess = _next_guess(trail, slope, too_large, too_small, steps)

    if not best:
        kept = f", of which {fixed:,} are header, metadata and alpha" if 2 * fixed > sizes[too_large] else ""
        raise OptionError(
            f"the target size of {budget:,} bytes cannot be met: "
            f"the smallest size possible is {sizes[too_large]} bytes{kept}"
        )
    if too_small == steps.start:
        notify(f"the file is {len(best):,} bytes, under the target of {budget:,}, at the highest quality")
        return best
    nearby = (too_small + offset for offset in _NEIGHBOURS)
    if not any(lands(step) for step in nearby if step in steps and step not in sizes):
        notify(f"the file is {len(best):,} bytes: no quality was found that comes nearer to {budget:,}")
    return best


def best_quality(encode: Callable[[int], bytes], budget: int) -> bytes:
    """The file of about the highest quality that fits, or else the one of quality 0."""
    if len(best := encode(100)) <= budget or len(best := encode(0)) > budget:
        return best
    fits, too_large = 0, 100
    while too_large - fits > 2:
        quality = (fits + too_large) // 2
        if len(file := encode(quality)) <= budget:
            fits, best = quality, file
        else:
            too_large = quality
    return best


def reach(
    attempt: Callable[[int], tuple[bytes, float]], target: float, *, steps: range, first: float, slope: float
) -> tuple[bytes, float]:
    """The smallest file found that scores at least `target`, and its score. It is empty if there is none.

    `attempt` gives a step's file and score. The logarithm of what a score lacks of 100 is close to linear in
    the step, and rises with about this `slope`.
    """

    def level(score: float) -> float:
        return math.log(max(100 - score, 0.1))

    best, best_score = b"", 0.0
    too_large, too_small, guess = steps.start - 1, steps.stop, first
    trail: list[tuple[int, float]] = []
    while too_small - too_large > 1:
        step = min(max(round(guess), too_large + 1), too_small - 1)
        file, score = attempt(step)
        if score < target:
            too_small = step
        else:
            too_large = step
            if not best or len(file) < len(best) or score <= target + _SCORE_WINDOW:
                best, best_score = file, score
            if score <= target + _SCORE_WINDOW:
                break
        trail.append((step, level(target + _SCORE_AIM) - level(score)))
        guess = _next_guess(trail, -slope, too_large, too_small, steps)
    return best, best_score


def lowest_quality(attempt: Callable[[int], tuple[bytes, float]], target: float) -> tuple[bytes, float]:
    """The file of about the lowest quality that scores `target`, and its score. Quality 100 must be exact."""
    best = attempt(0)
    fails, passes = 0, 100
    while best[1] < target or (passes < 100 and passes - fails > 6 and best[1] > target + SCORE_TOLERANCE):
        quality = (fails + passes + 1) // 2 if passes - fails > 6 else 100
        if (tried := attempt(quality))[1] >= target:
            passes, best = quality, tried
        else:
            fails = quality
    return best


def _next_guess(
    trail: list[tuple[int, float]], slope: float, too_large: int, too_small: int, steps: range
) -> float:
    step, excess = trail[-1]
    if len(trail) == 1:
        return step - excess / slope
    earlier_step, earlier_excess = trail[-2]
    slope = (excess - earlier_excess) / (step - earlier_step)
    guess = step - excess / slope if slope < 0 else math.copysign(len(steps), excess) + step
    # A secant crawls on a curve with plateaus and jumps. Halving the bracket on every try that did not halve
    # the error bounds the search.
    stalled = len(trail) > 2 and abs(excess) > min(abs(error) for _, error in trail[:-1]) / 2
    if too_large in steps and too_small in steps:
        return guess if too_large < guess < too_small and not stalled else (too_large + too_small) / 2
    if stalled:  # With no bracket yet, stride at least twice as far as last time.
        return step + math.copysign(max(abs(guess - step), 2 * abs(step - earlier_step)), excess)
    return guess
