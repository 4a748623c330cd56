"""IPTC, comments, text and extended XMP: kept, put back, or reported."""

import io

import pytest
from PIL import Image, IptcImagePlugin, PngImagePlugin

from isthmus.format.limits import MAX_METADATA_BYTES
from isthmus.format.metadata import Metadata
from isthmus.pictures import notes, png_writer
from isthmus.pictures.output import FORMATS, render
from isthmus.system.notices import collect_notices

IPTC = b"\x1c\x02\x78\x00\x08Lighthou"
PHOTOSHOP = b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(IPTC).to_bytes(4) + IPTC + b"\0"
XMP = b'<a xmpNote:HasExtendedXMP="' + b"AB" * 16 + b'"/>'
LONG = b"<b>" + b"depth " * 30_000 + b"</b>"
EVERY_KIND = (
    ("comment", b"first"),
    ("comment", b"caf\xc3\xa9"),
    ("extended-xmp", LONG),
    ("iptc", IPTC),
    ("text:Author", "Zoë".encode()),
    ("text:Title\tja\t題", "灯台".encode()),
    ("text:gamma", b"not a number"),
    ("time", bytes([7, 228, 1, 2, 3, 4, 5])),
)


def test_a_jpegs_notes_are_read_and_strip_removes_them(photo, saved, with_segments, read):
    head = b"http://ns.adobe.com/xmp/extension/\0" + b"AB" * 16 + len(LONG).to_bytes(4)
    parts = [
        (0xE1, head + start.to_bytes(4) + LONG[start : start + 50_000])
        for start in range(0, len(LONG), 50_000)
    ]
    comments = (0xFE, b"first"), (0xFE, b"caf\xc3\xa9")
    file = with_segments(saved(photo(), "JPEG", xmp=XMP), *comments, (0xED, PHOTOSHOP), *parts[::-1])
    picture, _, notices = read(file)
    assert (picture.metadata.notes, notices) == (EVERY_KIND[:4], [])
    assert read(file, strip=True)[0].metadata == Metadata()
    assert "incomplete" in read(with_segments(saved(photo(), "JPEG", xmp=XMP), *parts[1:]))[2][0]


def test_png_text_of_every_kind_is_read_from_a_file_or_a_loaded_image(photo, saved, read):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "Zoë")
    text.add_text("parameters", "a lighthouse, 20 steps", zip=True)
    text.add_itxt("Title", "灯台", "ja", "題", zip=True)
    text.add_text("Raw profile type iptc", f"\niptc\n{len(IPTC)}\n{IPTC.hex()}\n")
    file = saved(photo(), pnginfo=text)
    for source in (file, Image.open(io.BytesIO(file)).copy()):
        assert read(source)[0].metadata.notes == (
            *EVERY_KIND[3:6],
            ("text:parameters", b"a lighthouse, 20 steps"),
        )


def test_the_notes_of_other_formats_are_read(photo, saved, read):
    assert read(saved(photo(), "GIF", comment=b"long " * 99))[0].metadata.notes == (
        ("comment", b"long " * 99),
    )
    assert read(b"P5\n# by hand\n1 1 255\n\0")[0].metadata.notes == (("comment", b"by hand"),)


def test_notes_go_through_info_under_pillows_keys():
    info = Metadata(notes=EVERY_KIND, cicp=(9, 16, 0, 1)).to_info()
    assert (info["comment"], info["photoshop"], info["Author"]) == (b"first", {0x0404: IPTC}, "Zoë")
    assert "gamma" not in info and Metadata.from_info(info) == Metadata(notes=EVERY_KIND, cicp=(9, 16, 0, 1))


def test_notes_are_put_back_into_png(photo, read):
    file = png_writer.write_png(photo(), Metadata(xmp=XMP, notes=EVERY_KIND), 1)
    as_text = [("text:Comment" if name == "comment" else name, value) for name, value in EVERY_KIND]
    assert read(file)[0].metadata.notes == tuple(sorted(as_text, key=lambda note: note[0]))
    assert Image.open(io.BytesIO(file)).text["Title"] == "灯台"


