"""Running every picture through every codec at every setting."""

import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL import Image

from isthmus.errors import IsthmusError
from isthmus.evaluation.cache import Cache, Measurement
from isthmus.evaluation.metrics import METRICS
from isthmus.evaluation.peers import PEERS, Codec
from isthmus.evaluation.pictures import Picture

Mapper = Callable[..., Iterator]
_warmed_up: set[str] = set()


class Trial(NamedTuple):
    picture: Picture
    codec: Codec
    setting: float
    metrics: Sequence[str]


@dataclass
class Measurements:
    by_trial: dict[tuple[str, float, str], Measurement] = field(
        default_factory=dict
    )  # codec, setting, picture
    timed_earlier: set[str] = field(default_factory=set)  # the codecs with times from the cache


@contextlib.contextmanager
def workers(jobs: int) -> Iterator[Mapper]:
    """A `map` that runs in `jobs` processes."""
    if jobs == 1:
        yield map
        return
    # Forking is unsafe beside the progress bar's thread. Ctrl-C is left to the parent.
    ignore_interrupt = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), ignore_interrupt)
    try:
        yield pool.map
    except BrokenProcessPool:
        raise IsthmusError(
            "a worker was killed, perhaps for want of memory: lower --jobs or --max-side"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def run_trial(trial: Trial) -> Measurement:
    picture, codec, setting, metrics = trial
    if codec.name not in _warmed_up:  # Loading a library or a model is not coding time.
        codec.decode(codec.encode(Image.new("RGB", (16, 16)), setting))
        _warmed_up.add(codec.name)
    original = picture.load()
    # Processor time, unlike the clock, does not count waiting for a core.
    start = time.process_time()
    data = codec.encode(original, setting)
    encoded = time.process_time()
    decoded = codec.decode(data)
    end = time.process_time()
    scores = {name: METRICS[name].score(original, decoded) for name in metrics}
    return Measurement(len(data), encoded - start, end - encoded, scores)


def measure(
    pictures: Sequence[Picture],
    codecs: Sequence[Codec],
    metrics: Sequence[str],
    cache: Cache,
    mapper: Mapper,
    on_progress: Callable[[int, int], None],
) -> Measurements:
    """Measure what the cache lacks, calling `on_progress(done, total)`.

    Models are never cached: two files with one id can differ in their encoders.
    """
    results, trials = Measurements(), []
    for picture, codec in itertools.product(pictures, codecs):
        for setting in codec.settings:
            known = cache.get(cache.key(picture, codec, setting)) if codec.name in PEERS else None
            if known:
                results.by_trial[codec.name, setting, picture.name] = known
            if missing := [name for name in metrics if not known or name not in known.scores]:
                trials.append(Trial(picture, codec, setting, missing))
            else:
                results.timed_earlier.add(codec.name)
    on_progress(0, len(trials))
    for done, (trial, result) in enumerate(zip(trials, mapper(run_trial, trials), strict=True), 1):
        slot = trial.codec.name, trial.setting, trial.picture.name
        if known := results.by_trial.get(slot):
            result = dataclasses.replace(result, scores=known.scores | result.scores)
        results.by_trial[slot] = result
        if trial.codec.name in PEERS:
            cache.put(cache.key(trial.picture, trial.codec, trial.setting), result)
        on_progress(done, len(trials))
    return results
