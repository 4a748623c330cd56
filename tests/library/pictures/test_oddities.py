"""Geometry, attachments and harmless damage, and pictures that the caller has in memory."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.pictures import exif
from isthmus.pictures.directory import Directory

RDF = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" {}>{}</rdf:Description>'
    "</rdf:RDF></x:xmpmeta>"
)
CAMERA = 'xmlns:Cam="http://ns.google.com/photos/1.0/camera/" '
GAIN_MAP = RDF.format(
    'xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" g:Version="1.0" '
    'xmlns:C="http://ns.google.com/photos/1.0/container/" xmlns:I="http://ns.google.com/photos/1.0/container/item/"',
    '<C:Directory><rdf:Seq><rdf:li><C:Item I:Semantic="GainMap"/></rdf:li></rdf:Seq></C:Directory>',
).encode()
VIDEOS = [
    RDF.format(CAMERA + 'Cam:MicroVideo="1" Cam:MicroVideoOffset="24"', "").encode(),
    RDF.format(CAMERA, "<Cam:MotionPhoto>1</Cam:MotionPhoto>").encode(),
]


@pytest.mark.parametrize("turns", range(4))
def test_an_avif_is_cropped_to_its_clean_aperture_and_then_turned(turns, photo, saved, heif, read):
    file = saved(photo(), "AVIF", subsampling="4:4:4", speed=10)
    aperture = struct.pack(">IIIIiIiI", 20, 1, 11, 1, -8, 1, 5, 2)
    cropped = heif(file, [("own", "own", {b"clap": aperture, b"irot": bytes([turns])})])
    assert np.array_equal(read(cropped)[1], np.rot90(read(file)[1][13:24, 6:26], turns))


def test_a_clean_aperture_outside_the_picture_is_ignored_with_a_notice(photo, saved, heif, read):
    aperture = struct.pack(">IIIIiIiI", 20, 1, 10, 1, 99, 1, 0, 1)
    _, samples, notices = read(heif(saved(photo(), "AVIF", speed=10), [("own", "own", {b"clap": aperture})]))
    assert samples.shape == (32, 48, 3) and "crop" in notices[0]


def test_an_avif_is_not_turned_by_its_xmp(photo, saved, read):
    file = saved(photo(), "AVIF", xmp=b'<a tiff:Orientation="6"/>', speed=10)
    loaded = Image.open(io.BytesIO(file))
    loaded.load()
    for source in (file, loaded):
        picture, samples, _ = read(source)
        assert samples.shape == (32, 48, 3) and picture.metadata.xmp == b'<a tiff:Orientation="1"/>'


def test_an_avif_in_tiles_is_read(photo, saved, heif, read):
    file = saved(photo(64, 64), "AVIF", subsampling="4:4:4", speed=10)
    grid = (b"grid", struct.pack(">4B2H", 0, 0, 0, 1, 100, 64), {b"ispe": struct.pack(">4xII", 100, 64)})
    _, samples, notices = read(
        heif(file, [grid, ("own", "own", {}), ("own", "own", {})], [(b"dimg", 1, 2, 3)])
    )
    assert np.array_equal(samples, np.tile(read(file)[1], (1, 2, 1))[:, :100]) and not notices


def test_what_an_avif_holds_beside_its_picture_is_reported(photo, saved, heif, read):
    file, own = saved(photo(), "AVIF", speed=10), ("own", "own", {})

    def auxiliary(urn):
        return heif(file, [own, ("own", "own", {b"auxC": bytes(4) + urn + b"\0"})], [(b"auxl", 2, 1)])

    for whole, what in [
        (heif(file, [own, own, (b"tmap", bytes(62), {})], [(b"dimg", 3, 1, 2)]), "gain map"),
        (auxiliary(b"urn:com:apple:photo:2020:aux:hdrgainmap"), "gain map"),
        (auxiliary(b"urn:mpeg:mpegB:cicp:systems:auxiliary:depth"), "depth map"),
        (heif(file, [own, own]), "further pictures"),
        (heif(file, after=b"\0\0\0\x0cmpvdfilm"), "video"),
    ]:
        assert [what in notice for notice in read(whole, strip=True)[2]] == [True]
        with pytest.raises(isthmus.UnsupportedFormatError, match=what):
            read(whole, exact=True)
    assert not read(heif(file, [own, own], [(b"thmb", 2, 1)]))[2]


@pytest.mark.parametrize("packet", [GAIN_MAP, *VIDEOS])
def test_xmp_does_not_announce_what_was_dropped(packet, photo, saved, read):
    file = saved(photo(), "JPEG", xmp=packet)
    trailer, what = (
        (saved(photo(), "JPEG"), "gain map") if packet is GAIN_MAP else (b"\0\0\0\x18ftypmp42", "video")
    )
    for source in (file + trailer, file, Image.open(io.BytesIO(file + trailer)).copy()):
        picture, _, notices = read(source)
        assert len(notices) == 1 and what in notices[0] and b'xmp:Rating="4"' in picture.metadata.xmp
        assert not any(
            word in picture.metadata.xmp for word in (b"GainMap", b"gain-map", b"Video", b"Motion")
        )


def test_xmp_that_says_there_is_no_video_is_kept_byte_for_byte(photo, saved, read):
    packet = RDF.format(CAMERA + "Cam:MotionPhoto='0'", "").encode()
    picture, _, notices = read(saved(photo(), "JPEG", xmp=packet))
    assert (picture.metadata.xmp, notices) == (packet, [])


def test_density_in_exif_and_xmp_is_turned_too(photo, saved, read):
    tags = Image.Exif()
    tags.update({0x0112: 6, 0x011A: 200, 0x011B: 100})
    packet = b'<a tiff:XResolution="200/1"><tiff:YResolution>100/1</tiff:YResolution></a>'
    metadata = read(saved(photo(), "JPEG", exif=tags, xmp=packet))[0].metadata
    assert metadata.dpi == exif.density(Directory(metadata.exif)) == (100, 200)
    assert metadata.xmp == b'<a tiff:YResolution="200/1"><tiff:XResolution>100/1</tiff:XResolution></a>'


def test_long_compressed_xmp_in_a_png_is_kept(raw_png, read):
    packet = b"<a>" + b"history " * 300_000 + b"</a>"
    file = raw_png(1, 1, 8, 0, [[0]], iTXt=b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(packet))
    assert read(file)[0].metadata.xmp == packet


@pytest.mark.parametrize("trailer", [b"", b"\0\0\1Image_UTC_Data1577934245000SEFT", b"\1\xff\xc0\xff\xff\2"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_whole_jpeg_with_no_end_marker_is_read(options, trailer, photo, saved, read):
    file = saved(photo(), "JPEG", **options)
    _, samples, notices = read(file[:-2] + trailer)
    assert np.array_equal(samples, read(file)[1]) and "no end marker" in notices[0]


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_even_a_little_more_is_cut_short(progressive, photo, saved):
    file = saved(photo(), "JPEG", quality=90, subsampling=0, progressive=progressive)
    for missing in range(5, 40):
        with pytest.raises(isthmus.DamagedFileError, match="cut short"):
            isthmus.compress(file[:-missing])


def test_a_png_is_read_despite_damage_beside_its_picture(raw_png, read):
    file = raw_png(2, 1, 8, 0, [[1, 2]], tEXt=b"Comment\0hello", gAMA=bytes([0, 1, 2, 3]))
    for damaged, notice in [
        (file.replace(b"hello", b"jello"), "tEXt chunk with a wrong checksum"),
        (file.replace(bytes([0, 1, 2, 3]), bytes([0, 1, 2, 4])), "gAMA"),
        (raw_png(2, 1, 8, 0, [[1, 2]], zTXt=b"Comment\0\0junk"), "damaged zTXt"),
        (file[:-12], "end is missing"),
        (file[:-12] + b"a trailer in its place", "end is missing"),
        (file + b"a trailer", "9 bytes after its end"),
    ]:
        _, samples, notices = read(damaged)
        assert samples.ravel().tolist() == [1, 2] and len(notices) == 1 and notice in notices[0]


def test_apples_cgbi_png_is_read(read):
    packer = zlib.compressobj(wbits=-15)
    stream = packer.compress(bytes([0, 30, 20, 10, 255, 17, 34, 51, 51])) + packer.flush()
    chunks = (b"CgBI\x50\0\x20\2", b"IHDR" + struct.pack(">IIBB3x", 2, 1, 8, 6), b"IDAT" + stream, b"IEND")
    file = b"".join((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    assert read(b"\x89PNG\r\n\x1a\n" + file)[1].tolist() == [[[10, 20, 30, 255], [255, 170, 85, 51]]]


def test_eight_bit_values_in_a_deep_picture_get_advice(noise, read):
    values = noise(1, 255)[..., 0]
    for source in (Image.fromarray(values).convert("I"), values.astype(np.uint16)):
        (notice,) = read(source)[2]
        assert "from 0 to 255" in notice and 'convert("L")' in notice and 'astype("uint8")' in notice


def test_anything_with_an_array_method_is_a_picture(noise):
    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return noise(3, 255)

    class OnAnotherDevice:
        def __array__(self, dtype=None, copy=None):
            raise TypeError("use .cpu() first")

    assert isthmus.compress(Tensor()) == isthmus.compress(noise(3, 255))
    with pytest.raises(isthmus.OptionError, match=r"OnAnotherDevice.*use \.cpu"):
        isthmus.compress(OnAnotherDevice())


def test_what_the_caller_does_to_an_image_before_it_is_loaded_stands(photo, saved, camera_exif, read):
    image = Image.open(io.BytesIO(saved(photo(), "JPEG", exif=camera_exif, comment=b"private", xmp=b"<a/>")))
    del image.info["exif"], image.info["comment"]
    image.info["dpi"] = (300, 300)
    metadata = read(image)[0].metadata
    assert (metadata.exif, metadata.notes, metadata.dpi, metadata.xmp) == (b"", (), (300, 300), b"<a/>")
    image.draft("RGB", (24, 16))
    assert read(image)[1].shape == (16, 24, 3)


def test_an_ordinary_file_loads_no_library_that_it_does_not_need(photo, tmp_path):
    paths = [tmp_path / name for name in ("a.png", "a.jpg")]
    for path in paths:
        photo().save(path)
    script = "import sys; from isthmus.pictures.intake import read; [*map(read, sys.argv[1:])]"
    script += "; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True
    )
    assert not {"imagecodecs", "pi_heif", "xml", "PIL.TiffImagePlugin"} & set(loaded.stdout.split())
