import io
import json
from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest
from PIL import Image, ImageCms

from isthmus.server import peers


def peer(server, data, format, size, **options):
    reply = server.post("/page/peer", params={"format": format, "size": size, **options}, content=data)
    assert reply.status_code == 200, reply.text
    image = Image.open(io.BytesIO(reply.content))
    assert reply.headers["content-type"] == image.get_format_mimetype() == f"image/{format}"
    return reply, image


@pytest.mark.parametrize("format", ["avif", "webp", "jpeg"])
def test_a_peer_is_a_real_file_of_the_size_asked_for(server, png, format):
    reply, image = peer(server, png, format, 800)
    assert len(reply.content) == pytest.approx(800, rel=0.04)
    assert (reply.headers["isthmus-fit"], image.size) == ("same", (96, 64))


@pytest.mark.parametrize("format", ["avif", "webp", "jpeg"])
def test_a_size_that_a_format_cannot_reach_is_said_to_be_so(server, png, format):
    small, large = (peer(server, png, format, size)[0] for size in (20, 100_000))
    assert (small.headers["isthmus-fit"], large.headers["isthmus-fit"]) == ("smallest", "largest")
    assert small.headers["isthmus-setting"].startswith("quality 0")
    assert large.headers["isthmus-setting"].startswith("lossless" if format == "webp" else "quality 100")


def test_graphics_get_lossless_webp_when_it_fits(server):
    stripes, file = Image.fromarray(np.tile(np.uint8([[255, 0, 0], [0, 0, 255]]), (64, 48, 1))), io.BytesIO()
    stripes.save(file, "PNG")
    assert np.array_equal(peer(server, file.getvalue(), "webp", 150, graphics=True)[1], stripes)


@pytest.mark.parametrize("graphics", [True, False])
def test_a_lossless_webp_is_taken_where_it_is_nearer_than_any_lossy_one(server, picture, png, graphics):
    best, exact = (
        len(picture(format="WEBP", **setting)) for setting in ({"quality": 100}, {"lossless": True})
    )
    for share, setting in (0.3, "quality 100"), (0.7, "lossless"):
        reply, _ = peer(server, png, "webp", round(best + share * (exact - best)), graphics=graphics)
        assert (reply.headers["isthmus-setting"], reply.headers["isthmus-fit"]) == (setting, "nearest")


def test_a_search_on_a_sample_finds_the_size_of_the_whole(picture, monkeypatch):
    monkeypatch.setattr(peers, "_TILES_A_SIDE", 1)
    original = Image.open(io.BytesIO(picture(400, 300)))
    size = len(picture(400, 300, "JPEG", quality=60, optimize=True))
    found = peers.at_size(original, "jpeg", size, graphics=False, threads=1, abandoned=Event())
    assert len(found.file) == pytest.approx(size, rel=0.04)


def test_a_peer_has_the_colour_profile_and_no_exif(server, picture):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[0x010F] = "A camera"
    reply, image = peer(server, picture(icc_profile=profile, exif=exif), "webp", 1500)
    assert image.info["icc_profile"] == profile and b"A camera" not in reply.content


@pytest.mark.parametrize(("width", "height", "mode"), [(1, 1, "RGB"), (20, 9, "LA"), (20, 9, "L")])
def test_odd_pictures_are_compared_too(server, picture, width, height, mode):
    for format in "avif", "webp", "jpeg":
        reply, image = peer(server, picture(width, height, mode=mode), format, 400)
        assert image.size == (width, height)
        flattened = "on white" in "".join(json.loads(reply.headers.get("isthmus-notices", "[]")))
        assert flattened == (format == "jpeg" and mode == "LA")


def test_an_abandoned_search_stops(png):
    abandoned = Event()
    abandoned.set()
    with pytest.raises(CancelledError):
        peers.at_size(
            Image.open(io.BytesIO(png)), "jpeg", 800, graphics=False, threads=1, abandoned=abandoned
        )


def test_a_picture_too_large_for_the_format_or_the_budget_is_refused(server, serve, picture, png, problem):
    route = "/page/peer?format=webp&size=800"
    assert "16,383" in problem(server.post(route, content=picture(16_384, 1)), 413)
    small = serve(max_memory=500_000)
    assert "5,000 pixels" in problem(small.post(route, content=png), 413)
