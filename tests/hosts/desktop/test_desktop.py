"""Through the real hosts, which `.ci/desktop` sets up. Each host turns a file into a PNG."""

import binascii
import io
import os
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

import isthmus
from isthmus.format.encoding import Encoder
from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, icc

pytestmark = pytest.mark.skipif("ISTHMUS_DESKTOP" not in os.environ, reason="run by .ci/desktop")
CONFORMANCE = Path(__file__).parents[2] / "conformance"
HOSTS = {
    "thumbnailer": ["gdk-pixbuf-thumbnailer", "-s", "512"],
    "gdk": ["read_with_gdk"],
    "qt": ["read_with_qt"],
    "magick": ["convert"],
}
WIDE = icc.make_profile(None, cicp.PRIMARIES[9], grey=False)
SIDEWAYS_XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF><rdf:Description tiff:Orientation="8"/>
</rdf:RDF></x:xmpmeta>"""
viewers = pytest.mark.parametrize("host", ["gdk", "qt", "magick"])
shrinkers = pytest.mark.parametrize("host", ["thumbnailer", "qt"])
every_host = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture(scope="module")
def photo(sample_photo):
    return Image.fromarray(sample_photo[40:168, 100:292])  # 192 by 128


@pytest.fixture(scope="module")
def patch(photo):
    """Small, since the library is built without optimisation."""
    return photo.crop((100, 80, 148, 112))


@pytest.fixture
def run(tmp_path):
    """Gives the finished process and the picture, if there is one."""

    def run(host, data, size=None):
        source, output = tmp_path / "a 'picture' ü.isth", tmp_path / "shown.png"
        source.write_bytes(data)
        output.unlink(missing_ok=True)
        command = [*HOSTS[host], source, output]
        if size and host == "thumbnailer":
            command[2] = str(max(size))
        elif size:
            command += map(str, size)
        done = subprocess.run(command, capture_output=True, text=True)
        assert "CRITICAL" not in done.stderr and "GLib-WARNING" not in done.stderr
        return done, Image.open(io.BytesIO(output.read_bytes())) if output.exists() else None

    return run


@pytest.fixture
def show(run):
    def show(host, data, size=None):
        info = isthmus.info(data)
        if host == "thumbnailer":  # It enlarges a small picture.
            size = size or (info.width, info.height)
        done, image = run(host, data, size)
        assert (done.returncode, done.stderr) == (0, "")
        if host in ("gdk", "qt"):
            promised, *profile = done.stdout.split()
            assert promised == f"{info.width}x{info.height}"
            if profile:
                image.info["icc_profile"] = binascii.a2b_base64(profile[0])
        return image

    return show


def rgba(image):
    if image.mode == "I;16":
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGBA"), int)


def difference(image, expected):
    assert image.size == expected.size
    return np.abs(rgba(image) - rgba(expected))


def in_srgb(image):
    """As a viewer that manages colour shows it."""
    if not (profile := image.info.get("icc_profile")):
        return image
    image = image if image.mode == "L" else image.convert("RGB")
    return ImageCms.profileToProfile(
        image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
    )


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exact(samples, maximum=255, **metadata):
    return Encoder(np.atleast_3d(samples), Metadata(**metadata), maximum=maximum).encode(
        None, coding="graphics", max_error=0
    )


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.fixture(scope="module")
def codings(photo):
    clear = photo.copy()
    clear.putalpha(Image.linear_gradient("L").resize(photo.size))
    return {
        "photo": isthmus.compress(clear),
        "grey": isthmus.compress(photo.convert("L").crop((0, 0, 61, 40))),
        "lossless": isthmus.compress(photo, lossless=True),
        "graphics": isthmus.compress(clear.convert("LA").reduce(4), lossless=True, coding="graphics"),
        "palette": isthmus.compress(clear.quantize(20), lossless=True),
        "reversible": isthmus.compress(saved(clear.reduce(4), "PNG", exif=turned(6)), reversible=True),
        "tiny": isthmus.compress(Image.new("RGB", (1, 1), "teal")),
    }


@every_host
@pytest.mark.parametrize("coding", ["photo", "grey", "lossless", "graphics", "palette", "reversible", "tiny"])
def test_every_coding_gives_the_librarys_pixels(show, host, codings, coding):
    data = codings[coding]
    assert difference(show(host, data), isthmus.decompress(data)).max() == 0


@every_host
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exif": turned(6), "progressive": True},
        {"exif": turned(2)},
        {"xmp": SIDEWAYS_XMP},
    ],
    ids=["plain", "sideways", "mirrored", "by-xmp"],
)
def test_a_stored_jpeg_is_upright(show, host, photo, options):
    data = isthmus.compress(saved(photo, "JPEG", quality=90, **options), lossless=True)
    assert isthmus.info(data).coding == "jpeg"
    expected = isthmus.decompress(data)
    assert difference(ImageOps.exif_transpose(show(host, data)), expected).mean() < 1
    if host in ("thumbnailer", "qt"):
        small = expected.reduce(4)
        assert difference(show(host, data, small.size), small).mean() < 3


@shrinkers
@pytest.mark.parametrize("coding", ["photo", "lossless", "palette"])
def test_a_thumbnail_looks_like_the_picture(show, host, codings, coding):
    expected = isthmus.decompress(codings[coding]).convert("RGBA").resize((30, 20), Image.Resampling.BOX)
    assert difference(show(host, codings[coding], (30, 20)), expected).mean() < 6


@shrinkers
def test_a_thumbnail_needs_only_the_coarse_levels(run, show, host, photo):
    data = isthmus.compress(photo, quality=90, texture=False)  # so that the finest level ends the file
    start = isthmus.info(data).prefix_sizes[2]
    spoilt = data[:start] + b"\xff" * (len(data) - start - 4)
    spoilt += zlib.crc32(spoilt).to_bytes(4, "big")
    assert difference(show(host, spoilt, (96, 64)), isthmus.decompress(data, scale=2)).max() == 0
    _, whole = run(host, spoilt, photo.size)
    assert whole is None or difference(whole, photo).mean() > 5


@viewers
@pytest.mark.parametrize("maximum", [1023, 65535])
def test_deep_samples_reach_white(show, host, maximum):
    ramp = np.linspace(0, maximum, 300).round().astype(np.uint16)[None].repeat(4, 0)
    image = show(host, exact(ramp, maximum))
    assert np.abs(rgba(image)[..., 0] - 255.0 * ramp / maximum).max() <= 1
    if host == "magick":
        assert np.abs(np.asarray(image) - 65535.0 * ramp / maximum).max() <= 0.5


@every_host
@pytest.mark.parametrize("kind", ["profile", "jpeg", "png", "grey", "chromaticity", "code-points"])
def test_colour_is_as_described(show, host, patch, kind):
    samples, profile = np.asarray(patch), WIDE
    if kind == "jpeg":
        data = isthmus.compress(
            saved(patch, "JPEG", quality=98, subsampling=0, icc_profile=profile), lossless=True
        )
    elif kind == "png":
        data = isthmus.compress(saved(patch, "PNG", icc_profile=profile), reversible=True)
    elif kind == "grey":
        patch, profile = patch.convert("L"), icc.make_profile(1.0, None, grey=True)
        data = exact(np.asarray(patch), icc_profile=profile)
    elif kind == "chromaticity":
        profile = icc.make_profile(1 / 1.8, cicp.PRIMARIES[12], grey=False)
        data = exact(samples, gamma=1 / 1.8, chromaticity=cicp.PRIMARIES[12])
    else:
        data = exact(samples, **({"icc_profile": profile} if kind == "profile" else {"cicp": (9, 13, 0, 1)}))
    tagged = patch.copy()
    tagged.info["icc_profile"] = profile
    expected = in_srgb(tagged)
    assert difference(patch, expected).mean() > 3
    if host == "thumbnailer":  # Nothing that shows a thumbnail looks for a profile.
        assert difference(show(host, data, (24, 16)), expected.reduce(2)).mean() < 1.5
    else:
        assert difference(in_srgb(show(host, data)), expected).mean() < 1


@viewers
def test_a_profile_is_handed_over_with_the_samples_unchanged(show, host, patch):
    image = show(host, exact(np.asarray(patch), icc_profile=WIDE))
    assert image.info["icc_profile"] == WIDE
    assert difference(image, patch).max() == 0


@viewers
def test_an_unusable_profile_is_passed_over(show, host, patch):
    data = exact(np.asarray(patch.convert("L")), icc_profile=bytes(16) + b"GRAY" + bytes(200))
    assert difference(show(host, data), patch.convert("L")).max() == 0


@every_host
@pytest.mark.filterwarnings("ignore::isthmus.IsthmusWarning")
@pytest.mark.parametrize("transfer", [cicp.PQ, cicp.HLG])
def test_hdr_is_tone_mapped_and_keeps_its_alpha(show, host, transfer):
    ramp = np.linspace(0, 1023, 256).astype(np.uint16)[None].repeat(4, 0)
    data = exact(np.dstack([ramp, ramp, ramp, ramp[:, ::-1] | 64]), 1023, cicp=(9, transfer, 0, 1))
    assert difference(show(host, data), isthmus.decompress(data)).max() <= 4


def test_imagemagick_gets_the_metadata(show, patch):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "A camera"
    data = exact(
        np.asarray(patch), exif=exif.tobytes()[6:], xmp=b"<x:xmpmeta/>", icc_profile=WIDE, dpi=(300, 300)
    )
    image = show("magick", data)
    image.load()
    assert image.getexif()[ExifTags.Base.Make] == "A camera"
    assert image.info["icc_profile"] == WIDE
    assert round(image.info["dpi"][0]) == 300


def declaring(width, height):
    """A graphics file whose only segment is one byte."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    header = b"\x89IST\1\x42" + bytes(8) + varint(width) + varint(height) + bytes(5) + b"\1"
    covered = header + binascii.crc_hqx(header, 0xFFFF).to_bytes(2, "big") + b"\1"
    return covered + zlib.crc32(covered).to_bytes(4, "big")


