import io
import itertools
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import isthmus
from isthmus.pictures import icc, intake
from isthmus.pictures.intake.heif_items import Container
from isthmus.system.notices import collect_notices


@pytest.fixture(scope="session")
def photo():
    """Makes an RGB picture with detail at every scale, and no symmetry."""

    def make(width=48, height=32):
        random = np.random.default_rng(0)
        total = np.zeros((height, width, 3))
        for cell in (1, 2, 4, 8, 16, 32):
            shape = (height // cell + 2, width // cell + 2)
            noise = random.integers(0, 192, (*shape, 1)) + random.integers(0, 64, (*shape, 3))
            layer = Image.fromarray(noise.astype(np.uint8)).resize((width, height), Image.Resampling.BICUBIC)
            total += (np.asarray(layer) - 127.0) * cell**0.5 / 8
        return Image.fromarray(np.clip(total + 127, 0, 255).astype(np.uint8))

    return make


@pytest.fixture(scope="session")
def saved():
    """An image's bytes in one of Pillow's formats."""

    def save(image, format="PNG", **options):
        file = io.BytesIO()
        image.save(file, format, **options)
        return file.getvalue()

    return save


@pytest.fixture(scope="session")
def round_trip():
    """The image after compressing at the top quality, and the notices given."""

    def run(source, **options):
        with collect_notices() as notices:
            data = isthmus.compress(source, **{"quality": 100, "threads": 1} | options)
            return isthmus.decompress(data, threads=1), notices

    return run


@pytest.fixture(scope="session")
def taken():
    """What intake hands to the engine, as exact RGBA, and the notices given."""

    def run(source, **options):
        with collect_notices() as notices:
            picture = intake.read(source, **options)
        pixels = np.full((*picture.colour.shape[:2], 4), 255, np.uint8)
        pixels[..., :3] = picture.colour
        if picture.alpha is not None:
            pixels[..., 3] = picture.alpha
        return pixels, notices

    return run


@pytest.fixture(scope="session")
def psnr():
    def measure(first, second):
        first, second = np.asarray(first, float), np.asarray(second, float)
        assert first.shape == second.shape
        return 10 * np.log10(255**2 / max(np.mean((first - second) ** 2), 1e-10))

    return measure


@pytest.fixture(scope="session")
def raw_png():
    """Makes the PNGs that Pillow does not write, from rows of bytes that are already packed."""

    def make(width, height, bits, colour_type, rows, interlaced=False, **chunks):
        header = struct.pack(">IIBB2xB", width, height, bits, colour_type, interlaced)
        stream = zlib.compress(b"".join(b"\0" + bytes(row) for row in rows))
        file = b"\x89PNG\r\n\x1a\n"
        for name, body in {"IHDR": header, **chunks, "IDAT": stream, "IEND": b""}.items():
            named = name.encode() + body
            file += len(body).to_bytes(4) + named + zlib.crc32(named).to_bytes(4)
        return file

    return make


@pytest.fixture(scope="session")
def display_p3():
    return icc.make_profile(None, (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06), grey=False)


@pytest.fixture(scope="session")
def linear_grey():
    return icc.make_profile(1.0, None, grey=True)


@pytest.fixture(scope="session")
def red_ink():
    """A CMYK profile whose cyan ink is red, which no conversion that ignores the profile would guess."""
    ramp = bytes(range(256))
    corners = itertools.product((0, 1), repeat=4)
    white, red, black = bytes((255, 128, 128)), bytes((138, 209, 198)), bytes((0, 128, 128))
    lab = b"".join(black if key else red if cyan else white for cyan, _, _, key in corners)
    identity = struct.pack(">9i", 65536, 0, 0, 0, 65536, 0, 0, 0, 65536)
    table = b"mft1" + bytes(4) + bytes((4, 3, 2, 0)) + identity + 4 * ramp + lab + 3 * ramp
    header = struct.pack(">I4xI4s4s4s12x4s", 144 + len(table), 0x02100000, b"prtr", b"CMYK", b"Lab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.fixture
def camera_exif():
    tags = Image.Exif()
    tags.update({0x010F: "Pinhole", 0x8769: {0x9003: "2020:01:02 03:04:05"}, 0x8825: {1: "N"}})
    return tags


@pytest.fixture
def full_picture(photo, display_p3, camera_exif):
    """An image with alpha and with every kind of metadata."""
    image = photo(40, 36)
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    image.info = {
        "icc_profile": display_p3,
        "exif": camera_exif.tobytes(),
        "xmp": b"<x:xmpmeta>caf\xc3\xa9</x:xmpmeta>",
        "dpi": (300.0, 300.0),
    }
    return image


@pytest.fixture
def plain_install(monkeypatch):
    """Call it, once the input is made, to take the `formats` extra away."""

    def remove():
        for module in ("imagecodecs", "pi_heif"):
            monkeypatch.setitem(sys.modules, module, None)

    return remove


@pytest.fixture(scope="session")
def read():
    """Intake's picture, its samples with any alpha last, and the notices given."""

    def run(source, **options):
        with collect_notices() as notices:
            picture = intake.read(source, **options)
        return picture, picture.samples, notices

    return run


@pytest.fixture(scope="session")
def in_srgb():
    """The colours of one of intake's pictures, as a colour-managed viewer shows them."""

    def show(picture):
        image = Image.fromarray(np.broadcast_to(picture.colour, (*picture.colour.shape[:2], 3)).copy())
        if profile := picture.metadata.icc_profile:
            image = icc.to_srgb(image.convert(icc.mode_of(profile)), profile)
        return np.asarray(image, int)

    return show


@pytest.fixture(scope="session")
def noise():
    """Makes [21, 34, channels] samples that use every bit up to `maximum`."""

    def make(channels, maximum=65535):
        samples = np.random.default_rng(channels).integers(0, maximum + 1, (21, 34, channels))
        return samples.astype(np.uint8 if maximum < 256 else np.uint16)

    return make


@pytest.fixture(scope="session")
def with_segments():
    """A JPEG with these (marker, body) pairs put in at its start."""

    def insert(file, *segments):
        added = (bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for marker, body in segments)
        return file[:2] + b"".join(added) + file[2:]

    return insert


@pytest.fixture(scope="session")
def heif():
    """Rebuilds an AVIF or HEIC of one item around the same stream.

    Each item is (kind, data, properties); "own" stands for the file's own. References are
    (kind, from, to...), by item numbers from 1. The first item is the primary one.
    """

    def box(name, *parts):
        return (8 + sum(map(len, parts))).to_bytes(4) + name + b"".join(parts)

    def make(file, items=(("own", "own", {}),), references=(), after=b""):
        container = Container(file, "HEIF")
        own = container.primary
        entries, locations, listed, associations, data = [], [], [], [], b""
        for number, (kind, body, changes) in enumerate(items, 1):
            properties = ({**own.properties} if body == "own" else {}) | changes
            body = b"".join(own.extents) if body == "own" else body
            kind = own.kind if kind == "own" else kind
            entries.append(box(b"infe", struct.pack(">B3xH2x4sx", 2, number, kind)))
            locations.append(struct.pack(">4HII", number, 1, 0, 1, len(data), len(body)))
            data += body
            indices = b""
            for name, value in properties.items():
                if value is not None:
                    listed.append(
                        box(b"colr", name, value) if name in (b"nclx", b"prof") else box(name, value)
                    )
                    indices += bytes(
                        [len(listed) | 128 * (name in (b"av1C", b"hvcC", b"clap", b"irot", b"imir"))]
                    )
            associations.append(struct.pack(">HB", number, len(indices)) + indices)
        links = (
            box(kind, struct.pack(f">{len(targets) + 2}H", source, len(targets), *targets))
            for kind, source, *targets in references
        )
        meta = box(
            b"meta",
            bytes(4),
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", bytes(4), b"\0\1"),
            box(b"iloc", b"\1\0\0\0\x44\0", len(items).to_bytes(2), *locations),
            box(b"iinf", bytes(4), len(items).to_bytes(2), *entries),
            box(b"iref", bytes(4), *links),
            box(
                b"iprp", box(b"ipco", *listed), box(b"ipma", bytes(4), len(items).to_bytes(4), *associations)
            ),
            box(b"idat", data),
        )
        return box(b"ftyp", container.top[b"ftyp"]) + meta + after

    return make
