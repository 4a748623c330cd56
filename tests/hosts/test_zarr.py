"""Through Zarr and numcodecs themselves, which find the codecs by their entry points."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import isthmus
from isthmus.arrays import unpack_array

zarr = pytest.importorskip("zarr")
numcodecs = pytest.importorskip("numcodecs")
ROOT = Path(__file__).parents[2]


def create(path, data=None, *, configuration=None, **options):
    serializer = {"name": "isthmus"} | ({"configuration": configuration} if configuration else {})
    return zarr.create_array(path, data=data, serializer=serializer, compressors=None, **options)


def test_a_signed_volume_is_smaller_than_with_zarrs_default(tmp_path, volume):
    ours = create(tmp_path / "ours", volume, chunks=(1, 96, 80))
    default = zarr.create_array(tmp_path / "default", data=volume, chunks=(1, 96, 80))
    assert ours.nbytes_stored() < 0.8 * default.nbytes_stored()
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "ours")[:], volume)
    np.testing.assert_array_equal(unpack_array((tmp_path / "ours/c/2/0/0").read_bytes()), volume[2:3])


def test_a_reader_need_not_import_isthmus(tmp_path, volume):
    create(tmp_path, volume[0])
    program = "import sys, zarr; print(zarr.open_array(sys.argv[1])[40, 41])"
    assert int(subprocess.check_output([sys.executable, "-c", program, tmp_path])) == volume[0, 40, 41]


@pytest.mark.filterwarnings("ignore:.*does not have a Zarr V3 specification")
@pytest.mark.parametrize(
    "dtype", ["?", "u1", ">i2", "<u2", ">u8", "<i8", ">f4", "f2", "c8", "M8[s]", "U5", [("a", "<i2")]]
)
def test_every_type_with_edge_chunks_and_windows(tmp_path, volume, dtype):
    data = volume[:3, 30:60, :25].astype(dtype)
    create(tmp_path, data, chunks=(2, 16, 16))
    array = zarr.open_array(tmp_path)
    np.testing.assert_array_equal(array[:], data)
    np.testing.assert_array_equal(array[1:, 10:20, 7], data[1:, 10:20, 7])


@pytest.mark.parametrize(
    "options",
    [
        {"shards": (6, 96, 80)},
        {"filters": [{"name": "transpose", "configuration": {"order": (2, 0, 1)}}]},
        {"config": {"order": "F"}},
    ],
)
def test_with_zarrs_other_features(tmp_path, volume, options):
    create(tmp_path, volume, chunks=(3, 48, 40), **options)
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], volume)


def test_no_axes(tmp_path):
    create(tmp_path, shape=(), dtype="i4")[()] = -7
    assert zarr.open_array(tmp_path)[()] == -7


@pytest.mark.parametrize("fill", [0, -1000, -32768])
def test_a_bound_spares_the_fill_value_however_often_a_chunk_is_rewritten(tmp_path, volume, fill):
    data = volume[0].copy()
    data[5:9] = fill
    array = create(tmp_path, shape=data.shape, dtype="i2", fill_value=fill, configuration={"max_error": 4})
    for row in range(0, len(data), 8):
        array[row : row + 8] = data[row : row + 8]
    result = zarr.open_array(tmp_path)[:]
    assert np.abs(result - data).max() == 4
    np.testing.assert_array_equal(result == fill, data == fill)


def test_options_are_kept_in_the_metadata(tmp_path, volume):
    model = shutil.copy(ROOT / "models/pretrained/lossless-1.safetensors", tmp_path / "mine.safetensors")
    array = create(tmp_path / "a", volume[0], configuration={"max_error": np.int8(1), "model": model})
    assert json.loads((tmp_path / "a/zarr.json").read_text())["codecs"] == [
        {"name": "isthmus", "configuration": {"max_error": 1, "model": str(model)}}
    ]
    assert np.abs(pickle.loads(pickle.dumps(array))[:] - volume[0]).max() == 1
    model.unlink()
    array = zarr.open_array(tmp_path / "a")
    with pytest.raises(isthmus.ModelError, match=r"mine\.safetensors"):
        array[:]


@pytest.mark.parametrize(
    ("serializer", "cause"),
    [
        ({"name": "isthmus", "configuration": {"quality": 50}}, "no option 'quality'"),
        ({"name": "isthmus", "configuration": {"max_error": 0.5}}, "max_error"),
        ({"name": "isthmus", "configuration": {"model": 1}}, "name or a path"),
        ({"name": "isthmus", "max_error": 2}, "belongs inside"),
    ],
)
def test_bad_options_are_refused_when_the_array_is_made(serializer, cause):
    with pytest.raises(isthmus.OptionError, match=cause):
        zarr.create_array({}, shape=(4,), dtype="i2", serializer=serializer)


def test_a_chunk_of_another_array_is_an_error(tmp_path, volume):
    array = create(tmp_path / "signed", volume[0])
    create(tmp_path / "unsigned", volume[0].astype("u2"))
    shutil.copy(tmp_path / "unsigned/c/0/0", tmp_path / "signed/c/0/0")
    with pytest.raises(isthmus.DamagedFileError, match="holds uint16"):
        array[:]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [">i2", "f4", "M8[s]"])
def test_format_2(tmp_path, volume, order, dtype):
    data = volume.astype(dtype)
    options = {"zarr_format": 2, "order": order, "compressors": {"id": "isthmus"}}
    zarr.create_array(tmp_path, data=data, chunks=(4, 64, 50), **options)
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], data)


def test_numcodecs_by_itself(volume):
    codec = numcodecs.get_codec({"id": "isthmus", "max_error": 2, "fill_value": -1000})
    assert numcodecs.get_codec(json.loads(json.dumps(codec.get_config()))) == codec
    for array in (volume, np.asfortranarray(volume)):
        out = np.empty_like(array)
        codec.decode(codec.encode(array), out)
        assert np.abs(out - array).max() == 2
        np.testing.assert_array_equal(out == -1000, array == -1000)


def test_numcodecs_keeps_plain_bytes_exact_under_a_bound():
    codec = numcodecs.get_codec({"id": "isthmus", "max_error": 2})
    assert bytes(codec.decode(codec.encode(bytes(range(200))))) == bytes(range(200))


def test_the_dask_example(tmp_path):
    pytest.importorskip("dask.array")
    subprocess.run([sys.executable, ROOT / "docs/examples/dask_volume.py"], cwd=tmp_path, check=True)
    assert zarr.open_array(tmp_path / "volume.zarr").serializer.to_dict()["name"] == "isthmus"
