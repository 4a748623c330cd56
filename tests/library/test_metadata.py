import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from reference_container import undigested

import isthmus
from isthmus.format.limits import MAX_METADATA_BYTES
from isthmus.pictures import exif

ORIENTATION, MAKE, EXIF_IFD, GPS = 0x0112, 0x010F, 0x8769, 0x8825
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="%d" exif:GPSLatitude="1,2N"/></x:xmpmeta>'


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_every_orientation_displays_right_and_is_never_applied_twice(
    format, orientation, strip, photo, saved, camera_exif, round_trip, psnr
):
    camera_exif[ORIENTATION] = orientation
    file = saved(photo(24, 16), format, exif=camera_exif.tobytes(), xmp=XMP % orientation)
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    image, _ = round_trip(file, strip=strip)
    assert image.size == ((16, 24) if orientation >= 5 else (24, 16))
    assert psnr(image, shown) > 40
    assert image.getexif().get(ORIENTATION, 1) == 1
    assert image.getexif().get(MAKE) == (None if strip else "Pinhole")
    assert b'Orientation="%d"' % max(orientation, 2) not in image.info.get("xmp", b"")


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_an_image_that_the_caller_loaded_or_turned_is_not_turned_twice(
    format, photo, saved, camera_exif, taken
):
    camera_exif[ORIENTATION] = 6
    file = saved(photo(), format, exif=camera_exif.tobytes())
    loaded = Image.open(io.BytesIO(file))
    loaded.load()
    for source in (loaded, loaded.copy(), ImageOps.exif_transpose(loaded)):
        assert np.array_equal(taken(source)[0], taken(file)[0])


def test_orientation_given_only_in_xmp_is_applied(photo, saved, round_trip):
    image, _ = round_trip(saved(photo(24, 16), "JPEG", xmp=XMP % 8))
    assert (image.size, image.info["xmp"]) == ((16, 24), XMP % 1)


@pytest.mark.parametrize("order", ["<", ">"])
def test_turning_patches_exif_in_place_and_drops_the_unturned_thumbnail(order):
    def block(orientation, width, height, link):
        def directory(entries, link=0):
            rows = [
                struct.pack(order + ("HHIH2x" if kind == 3 else "HHII"), tag, kind, 1, value)
                for tag, kind, value in entries
            ]
            return struct.pack(order + "H", len(rows)) + b"".join(rows) + struct.pack(order + "I", link)

        return b"".join(
            [
                (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", 8),
                directory([(ORIENTATION, 3, orientation), (EXIF_IFD, 4, 38)], link),
                directory([(0xA002, 3, width), (0xA003, 4, height)]),
                directory([(0x0201, 4, 112), (0x0202, 4, 4)]),
                b"a maker's note",
            ]
        )

    assert exif.mark_upright(block(6, 40, 30, 68) + b"\xff\xd8\xff\xd9", 30, 40) == block(1, 30, 40, 0)


def test_metadata_returns_byte_for_byte(full_picture, saved, round_trip):
    assert round_trip(full_picture)[0].info == full_picture.info
    file = saved(full_picture.convert("RGB"), "JPEG", **full_picture.info)
    assert round_trip(file)[0].info == full_picture.info


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_gps_is_kept_by_default_and_strip_removes_it(format, photo, saved, camera_exif, round_trip):
    file = saved(photo(), format, exif=camera_exif.tobytes(), xmp=XMP % 1)
    assert round_trip(file)[0].getexif().get_ifd(GPS) == {1: "N"}
    assert undigested(isthmus.compress(file, strip=True)) == undigested(
        isthmus.compress(saved(photo(), format))
    )


def test_metadata_in_png_text_chunks_is_found(photo, saved, camera_exif, round_trip):
    camera_exif[ORIENTATION] = 6
    block, text = camera_exif.tobytes(), PngImagePlugin.PngInfo()
    text.add_text("Raw profile type exif", f"\nexif\n{len(block)}\n{block.hex(chr(10), 36)}\n", zip=True)
    text.add_text("XML:com.adobe.xmp", "<x:xmpmeta/>")
    image, _ = round_trip(saved(photo(24, 16), pnginfo=text))
    assert (image.size, image.getexif()[MAKE], image.info["xmp"]) == ((16, 24), "Pinhole", b"<x:xmpmeta/>")


def test_density_is_kept_and_turned_unless_it_is_a_default(photo, saved, camera_exif, round_trip):
    camera_exif[ORIENTATION] = 6
    assert round_trip(saved(photo(), "JPEG", dpi=(200, 100), exif=camera_exif))[0].info["dpi"] == (100, 200)
    assert round_trip(saved(photo(), dpi=(72, 72)))[0].info == {}


@pytest.mark.parametrize("key", ["exif", "xmp", "icc_profile"])
def test_metadata_over_the_limit_is_refused(key, photo):
    image = photo()
    image.info[key] = bytes(MAX_METADATA_BYTES + 1)
    with pytest.raises(isthmus.LimitError, match="metadata limit"):
        isthmus.compress(image)
    if key != "icc_profile":
        assert isthmus.compress(image, strip=True) == isthmus.compress(photo())


def test_compressed_png_metadata_over_the_limit_is_refused(photo, saved):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", " " * (MAX_METADATA_BYTES + 1), zip=True)
    for options in ({"pnginfo": text}, {"icc_profile": bytes(MAX_METADATA_BYTES + 1)}):
        with pytest.raises(isthmus.LimitError, match="metadata"):
            isthmus.compress(saved(photo(), **options))
