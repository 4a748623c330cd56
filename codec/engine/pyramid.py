"""Pixels to segments and back. Both directions walk the levels from coarse to fine through the same code."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from isthmus import _core
from isthmus.engine import streams
from isthmus.engine.colour import to_sample_factors
from isthmus.engine.model import Model
from isthmus.engine.program import LEVELS, MAX_STEP, MIN_STEP, SCALES, STEP_BITS, step_size, up_to_last_pass
from isthmus.engine.runner import Runner
from isthmus.errors import DamagedFileError

# Dense noise looks like texture worth dropping, and a perceptual model would erase it. No quality allows
# a root-mean-square error above this, in pixel values: 18 dB.
WORST_ERROR = 32
ERROR_BITS = 8


def _padded(side: int, level: int) -> int:
    """A side of a level's planes: half that of the finer level's, rounded up to whole cells."""
    return -(-(_padded(side, level - 1) // 2 if level else side) // 4) * 4


def _new_planes(channels: int, height: int, width: int, level: int) -> np.ndarray:
    return np.empty((channels, _padded(height, level), _padded(width, level)), np.int32)


def _low_band(planes: np.ndarray) -> np.ndarray:
    return planes[:, ::2, : planes.shape[2] // 2]


def _stream_count(planes: np.ndarray, level: int) -> int:
    return streams.stream_count(planes.shape[1] // 4, planes.shape[2] // 4, level)


def _repeat_edges(planes: np.ndarray, height: int, width: int) -> None:
    planes[:, :height, width:] = planes[:, :height, width - 1 : width]
    planes[:, height:] = planes[:, height - 1 : height]


def _analyse(runner: Runner, pixels: np.ndarray) -> list[np.ndarray]:
    """Each level's planes after the wavelet and the learned change, finest first."""
    height, width, channels = pixels.shape
    pyramid = [_new_planes(channels, height, width, level) for level in range(LEVELS)]
    for level, planes in enumerate(pyramid):
        if level:
            low = _low_band(pyramid[level - 1])
            _, height, width = low.shape
            planes[:, :height, :width] = low
        else:
            factors = to_sample_factors(runner.model.colour_axes, runner.step)
            work = functools.partial(
                _core.to_planes, runner.kernels, np.ascontiguousarray(pixels), planes, factors
            )
            runner.share(work, height, _stream_count(planes, level))
        _repeat_edges(planes, height, width)
        runner.wavelet(planes, inverse=False)
        runner.run(runner.model.program.analysis[level], planes, level)
    return pyramid


def _set_low_band(runner: Runner, planes: np.ndarray, picture: np.ndarray) -> None:
    """On every thread, since the first write to new planes pays for their pages."""
    low = _low_band(planes)

    def copy(first: int, last: int) -> None:
        low[:, first:last] = picture[:, first:last, : low.shape[2]]

    runner.share(copy, low.shape[1], _stream_count(planes, 0))


def encode(
    model: Model,
    pixels: np.ndarray,
    step: int,
    threads: int,
    *,
    counts: np.ndarray | None = None,
    profile: Counter[str] | None = None,
) -> list[bytes]:
    """uint8 [height, width, 1 or 3] to the segments, coarse to fine; any may be empty.

    With one thread, `counts` (int64 [TABLES, COUNTED_SYMBOLS]) gathers each table's symbols.
    """
    return _encode(Runner(model, step, threads, profile), pixels, counts)[0]


def encode_at_quality(
    model: Model, pixels: np.ndarray, quality: float, threads: int
) -> tuple[int, list[bytes]]:
    """The step code, which is the quality's unless that gives more than WORST_ERROR, and the segments."""
    step = model.step_for(quality)
    while True:
        segments, error = _encode(Runner(model, step, threads), pixels, None)
        error = error * step_size(step) ** 2 >> (2 * STEP_BITS + ERROR_BITS)
        # A grey plane stands for three equal colours, and holds the error of all three.
        if error <= 3 * pixels[..., 0].size * WORST_ERROR**2 or step == MIN_STEP:
            return step, segments
        step = max(step - 128, MIN_STEP)


def _encode(runner: Runner, pixels: np.ndarray, counts: np.ndarray | None) -> tuple[list[bytes], int]:
    """The segments, and the details' squared error in steps, with ERROR_BITS fraction bits."""
    model = runner.model
    with runner:
        pyramid = _analyse(runner, pixels)
        values = np.ascontiguousarray((_low_band(pyramid[-1]) + model.low_step // 2) // model.low_step)
        coder = _core.new_encoder(model.tables, 1, model.costs, counts)
        _core.code_low_band(coder, values)
        segments, error = _core.finish_encoder(coder)
        picture, state = values * model.low_step, None
        for level in reversed(range(LEVELS)):
            planes, layers = pyramid.pop(), model.program.levels[level]
            _set_low_band(runner, planes, picture)
            picture = planes
            coder = _core.new_encoder(model.tables, _stream_count(planes, level), model.costs, counts)
            # Nothing is coded after the finest level, so its picture is never needed.
            state = runner.run(layers if level else up_to_last_pass(layers), planes, level, state, coder)
            parts, level_error = _core.finish_encoder(coder)
            segments.append(streams.join(parts))
            error += level_error
            if level:
                runner.wavelet(planes, inverse=True)
    return segments, error


def _check_ending(coder: _core.Coder) -> None:
    if not _core.finish_decoder(coder):
        raise DamagedFileError("the picture data is damaged")


def decode(
    model: Model,
    segments: Sequence[bytes | memoryview],
    width: int,
    height: int,
    channels: int,
    step: int,
    scale: int,
    threads: int,
    *,
    profile: Counter[str] | None = None,
) -> np.ndarray:
    """uint8 [ceil(height / scale), ceil(width / scale), channels] from the segments down to that scale."""
    if step > MAX_STEP:
        raise DamagedFileError(f"the file is damaged: its step code is {step}, and the largest is {MAX_STEP}")
    last_level = SCALES.index(scale)
    values = np.empty((channels, _padded(height, LEVELS - 1) // 2, _padded(width, LEVELS - 1) // 2), np.int32)
    coder = _core.new_decoder(model.tables, (segments[0],))
    _core.code_low_band(coder, values)
    _check_ending(coder)
    picture, state = values * model.low_step, None
    with Runner(model, step, threads, profile) as runner:
        for level in reversed(range(last_level, LEVELS)):
            planes = _new_planes(channels, height, width, level)
            _set_low_band(runner, planes, picture)
            picture = planes
            parts = streams.split(segments[LEVELS - level], _stream_count(planes, level))
            coder = _core.new_decoder(model.tables, parts)
            state = runner.run(model.program.levels[level], planes, level, state, coder)
            _check_ending(coder)
            runner.wavelet(planes, inverse=True)
        pixels = np.empty((-(-height // scale), -(-width // scale), channels), np.uint8)
        if last_level:
            _core.to_pixels(runner.kernels, picture, pixels, runner.colour, step, last_level)
        else:
            runner.run(model.program.post_filter, picture, 0, state, pixels=pixels)
    return pixels
