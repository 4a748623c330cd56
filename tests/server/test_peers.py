import io
from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.server import peers


def test_the_comparison_gives_real_sizes_at_about_the_same_psnr(server, png):
    ours, *others = server.post("/page/compare?quality=50", content=png).json()
    data, original = isthmus.compress(png, quality=50), Image.open(io.BytesIO(png))
    error = np.mean((np.asarray(original, float) - np.asarray(isthmus.decompress(data))) ** 2)
    assert ours == {
        "name": "Isthmus",
        "size": len(data),
        "psnr": pytest.approx(10 * np.log10(255**2 / error)),
    }
    assert [other["name"] for other in others] == ["AVIF", "WebP", "JPEG"]


@pytest.mark.parametrize(("width", "mode"), [(96, "RGB"), (96, "L"), (400, "RGB")])
def test_the_search_finds_the_jpeg_that_it_is_given(picture, monkeypatch, width, mode):
    monkeypatch.setattr(peers, "_TILES_A_SIDE", 2)  # the wide one is then searched on a sample
    original = Image.open(io.BytesIO(picture(width, 2 * width // 3, mode=mode)))
    jpeg = picture(width, 2 * width // 3, "JPEG", mode, quality=50, optimize=True)
    ours, *others = peers.compare(original, Image.open(io.BytesIO(jpeg)), len(jpeg), 1, Event())
    assert others[-1].size == pytest.approx(len(jpeg), rel=0.1 if width == 400 else 0)
    assert all(other.psnr == pytest.approx(ours.psnr, abs=0.6) for other in others)


@pytest.mark.parametrize(("width", "height", "mode"), [(1, 1, "RGB"), (20, 9, "LA"), (16_384, 1, "RGBA")])
def test_odd_pictures_are_compared_with_the_peers_that_hold_them(server, picture, width, height, mode):
    names = [
        row["name"] for row in server.post("/page/compare", content=picture(width, height, mode=mode)).json()
    ]
    assert "JPEG" in names
    assert ("WebP" in names) == (width < 16_384)


def test_an_abandoned_comparison_stops(png):
    image, abandoned = Image.open(io.BytesIO(png)), Event()
    abandoned.set()
    with pytest.raises(CancelledError):
        peers.compare(image, image, 1, 1, abandoned)


def test_a_picture_too_large_to_compare_within_the_budget_is_refused(serve, png, problem):
    server = serve(max_pixels=10_000, pixels_in_flight=10_000)
    assert "5,000 pixels" in problem(server.post("/page/compare", content=png), 413)
