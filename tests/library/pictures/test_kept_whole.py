"""A reversible PNG or JPEG is still a picture, wherever a picture is shown."""

import io

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.pictures.delivery import Rendition

pytestmark = pytest.mark.filterwarnings("ignore::isthmus.IsthmusWarning")


@pytest.fixture(params=["PNG RGBA", "PNG P", "PNG I;16", "JPEG RGB"])
def file(request, photo, saved, camera_exif):
    format, mode = request.param.split()
    camera_exif[0x0112] = 6
    image = photo().convert("L" if mode == "I;16" else mode).convert(mode)
    return saved(image, format, exif=camera_exif, dpi=(300, 150))


@pytest.mark.parametrize(
    "options",
    [
        {"format": "png"},
        {"format": "tiff", "scale": 2},
        {"format": "webp", "width": 10, "height": 10, "fit": "cover", "strip": True},
    ],
)
def test_each_rendition_is_that_of_the_exact_file(file, options):
    rendition, data = Rendition(**options), isthmus.compress(file, reversible=True)
    delivered = rendition.deliver(data, 1, max_memory=rendition.memory(data, 1))
    assert delivered == rendition.deliver(isthmus.compress(file, lossless=True), 1)


def test_the_format_original_gives_the_file(file):
    delivered = Rendition("original").deliver(isthmus.compress(file, reversible=True), 1)
    assert (delivered.file, delivered.format.title) == (file, Image.open(io.BytesIO(file)).format)


def test_pillow_opens_it_upright(file):
    ours, exact = (
        Image.open(io.BytesIO(isthmus.compress(file, **{option: True})))
        for option in ("reversible", "lossless")
    )
    assert (ours.size, ours.mode, ours.info) == ((32, 48), exact.mode, exact.info)
    assert np.array_equal(ours, exact)


def test_a_file_with_no_picture_says_to_restore_it():
    data = isthmus.compress(b"a letter", reversible=True)
    for show in (
        Rendition("png", width=9).deliver,
        Rendition("png").memory,
        lambda _: Image.open(io.BytesIO(data)),
    ):
        with pytest.raises(isthmus.IsthmusError, match="restore"):
            show(data)
    assert Rendition("original").deliver(data).file == b"a letter"
