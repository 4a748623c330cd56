"""The photo coding with more than 8 bits, against the reference decoder."""

import numpy as np
import pytest
import reference
import reference_container as container

import isthmus
from isthmus.format.encoding import Encoder
from isthmus.models.model_file import tensors_of


@pytest.mark.parametrize(
    ("channels", "maximum", "linear", "step", "level"),
    [
        (3, 65535, False, 1100, 0),
        (3, 1023, True, 0, 0),
        (1, 700, False, 2559, 0),
        (1, 65535, True, 900, 2),
        (3, 256, False, 1500, 5),
    ],
)
def test_decoder_follows_the_specification(model, sample_photo, channels, maximum, linear, step, level):
    signal = np.clip(sample_photo[80:117, 150:195, :channels] / 128 - 0.4, 0, 1)
    pixels = np.rint(signal * maximum).astype(np.uint16)
    data = Encoder(pixels, maximum=maximum, is_linear=linear).encode_at_step(model, step)
    header, segments, chunks, _ = container.read(data)
    assert header.depth == 2 + linear
    assert set(chunks) <= {container.Kind.MAXIMUM}
    decoder = reference.Decoder(tensors_of(model), step)
    expected = decoder.decode(segments, 45, 37, channels, level, maximum, linear)
    found = isthmus.decompress_array(data, model=model, scale=2**level)
    np.testing.assert_array_equal(np.atleast_3d(found), expected)


def test_eight_bits_scaled_to_sixteen_give_the_same_segments(model, sample_photo):
    shallow = isthmus.compress(sample_photo, model=model)
    deep = isthmus.compress(sample_photo * np.uint16(257), model=model, keep_depth=True)
    assert container.read(deep).segments == container.read(shallow).segments
    assert len(deep) <= len(shallow)


def test_chunks_of_eight_bits_are_ignored(sample_photo):
    pixels = np.dstack([sample_photo, sample_photo[..., 0]])[:40, :40] * np.uint16(257)
    data = isthmus.compress(pixels, keep_depth=True, coding="photo")
    kinds = container.Kind.FLAT_AREAS, container.Kind.TEXTURE, container.Kind.ALPHA_PREVIEW
    cluttered = container.rewritten(data, *(container.Chunk(kind, 0, b"\1junk") for kind in kinds))
    for scale in 1, 8:
        found, expected = (isthmus.decompress_array(file, scale=scale) for file in (cluttered, data))
        np.testing.assert_array_equal(found, expected)
