import io

import numpy as np
import pytest
from PIL import AvifImagePlugin, Image

from isthmus.evaluation import crops
from isthmus.evaluation.metrics import METRICS, psnr
from isthmus.evaluation.model_codec import model_codecs
from isthmus.evaluation.peers import PEERS
from isthmus.evaluation.pictures import find_pictures


@pytest.mark.parametrize("peer", PEERS.values(), ids=PEERS)
def test_settings_and_ladders_run_from_small_files_to_large(make_picture, peer):
    image = make_picture(33, 47)
    threads = AvifImagePlugin.DEFAULT_MAX_THREADS
    files = [
        peer.encode(image, s) for s in (peer.ladder[0], peer.settings[0], peer.settings[-1], peer.ladder[-1])
    ]
    assert sorted(files, key=len) == files
    low, high = map(peer.decode, files[1:3])
    assert (high.mode, high.size) == ("RGB", image.size)
    assert 18 < psnr(image, low) < psnr(image, high)
    assert threads == AvifImagePlugin.DEFAULT_MAX_THREADS


def test_files_and_settings_equal_the_yardsticks(make_picture, yardstick):
    image = make_picture()
    codecs = {name: PEERS[name] for name in (*yardstick["PILLOW_PEERS"], "jxl")}
    for name, codec in (codecs | {"psnr": model_codecs(["psnr"], [])[0]}).items():
        assert codec.settings == yardstick["settings"](name)
        assert codec.encode(image, codec.settings[2]) == yardstick["encode"](name, image, codec.settings[2])


@pytest.mark.parametrize("size", [1, 700, 1234, 10**6])
def test_the_search_finds_the_file_nearest_in_size(make_picture, size):
    image, jpeg = make_picture(), PEERS["jpeg"]
    nearest = min(abs(len(jpeg.encode(image, quality)) - size) for quality in jpeg.ladder)
    assert abs(len(crops.closest_in_size(jpeg, image, size)) - size) == nearest


def test_crops_show_the_centre_and_the_hardest_region_of_each_codecs_own_output(tmp_path):
    pixels = np.full((170, 400, 3), 128, np.uint8)
    pixels[10:, 240:] = np.random.default_rng(0).integers(0, 256, (160, 160, 3))
    image = Image.fromarray(pixels)
    image.save(tmp_path / "a.png")
    (picture,), _ = find_pictures(tmp_path, [METRICS["psnr"]], 2048, lambda _: False)
    sheet = np.asarray(Image.open(io.BytesIO(crops.side_by_side(picture, [PEERS["jpeg"]]))))

    def tile(row, column):
        side = crops.SIDE * crops.ZOOM
        top, left = (
            (row + 1) * (crops.GAP + crops.CAPTION) + row * side,
            (column + 1) * crops.GAP + column * side,
        )
        return sheet[top : top + side : crops.ZOOM, left : left + side : crops.ZOOM]

    decoded = np.asarray(PEERS["jpeg"].decode(PEERS["jpeg"].encode(image, crops.QUALITY)))
    assert np.array_equal(tile(0, 0), pixels[5:165, 120:280])
    assert np.array_equal(tile(1, 0), pixels[10:, 240:])
    assert np.array_equal(tile(1, 1), decoded[10:, 240:])