def test_notes_are_put_back_into_jpeg(photo, saved, read):
    with collect_notices() as notices:
        file = notes.into_jpeg(saved(photo(), "JPEG", xmp=XMP), Metadata(xmp=XMP, notes=EVERY_KIND))
    back = read(file)[0].metadata.notes
    assert {*EVERY_KIND[:4], ("comment", "Author: Zoë".encode())} <= set(back)
    assert IptcImagePlugin.getiptcinfo(Image.open(io.BytesIO(file))) == {(2, 120): b"Lighthou"}
    assert notices == ["JPEG cannot hold the picture's modification time, so that was left out"]


def test_notes_are_put_back_into_tiff(photo, saved, read):
    with collect_notices() as notices:
        file = saved(photo(), "TIFF", tiffinfo=notes.tiff_directory({270: "a view"}, EVERY_KIND))
    image = Image.open(io.BytesIO(file))
    assert IptcImagePlugin.getiptcinfo(image) == {(2, 120): b"Lighthou"}
    assert (
        image.tag_v2[270].startswith("a view\nfirst\n")
        and image.tag_v2[315].encode("latin-1") == "Zoë".encode()
    )
    assert read(file)[0].metadata.notes == (("iptc", IPTC),) and "extended XMP" in notices[0]


def test_a_note_that_does_not_fit_gives_way_with_a_notice(photo, read):
    image = photo()
    image.info = {"comment": b"kept", "workflow": "x" * MAX_METADATA_BYTES}
    picture, _, notices = read(image)
    assert picture.metadata.notes == (("comment", b"kept"),) and "text over the metadata limit" in notices[0]


@pytest.mark.parametrize("strip", [False, True])
def test_whatever_else_is_dropped_is_named_unless_stripping(
    strip, photo, saved, raw_png, with_segments, read
):
    jpeg, gif, webp = (saved(photo(), format, xmp=b"<a/>") for format in ("JPEG", "GIF", "WEBP"))
    for file, name in [
        (with_segments(jpeg, (0xEC, b"Ducky\0\1")), "APP12 segment (Ducky)"),
        (with_segments(jpeg, (0xED, PHOTOSHOP.replace(b"\4\4", b"\7\xd0"))), "Photoshop's paths"),
        (jpeg + b"a maker's trailer", "17 bytes after its end"),
        (raw_png(1, 1, 8, 0, [[0]], caBX=b"claim"), "caBX chunk"),
        (raw_png(1, 1, 8, 0, [[0]], pHYs=bytes([0, 0, 0, 1, 0, 0, 0, 2, 0])), "not square"),
        (gif[:-1] + b"!\xff\x0bImageMagick\1a\0;", "ImageMagick extension"),
        (webp.replace(b"XMP ", b"PSAI"), "PSAI chunk"),
    ]:
        assert [name in notice for notice in read(file, strip=strip)[2]] == ([] if strip else [True])


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_every_output_holds_the_notes_or_says_that_it_does_not(format, compact, photo, read):
    image = photo()
    image.info = Metadata(notes=(("comment", b"once"), ("iptc", IPTC), ("text:quality", b"poor"))).to_info()
    with collect_notices() as notices:
        file = render(image, format, 1, compact=compact)
    holds = format in ("png", "jpeg", "tiff")
    assert (file.count(b"once"), file.count(b"poor"), len(notices)) == (holds, holds, not holds)
    assert (("iptc", IPTC) in read(file)[0].metadata.notes) == holds


def test_notes_come_back_from_a_compressed_file(photo, round_trip):
    image = photo()
    image.info = Metadata(xmp=XMP, notes=EVERY_KIND).to_info()
    assert round_trip(image)[0].info == image.info
