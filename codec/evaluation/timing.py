"""The measurements behind `isthmus bench`. Each time is the best of a few, with the codecs interleaved."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from isthmus import _core, api
from isthmus.errors import IsthmusError
from isthmus.evaluation.peers import Codec
from isthmus.format import container, decoding, encoding
from isthmus.format.models import Model, resolve_model
from isthmus.format.settings import kernel_set, settings_for

DIRECTIONS = ("encode", "decode")
_SMALL_MEGAPIXELS = 2.5

# A child's peak memory starts from its parent's, so a fresh small process does the starting.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def _best(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """Seconds, and the result of the quickest try."""

    def attempt() -> tuple[float, Any]:
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result

    return min((attempt() for _ in range(repeats)), key=lambda timed: timed[0])


def codec_times(
    images: Sequence[Image.Image], codecs: Sequence[tuple[Codec, float]], repeats: int
) -> dict[str, dict[str, float]]:
    """Each codec's mean milliseconds and bits a pixel, on one thread."""
    totals = np.zeros((len(codecs), 3))
    for image in images:
        for total, (codec, setting) in zip(totals, codecs, strict=True):
            encoding, data = _best(functools.partial(codec.encode, image, setting), repeats)
            decoding, _ = _best(functools.partial(codec.decode, data), repeats)
            total += 1e3 * encoding, 1e3 * decoding, 8 * len(data) / (image.width * image.height)
    means = (totals / len(images)).tolist()
    keys = (*DIRECTIONS, "bpp")
    return {
        codec.name: dict(zip(keys, row, strict=True)) for (codec, _), row in zip(codecs, means, strict=True)
    }


def stage_times(
    images: Sequence[Image.Image], model: Model, quality: float, repeats: int
) -> dict[str, dict[str, float]]:
    """Mean milliseconds in each kind of the library's operations, and in all the rest of it."""

    def encode(pixels: np.ndarray, settings: _core.Settings) -> bytes:
        return encoding.Encoder(pixels, settings=settings).encode(model, coding="photo", quality=quality)

    def decode(data: bytes, settings: _core.Settings) -> object:
        return decoding.decode(container.File(data, settings=settings), model, 1).to_image()

    def profiled(function: Callable[..., Any], argument: Any) -> tuple[Counter[str], Any]:
        times = np.zeros(len(kinds), np.int64)
        result = function(argument, settings_for(times=times))
        return Counter(dict(zip(kinds, times.tolist(), strict=True))), result

    def measure(direction: str, function: Callable[..., Any], argument: Any) -> Any:
        seconds, (profile, result) = _best(functools.partial(profiled, function, argument), repeats)
        totals[direction].update(profile, rest=round(1e9 * seconds) - profile.total())
        return result

    kinds, totals = _core.timed_kinds(), {direction: Counter[str]() for direction in DIRECTIONS}
    for image in images:
        measure("decode", decode, measure("encode", encode, np.asarray(image)))
    return {
        direction: {name: nanoseconds / 1e6 / len(images) for name, nanoseconds in total.items()}
        for direction, total in totals.items()
    }


def peak_rate() -> float:
    """GMAC/s of int16 multiply-adds that never touch memory; 0 if the kernel set has no such loop."""
    seconds, count = _best(functools.partial(_core.peak, kernel_set(), 5_000_000), 100)
    return count / seconds / 1e9


def _command(repeats: int, *arguments: object) -> tuple[float, int]:
    """Seconds and peak bytes of a whole `isthmus` process."""
    command = [
        sys.executable,
        "-S",
        "-c",
        _LAUNCHER,
        "-m",
        "isthmus",
        *map(str, arguments),
        "--force",
        "--quiet",
    ]
    results = []
    for _ in range(repeats):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise IsthmusError(f"a timed command failed: {done.stderr.strip()}")
        seconds, peak = done.stdout.split()
        results.append((float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024)))
    return min(results)


def _mosaic(images: Sequence[Image.Image], megapixels: float) -> Image.Image:
    width = round((1.5e6 * megapixels) ** 0.5)
    side = min(min(image.size) for image in images)
    mosaic = Image.new("RGB", (width, round(1e6 * megapixels / width)))
    corners = ((x, y) for y in range(0, mosaic.height, side) for x in range(0, width, side))
    for index, corner in enumerate(corners):
        mosaic.paste(images[index % len(images)].crop((0, 0, side, side)), corner)
    return mosaic


def command_times(
    images: Sequence[Image.Image], source: str, quality: float, megapixels: float, repeats: int
) -> dict[str, Any]:
    """Whole commands, from PNG and back to it: a cold start, and mosaics of two sizes."""
    if not hasattr(os, "wait4"):
        raise IsthmusError("whole commands cannot be measured on this system: use --large 0")
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        picture, packed, back = (Path(folder, name) for name in ("in.png", "packed.isth", "out.png"))
        commands = {
            "encode": ("compress", picture, "-o", packed, "-q", quality, "--model", source),
            "decode": ("decompress", packed, "-o", back, "--model", source),
        }
        images[0].save(picture)
        model = resolve_model(source)
        warm, _ = _best(lambda: api.compress(picture, quality=quality, model=model, threads=1), 3 * repeats)
        cold, _ = _command(3 * repeats, *commands["encode"], "--threads", 1)
        for size, counts in ((_SMALL_MEGAPIXELS, (1,)), (megapixels, (1, 2))):
            _mosaic(images, size).save(picture, compress_level=1)
            for threads in counts:
                for direction, arguments in commands.items():
                    seconds, peak = _command(repeats, *arguments, "--threads", threads)
                    run = {"direction": direction, "megapixels": size, "threads": threads, "seconds": seconds}
                    runs.append(run | {"bytes_a_pixel": peak / size / 1e6})
    return {"warm": warm, "cold": cold, "runs": runs}
