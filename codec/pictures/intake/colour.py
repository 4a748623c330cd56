"""Settling what the samples mean: which description of their colour is kept, and what is converted."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from isthmus.format.limits import check_metadata_size
from isthmus.format.metadata import Metadata
from isthmus.pictures import eight_bits, exif, icc
from isthmus.pictures.intake import pillow
from isthmus.pictures.intake.decoded import Decoded
from isthmus.system.notices import notify

UNUSABLE_PROFILE = "the ICC profile is unusable, and was dropped"

_MODE_NAMES = {"L": "grey", "RGB": "RGB", "CMYK": "CMYK"}


def declare(decoded: Decoded, tags: bytes | None = None) -> None:
    """Where only EXIF (or else `tags`) names the colour space, make it a profile, which viewers read."""
    metadata = decoded.metadata
    if decoded.model is None:
        check_metadata_size("ICC profile", len(metadata.icc_profile))
    is_declared = metadata.icc_profile or metadata.cicp or metadata.gamma or metadata.chromaticity
    if is_declared or decoded.srgb or decoded.model or decoded.samples.shape[2] < 3:
        return
    space = exif.colour_space(metadata.exif if tags is None else tags)
    if space and not icc.is_srgb(space[1]):
        with suppress(ValueError):  # The numbers describe no colour space.
            decoded.metadata = replace(metadata, icc_profile=icc.make_profile(*space, grey=False))


def to_rgb(decoded: Decoded) -> None:
    """CMYK and Lab become sRGB. Any other picture is left as it is."""
    if decoded.model is None:
        return
    samples, _ = eight_bits.to_eight_bits(decoded.samples[..., :4], decoded.maximum, Metadata())
    channels, size = len(decoded.model), (samples.shape[1], samples.shape[0])
    image = Image.frombuffer(decoded.model, size, np.ascontiguousarray(samples[..., :channels]))
    if decoded.model == "LAB":
        notify("the picture was converted from Lab to sRGB")
        image = image.convert("RGB")
    elif with_fitting_profile(decoded).icc_profile:
        notify("the picture was converted from CMYK to sRGB through its ICC profile")
        image = icc.to_srgb(image, decoded.metadata.icc_profile)
    else:
        notify("the picture was converted from CMYK to RGB with no profile, so its colours are approximate")
        image = image.convert("RGB")
    samples = pillow.from_image(image).samples
    if decoded.samples.shape[2] > channels:
        alpha, _ = eight_bits.to_eight_bits(decoded.samples[..., -1:], decoded.maximum, Metadata())
        samples = np.dstack([samples, alpha])
    decoded.samples, decoded.maximum, decoded.model = samples, 255, None
    decoded.metadata = replace(decoded.metadata, icc_profile=b"", gamma=None, chromaticity=None, cicp=None)


def with_fitting_profile(decoded: Decoded) -> Metadata:
    """Its metadata. A profile that is not for its kind of samples is dropped, with a notice."""
    is_grey = decoded.samples.shape[2] < 3 and decoded.palette is None
    metadata, wanted = decoded.metadata, decoded.model or ("L" if is_grey else "RGB")
    if not metadata.icc_profile or (mode := icc.mode_of(metadata.icc_profile)) == wanted:
        return metadata
    if mode is None:
        notify(UNUSABLE_PROFILE)
    else:
        notify(f"the ICC profile is for {_MODE_NAMES[mode]}, not {_MODE_NAMES[wanted]}, and was dropped")
    return replace(metadata, icc_profile=b"")
