"""Writes the streams that a shipped model lacks, and their lines in streams.json.

It never changes a stream that exists: those are the promise that released files decode for ever.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

import isthmus
from isthmus.format import models

FOLDER = Path(__file__).parent
INDEX = FOLDER / "streams.json"


def fingerprint(image):
    """Of the mode, the size, the pixels and the metadata."""
    total = hashlib.sha256(f"{image.mode} {image.width} {image.height}".encode() + image.tobytes())
    for key in ("icc_profile", "exif", "xmp"):
        total.update(image.info.get(key, b""))
    return total.hexdigest()[:32]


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


if __name__ == "__main__":
    index = json.loads(INDEX.read_text()) if INDEX.exists() else {}
    for model in models.shipped_models():
        (FOLDER / model.name).mkdir(exist_ok=True)
        for case, (picture, quality, purpose) in cases().items():
            if (name := f"{model.name}/{case}.isth") not in index:
                data = isthmus.compress(picture, quality=quality, model=model)
                (FOLDER / name).write_bytes(data)
                hashes = {scale: fingerprint(isthmus.decompress(data, scale=scale)) for scale in (1, 4, 32)}
                index[name] = {"purpose": purpose, "hashes": hashes}
        if (name := f"{model.name}/encoder") not in index:
            data = isthmus.compress(cases()["low"][0], quality=60, model=model)
            index[name] = {"purpose": "the encoder's bytes", "sha256": hashlib.sha256(data).hexdigest()}
    INDEX.write_text(json.dumps(index, indent=1) + "\n")
