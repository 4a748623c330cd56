"""From a picture that intake has made plain to the bytes of a file."""

import math

from isthmus import engine
from isthmus.format import alpha, container, rate_control
from isthmus.pictures.intake import Picture

# Where the search for a target size starts: the rates of a typical photograph. They affect only its speed.
_TYPICAL_BITS_A_PIXEL = {30: 0.3, 90: 2.4}


def encode(picture: Picture, model: engine.Model, quality: float, threads: int) -> bytes:
    chunks = _chunks(picture, threads)
    step, segments = engine.encode_at_quality(model, picture.colour, quality, threads)
    return container.write(_header(picture, model, step), segments, chunks)


def encode_to_size(picture: Picture, model: engine.Model, budget: int, threads: int) -> bytes:
    chunks = _chunks(picture, threads)

    def make_file(step: int) -> bytes:
        segments = engine.encode(model, picture.colour, step, threads)
        return container.write(_header(picture, model, step), segments, chunks)

    fixed = len(container.write(_header(picture, model, 0), [b""] * container.SEGMENTS, chunks))
    (low, low_rate), (high, high_rate) = _TYPICAL_BITS_A_PIXEL.items()
    slope = math.log(high_rate / low_rate) / min(model.step_for(high) - model.step_for(low), -1)
    height, width, _ = picture.colour.shape
    rate = 8 * max(budget - fixed, 1) / (width * height)
    return rate_control.fit(
        make_file,
        budget,
        fixed=fixed,
        steps=range(engine.MIN_STEP, engine.MAX_STEP + 1),
        first=model.step_for(low) + math.log(rate / low_rate) / slope,
        slope=slope,
    )


def _chunks(picture: Picture, threads: int) -> list[container.Chunk]:
    chunks = picture.metadata.to_chunks()
    return chunks if picture.alpha is None else chunks + alpha.to_chunks(picture.alpha, threads)


def _header(picture: Picture, model: engine.Model, step: int) -> container.Header:
    height, width, _ = picture.colour.shape
    channels = (3 if picture.neutral else picture.colour.shape[2]) + (picture.alpha is not None)
    return container.Header(width, height, channels, picture.neutral, model.id, step)
