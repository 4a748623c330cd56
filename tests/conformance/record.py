"""Writes the streams that a model or the graphics coding lacks. Run it with tests/engine on PYTHONPATH."""

import hashlib
import warnings

import numpy as np
import odd_jpegs
import raster_cases
from PIL import Image, ImageCms
from recording import FOLDER, add, add_line, lines

import isthmus
from isthmus.format import models


def cases():
    """Name: the picture, the quality, and what the stream is for."""
    with Image.open(FOLDER.parents[1] / "docs/sample.png") as file:
        photo = Image.fromarray(np.asarray(file))
    eye = photo.crop((140, 80, 203, 145))
    clear, tagged = eye.copy(), eye.copy()
    clear.putalpha(Image.radial_gradient("L").resize(eye.size))
    exif = Image.Exif()
    exif[0x010E] = "A cat"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tagged.info = {"icc_profile": profile, "exif": exif.tobytes(), "xmp": b"<x:xmpmeta/>"}
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 2, (24, 28, 3), np.uint8) * 255)
    return {
        "pixel": (eye.crop((0, 0, 1, 1)), 75, "1x1: every level is nearly all padding"),
        "column": (photo.crop((200, 0, 201, 300)), 75, "1x300"),
        "odd": (eye, 75, "63x65"),
        "low": (photo, 0, "the lowest quality"),
        "high": (eye, 100, "the highest quality"),
        "noise": (noise, 95, "saturated activations and escapes"),
        "grey": (eye.convert("L"), 75, "one plane"),
        "neutral": (eye.convert("L").convert("RGB"), 75, "RGB coded as one plane"),
        "alpha": (clear, 75, "RGBA"),
        "grey-alpha": (clear.convert("LA"), 75, "grey and alpha"),
        "metadata": (tagged, 75, "ICC, EXIF and XMP"),
        "streams": (photo.resize((771, 509)), 30, "several streams in each of the two finest levels"),
    }


def record_lossy(model):
    for case, (picture, quality, purpose) in cases().items():
        add(f"{model.name}/{case}.isth", isthmus.compress(picture, quality=quality, model=model), purpose)
    if (name := f"{model.name}/encoder") not in lines():
        data = isthmus.compress(cases()["low"][0], quality=60, model=model)
        add_line(name, {"purpose": "the encoder's bytes", "sha256": hashlib.sha256(data).hexdigest()})


def record_raster(folder, picture, parted, **coding):
    """`parted` is a picture that is coded in several independent parts."""
    for case, (source, options) in (
        raster_cases.cases(picture) | {"parts": (parted, {"lossless": True})}
    ).items():
        add(
            f"{folder}/{case}.isth", isthmus.compress(source, **options, **coding), f"raster_cases.py: {case}"
        )


def record_jpeg(model):
    warnings.simplefilter("ignore", isthmus.IsthmusWarning)
    for case, file in (odd_jpegs.modelled() | {k: v for k, (v, _) in odd_jpegs.stored().items()}).items():
        data = isthmus.compress(file, lossless=True, model=model)
        add(f"{model.name}/{case}.isth", data, f"odd_jpegs.py: {case}")


if __name__ == "__main__":
    for model in models.shipped_models():
        if model.tune in models.TUNES:
            record_lossy(model)
        elif model.tune == "lossless":
            record_raster(model.name, raster_cases.photograph, raster_cases.photograph(1030, 4), model=model)
        else:
            record_jpeg(model)
    banded = np.pad(raster_cases.screenshot(30, 40), ((1580, 1580), (0, 970), (0, 0)), "edge")
    record_raster("graphics", raster_cases.screenshot, banded, coding="graphics")
    add(
        "graphics/lossy.isth",
        isthmus.compress(raster_cases.screenshot(60, 40), coding="graphics", max_error=12),
        "coarse steps",
    )
    product = np.pad(raster_cases.photograph(20, 20), ((22, 22), (22, 22), (0, 0)), constant_values=255)
    add(
        "container/flat-areas.isth",
        isthmus.compress(product, model="perceptual-1"),
        "a white background, painted exactly",
    )
