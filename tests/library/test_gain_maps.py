"""Ultra HDR JPEGs, made and read back by libultrahdr."""

import io
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from reference_container import Chunk, Kind, read, rewritten, varint

import isthmus
from isthmus.format import container, jpeg
from isthmus.pictures import cicp, intake
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.gain_map import parameters
from isthmus.pictures.gain_map.parameters import ISO_NAME, Channel, Parameters
from isthmus.system.notices import collect_notices

imagecodecs = pytest.importorskip("imagecodecs")

RDF = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{}'
)
RDF += "</rdf:RDF></x:xmpmeta>"
RATING = RDF.format('<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/>').encode()


def packet(attributes="", elements=""):
    return RDF.format(parameters.description(attributes, elements)).encode()


TWO_STOPS = ' hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2"'


@pytest.fixture
def phone(sample_photo, saved):
    """Makes what a phone does: XMP alone, and a grey map of a quarter the size, here brightest top left."""

    def make(orientation=1, numbers=TWO_STOPS, map_size=(48, 32)):
        y, x = np.mgrid[0 : 1 : map_size[1] * 1j, 0 : 1 : map_size[0] * 1j]
        gains = Image.fromarray((255 * (1 - x) * (1 - y / 2)).astype(np.uint8))
        exif = Image.Exif()
        exif[0x0112] = orientation
        base = saved(
            Image.fromarray(sample_photo[40:168, 100:292]), "JPEG", quality=95, exif=exif, xmp=packet()
        )
        return base + saved(gains, "JPEG", quality=95, xmp=packet(numbers))

    return make


@pytest.fixture
def from_libultrahdr(sample_photo):
    light = cicp.srgb_light(sample_photo[40:168, 100:292] / 255) * np.linspace(1, 9, 192)[:, None]
    return bytes(imagecodecs.ultrahdr_encode(np.dstack([light, np.ones((128, 192))]).astype(np.float16), 95))


def light_of(file):
    return imagecodecs.ultrahdr_decode(file)[..., :3].astype(float).mean(2)


def by_blocks(light, rows=4, columns=4):
    height, width = light.shape
    return light.reshape(rows, height // rows, columns, width // columns).mean((1, 3))


def compressed(source, **options):
    with collect_notices() as notices:
        data = isthmus.compress(source, **options)
    assert not notices
    assert isthmus.info(data).gain_map_size > 0
    return data


def as_jpeg(data, **options):
    return Rendition("jpeg", **options).deliver(data).file


def without_iso(file):
    return file.replace(ISO_NAME, b"-" * len(ISO_NAME))


@pytest.mark.parametrize("options", [{}, {"strip": True}, {"coding": "graphics", "quality": 90}], ids=str)
def test_highlights_come_back(phone, from_libultrahdr, options):
    for file in phone(), from_libultrahdr:
        original, written = light_of(file), as_jpeg(compressed(file, **options))
        highlights = original >= np.quantile(original, 0.8)
        assert original[highlights].mean() > 0.6
        assert light_of(written)[highlights].mean() == pytest.approx(original[highlights].mean(), rel=0.03)


def test_a_reader_of_either_form_finds_the_map(phone):
    written = as_jpeg(compressed(phone()))
    np.testing.assert_allclose(light_of(without_iso(written)), light_of(written), rtol=0.002)
    for file in without_iso(written), written.replace(b"hdr-gain-map", b"------------"):
        compressed(file, strip=True)


def test_the_index_and_the_directory_point_at_the_map(phone):
    written = as_jpeg(compressed(phone()))
    *_, (_, _, end) = jpeg.segments(written)
    first, second = Image.open(io.BytesIO(written))._getmp()[0xB002]
    assert (first["Size"], second["Size"]) == (end, len(written) - end)
    assert written.index(b"MPF\0") + 4 + second["DataOffset"] == end
    assert b'Item:Length="%d"' % second["Size"] in written


def test_other_metadata_is_kept_beside_it_until_it_is_stripped(phone):
    file = phone()
    data = compressed(file.replace(packet(), RATING.ljust(len(packet()))[: len(packet())], 1))
    written = as_jpeg(data)
    xmp = Image.open(io.BytesIO(written)).info["xmp"]
    assert b'Rating="4"' in xmp
    assert b"GainMap" in xmp
    for stripped in as_jpeg(data, strip=True), as_jpeg(container.without_metadata(data)):
        assert b"Rating" not in stripped
        np.testing.assert_array_equal(light_of(stripped), light_of(written))


@pytest.mark.parametrize(
    ("orientation", "turn"), [(2, np.fliplr), (6, lambda x: np.rot90(x, -1)), (5, np.transpose)]
)
def test_it_turns_with_the_picture(phone, orientation, turn):
    found = light_of(as_jpeg(compressed(phone(orientation))))
    np.testing.assert_allclose(by_blocks(found), turn(by_blocks(light_of(phone()))), rtol=0.04)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"scale": 2}, slice(None)),
        ({"width": 48}, slice(None)),
        ({"width": 64, "height": 64, "fit": "cover", "gravity": "east"}, slice(64, None)),
    ],
)
def test_it_follows_a_size_and_a_crop(phone, options, columns):
    found = light_of(as_jpeg(compressed(phone(), quality=90), **options))
    np.testing.assert_allclose(by_blocks(found), by_blocks(light_of(phone())[:, columns]), rtol=0.08)


