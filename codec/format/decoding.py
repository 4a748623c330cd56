"""From the verified contents of a file to a picture."""

import numpy as np
from PIL import Image

from isthmus import engine
from isthmus.errors import DamagedFileError, ModelError
from isthmus.format import alpha
from isthmus.format.container import SEGMENT_SCALES, Contents, Header
from isthmus.format.metadata import NAMES, Metadata
from isthmus.system.notices import notify


def decode(contents: Contents, model: engine.Model | None, scale: int, threads: int) -> Image.Image:
    """The picture at `scale`, or at the nearest coarser scale that a partial file reaches."""
    header, chunks = contents.layout.header, contents.chunks
    model = _matching_model(header, model)
    reached = _scale_reached(contents, scale)
    # These can fail, and are quick, so they come before the picture.
    metadata = Metadata.from_chunks(chunks)
    plane = alpha.from_chunks(chunks, header, reached, threads) if header.has_alpha else None

    image = _decode_colour(contents, model, reached, threads)
    if header.neutral:
        image = image.convert("RGB")
    if plane is not None:
        image.putalpha(plane)
    image.info = metadata.to_info(reached)

    if reached != scale:
        needed = contents.layout.prefix_sizes()[scale]
        notify(
            f"the file is partial: it gave {image.width}x{image.height}, at scale {reached}; "
            f"scale {scale} needs its first {needed:,} bytes"
        )
    lost = [NAMES[kind] for kind in sorted(contents.missing) if kind in NAMES]
    if header.has_alpha and plane is None:
        lost.append("alpha")
    if lost:
        notify(f"the file is partial: it stops before its {' and '.join(lost)}")
    return image


def _decode_colour(contents: Contents, model: engine.Model, scale: int, threads: int) -> Image.Image:
    header = contents.layout.header
    segments = contents.segments[: SEGMENT_SCALES.index(scale) + 1]
    pixels = engine.decode(
        model, segments, header.width, header.height, header.coded_channels, header.step, scale, threads
    )
    # `fromarray` would share a grey array's memory, and so give a read-only image.
    mode = "L" if header.coded_channels == 1 else "RGB"
    return Image.frombytes(mode, header.size_at(scale), np.ascontiguousarray(pixels))


def _scale_reached(contents: Contents, scale: int) -> int:
    if not contents.segments:
        needed = contents.layout.prefix_sizes()[SEGMENT_SCALES[0]]
        raise DamagedFileError(f"the file is cut short: even a thumbnail needs its first {needed:,} bytes")
    return max(scale, SEGMENT_SCALES[len(contents.segments) - 1])


def _matching_model(header: Header, given: engine.Model | None) -> engine.Model:
    if given is None:
        if shipped := engine.shipped_model(header.model_id):
            return shipped
        raise ModelError(
            f"the file needs model {header.model_id}, which this version of Isthmus does not ship; "
            "give the model file that it was compressed with"
        )
    if given.id != header.model_id:
        name = engine.shipped_name(header.model_id)
        needed = f"{header.model_id} ({name})" if name else header.model_id
        raise ModelError(f"the file needs model {needed}, not {given.id} ({given.name})")
    return given
