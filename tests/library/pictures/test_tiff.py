"""Every TIFF layout is read rightly. tifffile writes them."""

import io
import itertools
import struct

import numpy as np
import pytest
from PIL import Image

import isthmus

tifffile = pytest.importorskip("tifffile")
pytest.importorskip("imagecodecs")

STORAGE = [
    {"byteorder": order, "planarconfig": planes, **pieces}
    for order, planes in itertools.product("<>", ("contig", "separate"))
    for pieces in (
        {"rowsperstrip": 8},
        {"tile": (16, 16)},
        {"compression": "lzw", "rowsperstrip": 8},
        {"compression": "zstd", "predictor": True, "rowsperstrip": 8},
        {"compression": "zlib", "tile": (16, 16), "bigtiff": True},
    )
]
COLOURS = [("minisblack", 1), ("miniswhite", 1), ("minisblack", 2), ("miniswhite", 2), ("rgb", 3), ("rgb", 4)]


def tiff(samples, photometric, planarconfig="contig", **options):
    file, channels = io.BytesIO(), samples.shape[2]
    if channels > 1:
        options["planarconfig"] = planarconfig
        samples = np.moveaxis(samples, 2, 0) if planarconfig == "separate" else samples
    if channels in (2, 4) and photometric != "separated":
        options.setdefault("extrasamples", ["unassalpha"])
    tifffile.imwrite(
        file, samples.squeeze(), photometric=photometric, metadata=None, software=False, **options
    )
    return file.getvalue()


@pytest.mark.parametrize(("photometric", "channels"), COLOURS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i2", "i4", "f2", "f4", "f8"])
def test_a_layout_is_read_rightly_in_the_plain_install(
    dtype, photometric, channels, noise, read, plain_install
):
    white = 1 if dtype[0] == "f" else 255 if dtype == "u1" else 65535
    shown = noise(channels, 127 if dtype == "i2" else 255).astype(int)
    stored = shown * (white / 255)
    if photometric == "miniswhite":
        shown[..., 0] = 255 - shown[..., 0]
    stored = stored.astype(dtype) if white == 1 else np.rint(stored).astype(dtype)
    files = [(storage, tiff(stored, photometric, **storage)) for storage in STORAGE]
    plain_install()
    for storage, file in files:
        assert np.array_equal(read(file)[1], shown), storage


@pytest.mark.parametrize(
    ("photometric", "channels"), [("minisblack", 1), ("minisblack", 2), ("rgb", 3), ("rgb", 4)]
)
def test_sixteen_bits_are_read_whole(photometric, channels, noise, read):
    for storage in STORAGE:
        picture, samples, notices = read(tiff(noise(channels), photometric, **storage), exact=True)
        assert np.array_equal(samples, noise(channels)) and samples.dtype == np.uint16
        assert (picture.maximum, picture.metadata.origin, notices) == (65535, "TIFF", [])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [4, 10, 12, 14])
def test_packed_samples_keep_their_own_white(bits, channels, order, noise, read):
    samples, layout = noise(channels, 2**bits - 1), "minisblack" if channels == 1 else "rgb"
    rows = np.unpackbits(samples.astype(">u2").view(np.uint8).reshape(21, -1, 2), axis=2)[..., -bits:]
    packed = np.packbits(rows.reshape(21, -1), axis=1).tobytes()
    file = bytearray(tiff(np.zeros((21, 34, channels), np.uint16), layout, byteorder=order))
    page = tifffile.TiffFile(io.BytesIO(file)).pages.first
    file[page.dataoffsets[0] : page.dataoffsets[0] + len(packed)] = packed
    struct.pack_into(f"{order}{channels}H", file, page.tags[258].valueoffset, *[bits] * channels)
    struct.pack_into(f"{order}I", file, page.tags[279].valueoffset, len(packed))
    picture, whole, _ = read(file, exact=True)
    assert np.array_equal(whole, samples * 17 if bits == 4 else samples)
    assert picture.maximum == max(2**bits - 1, 255)