@every_host
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "cut short"),
        ("cut-header", "cut short"),
        ("flipped", "damaged"),
        ("newer", "version"),
        ("unknown-model", "model"),
        ("huge", "limit of 134,217,728 pixels"),
        ("no-jpeg", ""),
        ("no-picture", "restore"),
    ],
)
def test_a_bad_file_is_the_hosts_ordinary_error(run, host, codings, fault, cause):
    good = codings["lossless"]
    data = {
        "cut": good[:-100],
        "cut-header": good[:9],
        "flipped": good[:500] + bytes([good[500] ^ 1]) + good[501:],
        "newer": good[:4] + b"\x09" + good[5:],
        "unknown-model": (CONFORMANCE / "container/refused-model.isth").read_bytes(),
        "huge": declaring(14_000, 14_000),
        "no-jpeg": (CONFORMANCE / "jpeg-1/no-picture.isth").read_bytes(),
        "no-picture": isthmus.compress(b"a letter", reversible=True),
    }[fault]
    done, image = run(host, data)
    assert (done.returncode, image) == (1, None)
    assert done.stderr and cause in done.stderr


def test_qt_keeps_to_its_allocation_limit(run):
    done, _ = run("qt", declaring(10_000, 10_000))
    assert done.returncode == 1 and "allocation limit" in done.stderr


def test_the_type_is_known_from_the_contents(tmp_path, codings):
    (tmp_path / "unnamed").write_bytes(codings["photo"])

    def ask(*command):
        return subprocess.check_output([*command, tmp_path / "unnamed"], text=True)

    assert ask("file", "--brief") == "Isthmus image, version 1\n"
    assert ask("file", "--brief", "--mime-type") == "image/x-isthmus\n"
    assert "image/x-isthmus" in ask("gio", "info", "--attributes=standard::content-type")


def test_the_thumbnailer_entry_runs_as_a_file_manager_runs_it(tmp_path, codings):
    entry = Path(os.environ["ISTHMUS_DESKTOP"], "share/thumbnailers/isthmus.thumbnailer")
    fields = dict(line.split("=", 1) for line in entry.read_text().splitlines()[1:])
    assert fields["MimeType"] == "image/x-isthmus;"
    (tmp_path / "a b.isth").write_bytes(codings["photo"])
    values = {"%s": "48", "%u": (tmp_path / "a b.isth").as_uri(), "%o": tmp_path / "small.png"}
    subprocess.run([values.get(word, word) for word in fields["Exec"].split()], check=True)
    with Image.open(tmp_path / "small.png") as thumbnail:
        assert thumbnail.size == (48, 32)
