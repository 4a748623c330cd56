import io
import pickle

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus import _core


@pytest.fixture
def decoded_scales(monkeypatch):
    scales, decode = [], _core.decode

    def recording(*arguments):
        scales.append(arguments[2])
        return decode(*arguments)

    monkeypatch.setattr(_core, "decode", recording)
    return scales


def test_save_and_open_match_the_library(full_picture, tmp_path, decoded_scales):
    path = tmp_path / "a.isth"
    full_picture.save(path, quality=80, tune="psnr", optimize=True)
    assert path.read_bytes() == isthmus.compress(full_picture, quality=80, tune="psnr")
    with Image.open(path) as image:
        assert (image.format, image.mode, image.size) == ("ISTHMUS", "RGBA", (40, 36))
        assert image.info == full_picture.info and image.getexif()[0x010F] == "Pinhole"
        assert decoded_scales == []
        assert np.array_equal(image, isthmus.decompress(path.read_bytes()))
        image.putpixel((0, 0), (1, 2, 3, 4))
        assert pickle.loads(pickle.dumps(image)).getpixel((0, 0)) == (1, 2, 3, 4)


def test_a_file_can_be_saved_over_itself(photo, tmp_path, psnr):
    path = tmp_path / "a.isth"
    photo().save(path, quality=100)
    with Image.open(path) as image:
        image.save(path, quality=100)
    assert psnr(isthmus.decompress(path.read_bytes()), photo()) > 40


def test_metadata_given_to_save_replaces_the_images_own(full_picture, saved):
    tags = Image.Exif()
    tags[0x010F] = "Other"
    before = dict(full_picture.info)
    image = isthmus.decompress(saved(full_picture, "ISTHMUS", exif=tags, icc_profile=None, xmp="text"))
    assert image.info == {"exif": tags.tobytes(), "xmp": b"text", "dpi": (300, 300)}
    assert full_picture.info == before


@pytest.mark.parametrize(("wanted", "scale"), [((203, 150), 1), ((999, 1), 1), ((50, 30), 4), ((1, 1), 32)])
def test_draft_decodes_the_smallest_scale_that_is_large_enough(wanted, scale, photo, decoded_scales):
    data = isthmus.compress(photo(203, 150))
    image = Image.open(io.BytesIO(data))
    assert image.draft(None, wanted) == ("RGB", (0, 0, 203 / scale, 150 / scale))
    assert np.array_equal(image, isthmus.decompress(data, scale=scale))
    assert decoded_scales == [scale, scale] and image.draft(None, (1, 1)) is None


def test_thumbnail_uses_the_scaled_decode(photo, psnr, decoded_scales):
    expected = photo(203, 150)
    image = Image.open(io.BytesIO(isthmus.compress(expected, quality=90)))
    image.thumbnail((16, 16))
    expected.thumbnail((16, 16))
    assert decoded_scales == [4] and psnr(image, expected) > 25


def test_a_damaged_file_raises_what_users_of_either_library_catch(photo):
    with pytest.raises(OSError, match="cut short") as caught:
        Image.open(io.BytesIO(isthmus.compress(photo())[:-1]))
    assert isinstance(caught.value, isthmus.IsthmusError)


def test_pillows_pixel_limit_applies_to_open(photo, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(isthmus.compress(photo())))