@pytest.mark.parametrize("pieces", [{"rowsperstrip": 16}, {"tile": (16, 16)}])
@pytest.mark.parametrize(
    ("compression", "channels", "maximum", "options"),
    [
        ("packbits", 3, 255, {}),
        ("lzma", 3, 65535, {}),
        *(("webp", channels, 255, {"lossless": True}) for channels in (3, 4)),
        *(("jpeg2000", channels, maximum, {}) for channels, maximum in [(1, 65535), (3, 255), (4, 65535)]),
        ("png", 3, 65535, {}),
        ("jpegxl", 3, 255, {"lossless": True, "effort": 1}),
    ],
)
def test_each_exact_compression_is_read(compression, channels, maximum, options, pieces, noise, read):
    samples, layout = noise(channels, maximum) | 1, "minisblack" if channels == 1 else "rgb"
    file = tiff(samples, layout, compression=compression, compressionargs=options, **pieces)
    assert np.array_equal(read(file, exact=True)[1], samples)


@pytest.mark.parametrize("pieces", [{"rowsperstrip": 16}, {"tile": (16, 16)}])
@pytest.mark.parametrize(("channels", "planes"), [(1, "contig"), (3, "contig"), (3, "separate")])
def test_jpeg_pieces_are_read(channels, planes, pieces, photo, read, psnr, plain_install):
    samples = np.asarray(photo(40, 36))[..., :channels]
    layout = "minisblack" if channels == 1 else "rgb"
    file = tiff(samples, layout, planes, compression="jpeg", compressionargs={"level": 95}, **pieces)
    plain_install()
    assert psnr(read(file)[1], samples) > 30


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group3"),
        ("1", "group4"),
        ("1", "tiff_ccitt"),
        *((mode, "jpeg") for mode in ("RGB", "CMYK", "LA")),
    ],
)
def test_what_libtiff_writes_is_read_as_it_reads_it(mode, compression, photo, saved, read):
    file = saved(
        photo(45, 40).convert(mode), "TIFF", compression=compression, strip_size=64 if mode == "1" else 1200
    )
    assert np.array_equal(read(file)[1], read(Image.open(io.BytesIO(file)).copy())[1])


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_white_is_zero_grey_that_says_it_is_planar_is_no_negative(compression, photo, saved, read):
    grey = photo().convert("L")
    file = saved(grey, "TIFF", compression=compression, tiffinfo={262: 0, 284: 2})
    assert np.array_equal(255 - tifffile.imread(io.BytesIO(file)), grey)
    assert np.array_equal(read(file)[1][..., 0], grey)


def test_a_compression_that_is_not_read_is_named(noise):
    with pytest.raises(isthmus.UnsupportedFormatError, match="compression 34887"):
        isthmus.compress(tiff(noise(3, 255), "rgb", compression="lerc"))


@pytest.mark.parametrize("compression", ["webp", "jpeg2000"])
def test_a_piece_larger_than_its_tiff_says_is_refused(compression, noise):
    file = tiff(noise(3, 255), "rgb", compression=compression)
    narrow = file.replace(struct.pack("<HHII", 256, 4, 1, 34), struct.pack("<HHII", 256, 4, 1, 2))
    with pytest.raises((isthmus.LimitError, isthmus.DamagedFileError), match=r"34x21|not of the size"):
        isthmus.compress(narrow)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", [1, 32773])
