"""The lossless and graphics codings follow their specifications, and keep their promises on any picture."""

import numpy as np
import pytest
import raster_cases
import reference_container
import reference_graphics
import reference_lossless
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_container import Kind

import isthmus
from isthmus.models.model_file import tensors_of

PICTURES = {"photo": raster_cases.photograph, "graphics": raster_cases.screenshot}
CASES = {
    f"{coding}-{name}": (source, options | {"coding": coding})
    for coding, picture in PICTURES.items()
    for name, (source, options) in raster_cases.cases(picture).items()
}
CASES["photo-tiles"] = raster_cases.photograph(1030, 2)[..., 1], {"lossless": True, "coding": "photo"}
CASES["graphics-text"] = raster_cases.screenshot(70, 60), {"lossless": True, "coding": "graphics"}
CASES["graphics-coarse"] = raster_cases.screenshot(40, 30), {"max_error": 12, "coding": "graphics"}
CASES["graphics-photograph"] = raster_cases.photograph(24, 24), {"max_error": 1, "coding": "graphics"}


@pytest.mark.parametrize("case", CASES)
def test_the_decoder_follows_the_specification(case):
    source, options = CASES[case]
    data = isthmus.compress(source, **options)
    found, (header, segments, chunks, _) = (
        np.atleast_3d(isthmus.decompress_array(data)),
        reference_container.read(data),
    )
    maximum = (
        int.from_bytes(chunks[Kind.MAXIMUM].payload) if Kind.MAXIMUM in chunks else np.iinfo(found.dtype).max
    )
    coded = [0] if header.neutral or found.shape[2] < 3 else [0, 1, 2]
    coded += [-1] * (header.coding == 2 and found.shape[2] % 2 == 0)
    arguments = segments[5], (header.height, header.width, len(coded)), maximum, header.parameter
    if header.coding == 2:
        expected = reference_graphics.decode(*arguments)
    else:
        expected = reference_lossless.decode(tensors_of(isthmus.load_model("lossless-1")), *arguments)
    np.testing.assert_array_equal(found[..., coded], expected)
    if Kind.GRAPHICS_ALPHA in chunks:
        alpha = reference_graphics.decode(
            chunks[Kind.GRAPHICS_ALPHA].payload, found[..., -1:].shape, maximum, 0
        )
        np.testing.assert_array_equal(found[..., -1:], alpha)


@st.composite
def pictures(draw):
    shape = draw(st.integers(1, 70)), draw(st.integers(1, 70)), draw(st.integers(1, 4))
    rng, kind = (
        np.random.default_rng(draw(st.integers(0, 2**32))),
        draw(st.sampled_from([np.uint8, np.uint16])),
    )
    top = np.iinfo(kind).max
    noise = rng.integers(0, top, shape, endpoint=True)
    choices = [
        noise,
        top * (noise > top // 2),
        rng.normal(0, top / 99, shape).cumsum(0).cumsum(1) / 4 + top / 2,
        np.tile(noise[:5, :7], (14, 10, 1))[: shape[0], : shape[1]],
        np.where(rng.random(shape) < 0.02, noise, noise[0, 0]),
    ]
    return draw(st.sampled_from(choices)).clip(0, top).astype(kind)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(pictures(), st.sampled_from(["auto", *PICTURES]), st.sampled_from([0, 0, 1, 2, 9, 254, 4095]))
def test_no_sample_is_further_off_than_the_bound(picture, coding, bound):
    data = isthmus.compress(picture, max_error=bound, coding=coding)
    found = np.atleast_3d(isthmus.decompress_array(data))
    assert (found.dtype, found.shape) == (picture.dtype, picture.shape)
    assert np.abs(found.astype(int) - picture).max() <= isthmus.info(data).max_error <= bound


@pytest.mark.parametrize("coding", PICTURES)
def test_the_bytes_depend_on_neither_kernels_nor_threads(coding, kernels, tiled_photo, monkeypatch):
    picture = tiled_photo(20, 1100)
    found = isthmus.compress(picture, lossless=True, coding=coding, threads=3)
    monkeypatch.setenv("ISTHMUS_SIMD", "scalar")
    assert found == isthmus.compress(picture, lossless=True, coding=coding, threads=1)


@pytest.mark.parametrize("coding", ["auto", *PICTURES])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_noise_grows_by_at_most_one_percent(coding, kind):
    noise = np.random.default_rng(0).integers(0, np.iinfo(kind).max, (96, 96, 3), kind, endpoint=True)
    assert len(isthmus.compress(noise, lossless=True, coding=coding)) <= 1.01 * noise.nbytes
