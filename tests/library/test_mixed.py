"""Pictures that are part photograph and part graphics."""

import numpy as np
import pytest
from PIL import Image
from raster_cases import screenshot
from reference_container import Kind, read

import isthmus
from isthmus.format.score import ssimulacra2

PHOTO = np.s_[37:165, 101:251]


@pytest.fixture(scope="module")
def page(sample_photo):
    picture = np.full((200, 301, 3), (250, 246, 240), np.uint8)
    picture[:180, :90] = screenshot(90, 200)[:180]
    picture[PHOTO] = sample_photo[60:188, 120:270]
    return picture


@pytest.fixture(scope="module")
def data(page):
    return isthmus.compress(page)


def has_overlay(data):
    return Kind.OVERLAY in read(data).chunks


def errors(data, picture):
    return np.abs(isthmus.decompress_array(data).astype(int) - picture)


def test_each_region_gets_its_own_coding(page, data):
    assert len(data) < len(isthmus.compress(page, coding="photo"))
    assert len(data) < len(isthmus.compress(page, coding="graphics")) / 2
    wrong = errors(data, page)
    assert wrong[PHOTO].mean() < 5
    wrong[PHOTO] = 0
    assert wrong.max() <= 8 and not wrong[:, 95:].any()  # the ground is exact, right up to the photograph


def test_the_photograph_is_no_worse_at_its_border(page, data):
    wrong = errors(data, page)[PHOTO]
    border = np.concatenate([wrong[0], wrong[-1], wrong[:, 0], wrong[:, -1]])
    assert border.mean() < 1.3 * wrong.mean()


@pytest.mark.parametrize(
    "options", [{"coding": "photo"}, {"coding": "graphics"}, {"tune": "psnr"}, {"max_error": 3}]
)
def test_only_lossy_auto_mixes(page, options):
    assert not has_overlay(isthmus.compress(page, **options))


def test_plain_pictures_are_not_mixed(sample_photo):
    assert isthmus.compress(sample_photo) == isthmus.compress(sample_photo, coding="photo")
    assert isthmus.info(isthmus.compress(screenshot(300, 200))).coding == "graphics"


def test_the_bytes_do_not_depend_on_threads(page):
    assert isthmus.compress(page, threads=1) == isthmus.compress(page, threads=3)


@pytest.mark.parametrize("scale", [2, 4, 8, 16, 32])
def test_every_prefix_shows_the_graphics_too(page, data, scale):
    prefix = data[: isthmus.info(data).prefix_sizes[scale]]
    found = isthmus.decompress_array(prefix, scale=scale, partial=True)
    assert np.array_equal(found, isthmus.decompress_array(data, scale=scale))
    expected = np.asarray(Image.fromarray(page).reduce(scale)).astype(int)
    assert np.abs(found - expected)[:, : 96 // scale].max() <= 4


def test_hidden_colours_are_kept_and_leave_no_halo(page):
    picture = np.dstack([page, np.full(page.shape[:2], 255, np.uint8)])
    picture[:, 283:] = 255, 0, 0, 0
    data = isthmus.compress(picture)
    assert has_overlay(data) and not errors(data, picture)[:, 260:].any()
    assert (isthmus.decompress_array(data, scale=8)[:, 283 // 8, :3] == page[0, -1]).all()


@pytest.mark.parametrize("share", [0.6, 1, 2.5])
def test_a_target_size_keeps_the_overlay(page, data, share):
    budget = int(len(data) * share)
    fitted = isthmus.compress(page, target_size=budget)
    assert has_overlay(fitted) and 0.97 * budget <= len(fitted) <= budget


def test_a_target_size_under_that_of_quality_0_is_met(page):
    budget = len(isthmus.compress(page, quality=0)) - 1
    assert len(isthmus.compress(page, target_size=budget)) <= budget


def test_a_target_size_too_small_for_the_overlay_is_met_without_it(page):
    page = page.copy()
    page[:180:3, :90:3] = np.random.default_rng(0).integers(0, 256, (60, 30, 3))
    budget = len(read(isthmus.compress(page, quality=0)).chunks[Kind.OVERLAY].payload)
    with pytest.warns(isthmus.IsthmusWarning, match="coded as a photograph"):
        assert len(isthmus.compress(page, target_size=budget)) <= budget


def test_a_target_score_keeps_the_overlay(page):
    data = isthmus.compress(page, target_score=80)
    assert has_overlay(data) and 80 <= ssimulacra2(page, isthmus.decompress_array(data)) <= 82


@pytest.mark.parametrize("quality", [75, 100])
def test_the_estimates_of_memory_are_enough(page, quality):
    options = {"quality": quality, "threads": 1}
    data = isthmus.compress(page, max_memory=isthmus.memory_to_compress(page, **options), **options)
    for scale in 1, 32:
        needed = isthmus.memory_to_decompress(data, scale=scale, threads=1)
        assert needed > page.nbytes
        isthmus.decompress_array(data, scale=scale, threads=1, max_memory=needed)


def test_a_small_patch_of_colour_stays_put_over_ten_generations(sample_photo):
    picture = sample_photo[:160, :200].copy()
    patch = np.s_[51:75, 83:107]
    picture[patch] = 30, 60, 200
    latest = picture
    for _ in range(10):
        latest = isthmus.decompress_array(isthmus.compress(latest))
    assert np.array_equal(latest[patch], picture[patch])
