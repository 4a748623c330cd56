import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.format import container
from isthmus.system.notices import collect_notices

SCALES = (32, 16, 8, 4, 2, 1)


@pytest.fixture(scope="module")
def original(photo):
    return photo(203, 150)


@pytest.fixture(scope="module")
def file(original):
    return isthmus.compress(original, quality=90)


@pytest.mark.parametrize("scale", SCALES)
def test_a_scaled_decode_looks_like_the_reduced_picture(original, file, scale, psnr):
    assert psnr(isthmus.decompress(file, scale=scale), original.reduce(scale)) > 18


@pytest.mark.parametrize("scale", [0, 3, 64, 2.0, True, "2"])
def test_other_scales_are_refused(file, scale):
    with pytest.raises(isthmus.OptionError, match="scale"):
        isthmus.decompress(file, scale=scale)


@pytest.mark.parametrize("scale", SCALES)
def test_the_stated_prefix_gives_the_same_thumbnail_as_the_whole_file(file, scale):
    prefix = file[: isthmus.info(file).prefix_sizes[scale]]
    with collect_notices() as notices:
        assert isthmus.decompress(prefix, scale=scale, partial=True) == isthmus.decompress(file, scale=scale)
    assert notices == []


def test_a_prefix_that_falls_short_gives_the_next_scale_and_says_so(file):
    needed = isthmus.info(file).prefix_sizes[4]
    with pytest.warns(isthmus.IsthmusWarning, match=f"26x19, at scale 8; scale 4 needs its first {needed:,}"):
        image = isthmus.decompress(file[: needed - 1], scale=4, partial=True)
    assert image == isthmus.decompress(file, scale=8)


def test_a_prefix_too_short_for_any_picture_says_how_much_is_needed(file):
    needed = isthmus.info(file).prefix_sizes[32]
    with pytest.raises(isthmus.DamagedFileError, match=f"needs its first {needed:,} bytes"):
        isthmus.decompress(file[: needed - 1], partial=True)


def test_a_cut_file_is_an_error_at_any_scale_unless_partial_is_asked_for(file):
    with pytest.raises(isthmus.DamagedFileError, match="cut short"):
        isthmus.decompress(file[:-1], scale=32)


def test_the_first_thumbnail_has_its_profile_and_alpha_and_names_what_it_lacks(full_picture):
    file = isthmus.compress(full_picture)
    with pytest.warns(isthmus.IsthmusWarning, match="stops before its EXIF and XMP$"):
        image = isthmus.decompress(file[: isthmus.info(file).prefix_sizes[32]], scale=32, partial=True)
    assert image.info == {"icc_profile": full_picture.info["icc_profile"], "dpi": (300 / 32, 300 / 32)}
    assert np.array_equal(image.getchannel("A"), full_picture.getchannel("A").reduce(32))


def test_a_large_alpha_plane_does_not_delay_thumbnails(original):
    plane = Image.fromarray(np.random.default_rng(0).integers(0, 256, (150, 203), np.uint8))
    file = isthmus.compress(Image.merge("RGBA", [*original.split(), plane]))
    sizes = isthmus.info(file).prefix_sizes
    assert sizes[8] < 203 * 150 / 4
    for scale in SCALES:
        image = isthmus.decompress(file[: sizes[scale]], scale=scale, partial=True)
        expected = plane.reduce(8).reduce(scale // 8) if scale >= 8 else plane.reduce(scale)
        assert np.array_equal(image.getchannel("A"), expected)


def test_alpha_that_another_writer_put_last_is_reported_missing(full_picture):
    contents = container.read(isthmus.compress(full_picture))
    alpha = container.Chunk(container.Kind.ALPHA, 6, bytes(contents.chunks[container.Kind.ALPHA]))
    file = container.write(contents.layout.header, list(map(bytes, contents.segments)), [alpha])
    with pytest.warns(isthmus.IsthmusWarning, match="stops before its alpha"):
        assert isthmus.decompress(file[:-1], partial=True).mode == "RGB"
