import numpy as np
import pytest
import reference_container as container
from PIL import Image

import isthmus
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
    header, segments, chunks, _ = container.read(isthmus.compress(full_picture))
    alpha = chunks.get(container.Kind.ALPHA) or chunks[container.Kind.GRAPHICS_ALPHA]
    file = container.write(header, segments, [alpha._replace(position=6)])
    with pytest.warns(isthmus.IsthmusWarning, match="stops before its alpha"):
        assert isthmus.decompress(file[:-1], partial=True).mode == "RGB"


def cut_out(hidden):
    """A light disc with a little texture, on nothing."""
    rows, columns = np.ogrid[:200, :240]
    is_seen = np.hypot(rows - 100, columns - 115)[..., None] < 70
    seen = np.random.default_rng(0).integers(0, 6, (200, 240, 4)) * [1, 1, 1, 0] + [240, 220, 200, 255]
    return np.where(is_seen, seen, hidden).astype(np.uint8)


@pytest.mark.parametrize("hidden", [(0, 0, 0, 0), (0, 255, 90, 0)])
@pytest.mark.parametrize("scale", SCALES)
def test_a_thumbnail_with_alpha_has_no_halo_and_the_hidden_colour_is_kept(hidden, scale):
    small = isthmus.decompress_array(isthmus.compress(cut_out(hidden), model="perceptual-1"), scale=scale)
    is_seen = small[..., 3] > 0
    assert np.abs(small[is_seen, :3] - np.array([242, 222, 202])).max() < 12
    assert (small[~is_seen] == hidden).all()


def test_hidden_colours_that_vary_are_coded_like_any_other(psnr, tiled_photo):
    pixels = cut_out(np.dstack([tiled_photo(200, 240), np.zeros((200, 240), np.uint8)]))
    assert psnr(isthmus.decompress(isthmus.compress(pixels, model="perceptual-1")), pixels) > 30