def test_other_outputs_give_the_base_picture(phone):
    file = phone()
    data = compressed(file)
    with pytest.warns(isthmus.IsthmusWarning, match="XMP announced"):
        plain = isthmus.decompress(isthmus.compress(file[: file.rindex(b"\xff\xd8\xff")]))
    assert isthmus.decompress(data) == plain
    with pytest.warns(isthmus.IsthmusWarning, match="gain map was left out of the PNG"):
        png = Rendition("png").deliver(data).file
    assert b"gain-map" not in png


@pytest.mark.parametrize(
    "change",
    [
        {"numbers": TWO_STOPS + ' hdrgm:BaseRenditionIsHDR="True"'},
        {"numbers": ' hdrgm:GainMapMax="2"'},
        {"numbers": TWO_STOPS + ' hdrgm:Gamma="0"'},
        {"numbers": TWO_STOPS + ' hdrgm:GainMapMin="nan"'},
        {"numbers": TWO_STOPS + " <"},
        {"map_size": (200, 8)},
        {},
    ],
    ids=str,
)
def test_a_map_of_another_kind_or_a_cut_one_keeps_its_warning(phone, change):
    with pytest.warns(isthmus.IsthmusWarning, match="also holds an HDR gain map"):
        assert not isthmus.info(isthmus.compress(phone(**change) if change else phone()[:-60])).gain_map_size


def test_a_video_beside_it_is_still_reported(phone):
    with pytest.warns(isthmus.IsthmusWarning, match="also holds a video"):
        assert isthmus.info(isthmus.compress(phone() + b"\0\0\0\x18ftypmp42")).gain_map_size


def test_a_target_size_includes_it(phone):
    assert 4800 <= len(compressed(phone(), target_size=5000)) <= 5000
    with pytest.warns(isthmus.IsthmusWarning, match="gain map does not fit"):
        assert len(isthmus.compress(phone(), target_size=600, strip=True)) <= 600


def test_a_prefix_says_that_it_lacks_the_map(phone):
    with pytest.warns(isthmus.IsthmusWarning, match="stops before its gain map"):
        assert ISO_NAME not in Rendition("jpeg").deliver(compressed(phone())[:-9], partial=True).file


def test_the_estimates_cover_it(from_libultrahdr):
    needed = isthmus.memory_to_compress(from_libultrahdr, threads=1)
    data, rendition = compressed(from_libultrahdr, max_memory=needed), Rendition("jpeg", width=20)
    needed = rendition.memory(data, 1)
    assert needed > rendition.memory(isthmus.compress(isthmus.decompress(data)), 1)
    assert ISO_NAME in rendition.deliver(data, max_memory=needed).file
    with pytest.raises(isthmus.LimitError):
        rendition.deliver(data, max_memory=needed - 1)


def test_a_stored_map_that_breaks_the_rules_is_damage_only_to_a_jpeg(phone):
    data = compressed(phone())
    inner = container.File(data).metadata().gain_map
    assert parameters.from_iso(dict(container.File(inner).metadata().notes)["iso21496-1"]).hdr_headroom == 2
    assert read(data).chunks[Kind.GAIN_MAP].position == 6
    unnoted = isthmus.compress(np.zeros((4, 4), np.uint8))
    for wrong in rewritten(inner, width=5000), rewritten(inner, depth=2), unnoted, inner[:-1]:
        damaged = rewritten(data, Chunk(Kind.GAIN_MAP, 6, varint(len(wrong)) + wrong))
        assert isthmus.decompress(damaged) == isthmus.decompress(data)
        with pytest.raises(isthmus.DamagedFileError, match="gain map"):
            as_jpeg(damaged)


def test_parameters_survive_both_forms():
    red = Channel(-0.5, 3.25, 1.5, 1 / 64, 0)
    numbers = Parameters(0.25, 3, (red, red._replace(most_gain=2), red._replace(gamma=1)))
    assert parameters.from_xmp(RDF.format(numbers.to_xmp()).encode()) == numbers
    for own in numbers, replace(numbers, channels=(red,), in_base_colours=False):
        assert parameters.from_iso(own.to_iso()) == own
    common = struct.pack(">4xBIIIiiIii", 0x48, 4, 1, 12, -2, 13, 6, 0, 0)
    assert parameters.from_iso(common) == Parameters(0.25, 3, (red._replace(base_offset=0),))
    elements = packet(
        "", "<hdrgm:GainMapMax>2</hdrgm:GainMapMax><hdrgm:HDRCapacityMax> 2 </hdrgm:HDRCapacityMax>"
    )
    assert parameters.from_xmp(elements) == Parameters(0, 2, (Channel(0, 2, 1, 1 / 64, 1 / 64),))


def test_changed_bytes_in_a_map_never_fail_the_picture(phone, from_libultrahdr):
    rng = np.random.default_rng(0)
    for file in phone(), from_libultrahdr:
        start = file.rindex(b"\xff\xd8\xff")
        for _ in range(150):
            changed = np.frombuffer(file, np.uint8).copy()
            changed[rng.integers(start, start + 600, 2)] = rng.integers(0, 256, 2)
            with collect_notices() as notices:
                picture = intake.read(changed.tobytes(), keep_gain_map=True)
            assert picture.gain_map or notices