@pytest.mark.parametrize("sampling", [(1, 1), (2, 1), (2, 2)])
def test_ycbcr_is_read_upright_at_any_subsampling(sampling, compression, orientation, read):
    across, down = sampling
    luma = np.arange(60, 188, 4, dtype=np.uint8).reshape(4, 8)
    blocks = luma.reshape(4 // down, down, 8 // across, across).swapaxes(1, 2).reshape(-1, across * down)
    data = np.hstack([blocks, np.full((len(blocks), 2), (128, 148), np.uint8)]).tobytes()
    data = data if compression == 1 else bytes([len(data) - 1]) + data
    tags = {
        256: 8,
        257: 4,
        258: 8,
        259: compression,
        262: 6,
        273: 8,
        274: orientation,
        277: 3,
        279: len(data),
    }
    entries = [struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items()]
    entries.append(struct.pack("<HHIHH", 530, 3, 2, *sampling))
    file = b"II*\0\x80\0\0\0" + data.ljust(120, b"\0") + b"\x0a\0" + b"".join(entries) + bytes(4)
    expected = Image.fromarray(luma)
    expected.getexif()[274] = orientation
    expected.info["exif"] = expected.getexif().tobytes()
    assert np.abs(read(file)[1] - (read(expected)[1] + np.array([28, -14, 0]))).max() <= 1


@pytest.mark.parametrize("maximum", [255, 65535])
@pytest.mark.parametrize("channels", [2, 4])
def test_premultiplied_alpha_is_divided_out_and_so_is_not_exact(channels, maximum, read):
    pixel = np.array([0.2] * (channels - 1) + [0.4]) * maximum
    samples = np.tile(np.rint(pixel).astype(np.min_scalar_type(maximum)), (4, 4, 1))
    file = tiff(samples, "rgb" if channels == 4 else "minisblack", extrasamples=["assocalpha"])
    assert read(file)[1][0, 0].tolist() == pytest.approx([128] * (channels - 1) + [102], abs=1)
    with pytest.raises(isthmus.UnsupportedFormatError, match="premultiplied"):
        read(file, exact=True)


@pytest.mark.parametrize("storage", STORAGE[::4])
@pytest.mark.parametrize("maximum", [255, 65535])
def test_cmyk_is_converted_at_any_depth_with_its_alpha(maximum, storage, read):
    samples = np.tile(np.array([maximum, 0, 0, 0, maximum // 5], np.min_scalar_type(maximum)), (4, 4, 1))
    assert read(tiff(samples[..., :4], "separated", **storage))[1][0, 0].tolist() == [0, 255, 255]
    with_alpha = tiff(samples, "separated", extrasamples=["unassalpha"], **storage)
    assert read(with_alpha)[1][0, 0].tolist() == [0, 255, 255, 51]


@pytest.mark.parametrize("maximum", [255, 65535])
def test_extra_channels_are_reported(maximum, noise, read):
    samples = noise(5, maximum)
    file = tiff(samples, "rgb", extrasamples=["unspecified", "unassalpha"])
    _, taken, notices = read(file)
    assert np.array_equal(taken, np.rint(samples[..., [0, 1, 2, 4]] * (255 / maximum)))
    assert "extra channels" in notices[0]
    with pytest.raises(isthmus.UnsupportedFormatError, match="extra channels"):
        read(file, exact=True)


def test_a_cut_file_of_a_rare_layout_is_an_error(noise):
    for storage in STORAGE:
        with pytest.raises(isthmus.DamagedFileError):
            isthmus.compress(tiff(noise(2), "minisblack", **storage)[:-300])


def test_density_is_turned_with_the_picture(noise, read):
    file = tiff(noise(3, 255), "rgb", resolution=(200, 100), extratags=[(274, "H", 1, 6)])
    loaded = Image.open(io.BytesIO(file))
    loaded.load()
    for source in (file, Image.open(io.BytesIO(file)), loaded):
        picture, samples, _ = read(source)
        assert picture.metadata.dpi == (100, 200) and np.array_equal(samples, np.rot90(noise(3, 255), -1))


def test_tags_that_are_not_kept_are_named(noise, read):
    file = tiff(noise(3, 255), "rgb", extratags=[(33550, "d", 3, (1, 1, 0))])
    assert "33550" in read(file)[2][0] and not read(file, strip=True)[2]


def test_pieces_too_small_for_the_picture_are_damage(noise):
    file = tiff(noise(3, 255), "rgb", compression="webp")
    with pytest.raises(isthmus.DamagedFileError, match="do not fill"):
        isthmus.compress(
            file.replace(struct.pack("<HHII", 256, 4, 1, 34), struct.pack("<HHII", 256, 4, 1, 40))
        )
