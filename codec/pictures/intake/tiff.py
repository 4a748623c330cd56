"""TIFF. Pillow reads the layouts that it is known to read rightly, and tifffile and libtiff the rest."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, TAGS, Base

from isthmus.errors import LimitError, UnsupportedFormatError
from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import IPTC
from isthmus.pictures import eight_bits, exif, palette
from isthmus.pictures.directory import MAX_TAGS, Directory
from isthmus.pictures.intake import colour, pillow, tags, tiff_extra, tiff_layout
from isthmus.pictures.intake.decoded import Decoded, Loss, Request, attachment, loss, several
from isthmus.pictures.intake.limits import MAX_PIECES, Tally
from isthmus.pictures.intake.tiff_layout import CMYK, PALETTE, WHITE_IS_ZERO, YCBCR, Layout

# Tags that lay out the samples, and those that are read here. Any other is reported.
_ACCOUNTED = {*range(254, 269), 273, 274, *range(277, 285), *range(290, 294), 296, 297, *range(317, 329), 330}
_ACCOUNTED |= {332, 334, *range(338, 342), 347, *range(512, 533), 700, 32997, 32998, 33723, 34377, 34675}
_ACCOUNTED |= {*exif.DESCRIPTIVE_TAGS, IFD.Exif, IFD.GPSInfo}
_BIG_ENDIAN_BIGTIFF = b"MM\0+"  # which Pillow does not parse


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._tags = data, Directory(data)
        camera = self._tags.child(IFD.Exif)
        numbers = Tally("TIFF", "numbers in its tags", 3 * MAX_PIECES)
        size = Tally("TIFF", "bytes in its tags, which is twice its own size", 2 * len(data))
        for directory in (self._tags, camera, self._tags.child(IFD.GPSInfo), camera.child(IFD.Interop)):
            if directory.count > MAX_TAGS and (directory.is_whole or len(directory.entries) > MAX_TAGS // 2):
                raise LimitError(f"the TIFF is over the limit of {MAX_TAGS:,} tags in a directory")
            for entry in directory.entries.values():
                numbers.add(entry.values * (entry.code != "B"))
                size.add(len(entry.body))
        self._layout = Layout.of(self._tags)
        self._layout.check(self._tags, len(data), max_pixels)
        self.size = self._layout.size

    def read(self, request: Request) -> Decoded:
        found, layout = self._tags, self._layout
        others = sorted(found.entries.keys() - _ACCOUNTED)
        dropped = [f"its tag {TAGS.get(tag, tag)}" for tag in others if found.numbers(tag, 2) != (0,)]
        if not found.is_whole:
            dropped.append("tags that lie beyond its end")
        notes = [(IPTC, found.raw(Base.IPTCNAA))] if Base.IPTCNAA in found.entries else []
        resources = tags.from_photoshop(found.raw(Base.ImageResources), dropped)
        metadata = Metadata(
            icc_profile=found.raw(Base.InterColorProfile),
            exif=b"" if request.strip else self._exif(dropped),
            xmp=found.raw(Base.XMLPacket),
            dpi=exif.density(found),
            notes=tuple(notes or resources),
        )
        if layout.photometric == CMYK and found.get(Base.InkSet) == 2:
            raise UnsupportedFormatError(
                "the TIFF is separated into inks other than CMYK, which are not read"
            )
        every_bit = layout.bits[-1] > 8 and (request.exact or eight_bits.needs_every_bit(metadata))
        if layout.suits_pillow(every_bit) and not self._data.startswith(_BIG_ENDIAN_BIGTIFF):
            decoded = self._with_pillow(request)
        else:
            decoded = tiff_extra.read(self._unturned() if layout.photometric == YCBCR else self._data, layout)
        if layout.photometric == PALETTE:
            self._apply_colour_map(decoded)
        decoded.metadata, decoded.dropped, decoded.orientation = (
            metadata,
            dropped,
            found.get(Base.Orientation),
        )
        colour.declare(decoded, self._data)

        if (found.get(Base.NewSubfileType) or 0) & 1:
            cause = "the TIFF's first picture is a small preview"
            decoded.losses.append(loss(cause, "only that was compressed; is this a camera's raw file?"))
        elif found.following().entries or layout.slices > 1:
            decoded.losses.append(several("TIFF", "page"))
        elif Base.SubIFDs in found.entries:
            decoded.losses.append(attachment("TIFF", "further pictures"))
        if len(layout.extras) > (layout.alpha is not None):
            decoded.losses.append(attachment("TIFF", "extra channels"))
        if layout.photometric == YCBCR and layout.compression not in (tiff_layout.JPEG, tiff_layout.OLD_JPEG):
            decoded.losses.append(Loss("the TIFF's samples are YCbCr"))
        return decoded

    def _exif(self, dropped: list[str]) -> bytes:
        if not self._tags.entries.keys() & {*exif.DESCRIPTIVE_TAGS, IFD.Exif, IFD.GPSInfo}:
            return b""
        found = Image.Exif()
        found.bigtiff, found.endian = b"+" in self._data[:4], self._tags.order
        if self._data.startswith(_BIG_ENDIAN_BIGTIFF):
            dropped.append("its EXIF tags")
            return b""
        found.load_from_fp(io.BytesIO(self._data), self._tags.offset)
        return _descriptive_exif(found, dropped)

    def _unturned(self) -> bytes:
        """The file with no orientation, which libtiff and Pillow would each apply in part."""
        if self._tags.get(Base.Orientation) in (None, 1):
            return self._data
        data = bytearray(self._data)
        Directory(memoryview(data)).change(Base.Orientation, 1)
        return bytes(data)

    def _with_pillow(self, request: Request) -> Decoded:
        from PIL.TiffImagePlugin import TiffImageFile

        data = self._unturned()
        if self._layout.is_deep_negative:
            changed = bytearray(data)
            Directory(memoryview(changed)).change(Base.PhotometricInterpretation, tiff_layout.GREY)
            data = bytes(changed)
        image = pillow.open_file(TiffImageFile, data, request.max_pixels)
        vars(image)["load_end"] = lambda: None  # It would turn the picture by its XMP.
        decoded = pillow.take(image)
        if self._layout.is_deep_negative:
            decoded.samples = ~decoded.samples
        _set_depth(decoded, self._layout.bits[-1])
        if self._layout.premultiplied and decoded.samples[..., -1].min() < 255:  # Pillow has divided it out.
            decoded.losses.append(Loss("the picture's alpha is premultiplied"))
        return decoded

    def _apply_colour_map(self, decoded: Decoded) -> None:
        table = np.array(self._tags.integers(Base.ColorMap, 3 << 16), np.uint16).reshape(3, -1).T
        if table.max() < 256:  # Some writers leave it at 8 bits.
            table = table * 257
        if self._layout.bits[-1] > 8:
            samples = np.dstack([table[decoded.samples[..., 0]], decoded.samples[..., 1:]])
            decoded.samples, decoded.maximum = samples, 65535
            decoded.losses.append(Loss("the TIFF's palette has more than 256 entries"))
            return
        decoded.palette, decoded.maximum = palette.make((table >> 8).astype(np.uint8).tobytes()), 255
        if not ((table % 257 == 0) | (table % 256 == 0)).all():
            decoded.losses.append(Loss("the TIFF's palette has 16-bit colours"))


def starting_at(data: bytes, offset: int) -> bytes:
    """The file whose first page is the one with this directory."""
    width = 8 if b"+" in data[:4] else 4
    pointer = offset.to_bytes(width, "little" if data.startswith(b"II") else "big")
    return b"".join([data[:width], pointer, memoryview(data)[2 * width :]])


def describe_loaded(image: Any, decoded: Decoded) -> None:
    """For an image that the caller had Pillow load, which turned it and forgot some of its tags."""
    found = image.tag_v2
    _set_depth(decoded, max(found.get(Base.BitsPerSample, (1,))))
    if image.mode == "I;16" and found.get(Base.PhotometricInterpretation) == WHITE_IS_ZERO:
        decoded.samples = ~decoded.samples
    is_sideways = image.size != (found[Base.ImageWidth], found[Base.ImageLength]) == image.size[::-1]
    decoded.turned, decoded.orientation = True, 6 if is_sideways else 1
    iptc = image.tag.tagdata.get(Base.IPTCNAA)
    decoded.metadata = replace(
        decoded.metadata,
        exif=decoded.metadata.exif or _descriptive_exif(image.getexif(), decoded.dropped),
        notes=decoded.metadata.notes + (((IPTC, iptc),) if iptc else ()),
    )


def _set_depth(decoded: Decoded, bits: int) -> None:
    if bits == 12:
        decoded.maximum = 4095
    elif bits == 16 and decoded.maximum == 255:
        decoded.bits = bits


def _descriptive_exif(found: Image.Exif, dropped: list[str]) -> bytes:
    try:
        return exif.from_tags(exif.descriptive_tags(found))
    except exif.PARSE_ERRORS:
        dropped.append("its EXIF tags, which are malformed")
        return b""
