"""Writes what the package's tests need from Python into a folder."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import isthmus
from isthmus.models.model_file import serialise, tensors_of
from isthmus.pictures import icc

folder = Path(sys.argv[1])
with Image.open(Path(__file__).parents[3] / "docs/sample.png") as sample:
    photo = np.asarray(sample)


def keep(name, source, **options):
    """NAME.isth, and as NAME.png what Python makes of it."""
    data = isthmus.compress(source, **options)
    (folder / f"{name}.isth").write_bytes(data)
    isthmus.decompress(data, model=options.get("model")).save(folder / f"{name}.png")


keep("photo", photo)
for name, texture in (("textured", True), ("smooth", False)):
    image = isthmus.decompress(folder / "photo.isth", texture=texture)
    (folder / f"{name}.rgba").write_bytes(image.convert("RGBA").tobytes())
keep("small", photo[::3, ::3])
keep("exact", photo[:40, :50], lossless=True, coding="photo")
for index in range(20):
    keep(f"tile-{index}", np.full((30, 30, 3), (10 * index, 99, 0), np.uint8), lossless=True)
keep("screenshot", np.kron(photo[::10, ::10] // 64 * 85, np.ones((6, 6, 1), np.uint8)))

patches = Image.fromarray(np.uint8([[[200, 60, 50], [70, 180, 80], [60, 70, 210]]])).resize((90, 30), 0)
keep("untagged", patches, lossless=True)
patches.info["icc_profile"] = icc.make_profile(
    None, (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06), grey=False
)
keep("p3", patches, lossless=True)

tensors = tensors_of(isthmus.load_model("lossless-1"))
tensors["last"] //= 2
(folder / "own.safetensors").write_bytes(serialise(tensors, 2))
keep("own", photo[:40, :50], lossless=True, model=folder / "own.safetensors")
(folder / "own.rgba").write_bytes(Image.fromarray(photo[:40, :50]).convert("RGBA").tobytes())

exif, jpeg = Image.Exif(), io.BytesIO()
exif[0x0112] = 6
Image.fromarray(photo).save(jpeg, "JPEG", exif=exif)
(folder / "turned.jpg").write_bytes(jpeg.getvalue())
keep("turned", jpeg.getvalue(), lossless=True)

(folder / "damaged.isth").write_bytes((folder / "photo.isth").read_bytes()[:-9])
(folder / "damaged.png").write_bytes(b"not a picture")

Image.fromarray(photo[:40, :50]).save(folder / "kept.png")
Image.fromarray(photo[:80, :100]).save(folder / "kept.tif")
Image.fromarray(photo[:80, :100]).save(folder / "kept.pdf")
for kind in ("png", "tif", "pdf"):
    (folder / f"kept.{kind}.isth").write_bytes(isthmus.compress(folder / f"kept.{kind}", reversible=True))
