"""The overlay follows its specification, over a photograph that test_pyramid.py holds to its own."""

import numpy as np
import pytest
import reference_overlay
from raster_cases import page
from reference_container import Kind, read, without

import isthmus


def with_hidden_corner(picture):
    alpha = np.full(picture.shape[:2], 255, np.uint8)
    alpha[-41:, -19:] = 0
    return np.dstack([picture, alpha])


@pytest.mark.parametrize("picture", [page(), with_hidden_corner(page(150, 131)[..., 1:2])], ids=["RGB", "LA"])
def test_the_decoder_follows_the_specification(picture):
    data = isthmus.compress(picture, drop_hidden=True)
    header, _, chunks, _ = read(data)
    colours = 3 if header.channels > 2 else 1
    overlay = reference_overlay.decode(chunks[Kind.OVERLAY].payload, header.width, header.height, colours)
    assert np.unique(overlay[..., -1]).size == 2 + (header.channels > colours)
    for scale in 1, 2, 8, 32:
        found, photograph = (
            isthmus.decompress_array(file, scale=scale)[..., :colours]
            for file in (data, without(data, Kind.OVERLAY))
        )
        np.testing.assert_array_equal(found, reference_overlay.painted(photograph, overlay, scale))
