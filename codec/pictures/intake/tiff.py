"""TIFF: what its first page's samples mean, its metadata, and what else the file holds."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, TAGS, Base

from isthmus.errors import LimitError, UnsupportedFormatError
from isthmus.format.cost import Shape
from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import IPTC
from isthmus.pictures import exif, origin, palette
from isthmus.pictures.directory import MAX_TAGS, Directory
from isthmus.pictures.intake import colour, tags, tiff_samples
from isthmus.pictures.intake.decoded import Decoded, Loss, Request, attachment, loss, several, trailing
from isthmus.pictures.intake.limits import MAX_PIECES, Tally
from isthmus.pictures.intake.tiff_layout import CMYK, FLOAT, LAB, PALETTE, SIGNED, WHITE_IS_ZERO, Layout

# Tags that lay out the samples, and those that are read here. Any other is reported.
_ACCOUNTED = {*range(254, 269), 273, 274, *range(277, 285), *range(290, 294), 296, 297, *range(317, 329), 330}
_ACCOUNTED |= {332, 334, *range(338, 342), 347, *range(512, 533), 700, 32997, 32998, 33723, 34377, 34675}
_ACCOUNTED |= {*exif.DESCRIPTIVE_TAGS, IFD.Exif, IFD.GPSInfo}
_BIG_ENDIAN_BIGTIFF = b"MM\0+"  # which Pillow does not parse
_NO_UNIT = 1
# ImageJ and tifffile can store further pages with no directories, and say so only in the description.
_STACK = re.compile(rb'(?s)ImageJ=.*\nimages=(?!1\b)|\{.*"truncated": true')


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, self._tags = data, Directory(data)
        camera = self._tags.child(IFD.Exif)
        numbers = Tally("TIFF", "numbers in its tags", 3 * MAX_PIECES)
        size = Tally("TIFF", "bytes in its tags, which is twice its own size", 2 * len(data))
        self._directories = self._tags, camera, self._tags.child(IFD.GPSInfo), camera.child(IFD.Interop)
        for directory in self._directories:
            if directory.count > MAX_TAGS and (directory.is_whole or len(directory.entries) > MAX_TAGS // 2):
                raise LimitError(f"the TIFF is over the limit of {MAX_TAGS:,} tags in a directory")
            for entry in directory.entries.values():
                numbers.add(entry.values * (entry.code != "B"))
                size.add(len(entry.body))
        self._layout = Layout(self._tags)
        self._layout.check(len(data), max_pixels)
        channels = 4 if self._layout.photometric == PALETTE else min(self._layout.samples, 4)
        self.shape = Shape(*self._layout.size, channels, max(self._layout.maximum, 255))

    def read(self, request: Request) -> Decoded:
        layout = self._layout
        if not layout.is_readable:
            raise UnsupportedFormatError(f"the file is a TIFF with {layout}, which is not read")
        if layout.photometric == CMYK and self._tags.get(Base.InkSet) == 2:
            raise UnsupportedFormatError("the TIFF has inks other than CMYK, which are not read")
        channels = [*range(layout.colours), *([layout.alpha] if layout.alpha else [])]
        decoded = self._interpret(tiff_samples.read(self._data, self._tags, layout, channels))
        if layout.bits > 16 and request.exact:
            decoded.dropped.append(f"the {layout.bits}-bit type of its samples, which all fit in 16")
        self._add_metadata(decoded)
        self._add_losses(decoded)
        if len(channels) < layout.samples:
            decoded.losses.append(attachment("TIFF", "extra channels"))
        return decoded

    def _interpret(self, samples: np.ndarray) -> Decoded:
        layout = self._layout
        decoded = Decoded(samples, maximum=layout.maximum, premultiplied=layout.premultiplied)
        if samples.dtype == np.uint32 and layout.samples > 1 and samples.max() > 65535:
            decoded.samples, decoded.bits = samples >> 16, 32  # One such channel would be counts or labels.
        if layout.kind == SIGNED:
            decoded.facts[origin.SIGNED] = ""
        if layout.photometric == WHITE_IS_ZERO:
            white, grey = 1 if layout.kind == FLOAT else decoded.maximum, decoded.samples[..., 0]
            if layout.premultiplied or (layout.kind != FLOAT and not 0 <= grey.min() <= grey.max() <= white):
                raise UnsupportedFormatError(f"the file is a TIFF with {layout} that cannot be inverted")
            if layout.kind == SIGNED:
                decoded.samples = decoded.samples.astype(np.uint16)
            decoded.samples[..., 0] = white - decoded.samples[..., 0]
            decoded.facts[origin.NEGATIVE] = ""
        elif layout.photometric == CMYK:
            decoded.model = "CMYK"
        elif layout.photometric == LAB:
            return Decoded((samples >> layout.bits - 8).astype(np.uint8), bits=layout.bits, model="LAB")
        elif layout.photometric == PALETTE:
            self._apply_colour_map(decoded)
        return decoded

    def _add_metadata(self, decoded: Decoded) -> None:
        found, dropped = self._tags, decoded.dropped
        others = sorted(found.entries.keys() - _ACCOUNTED)
        dropped += [f"its tag {TAGS.get(tag, tag)}" for tag in others if found.numbers(tag, 2) != (0,)]
        if not found.is_whole:
            dropped.append("tags that lie beyond its end")
        scale = found.numbers(Base.XResolution, 1) + found.numbers(Base.YResolution, 1)
        if found.get(Base.ResolutionUnit) == _NO_UNIT and any(scale) and not tags.is_default_density(scale):
            dropped.append("its pixel scale, which is not in inches or centimetres")
        notes = [(IPTC, found.raw(Base.IPTCNAA))] if Base.IPTCNAA in found.entries else []
        resources = tags.from_photoshop(found.raw(Base.ImageResources), dropped)
        decoded.metadata = Metadata(
            icc_profile=found.raw(Base.InterColorProfile),
            exif=self._exif(dropped),
            xmp=found.raw(Base.XMLPacket),
            dpi=exif.density(found),
            notes=tuple(notes or resources),
        )
        decoded.orientation = found.get(Base.Orientation)
        colour.declare(decoded, self._data)

    def _add_losses(self, decoded: Decoded) -> None:
        found, layout = self._tags, self._layout
        end = max(layout.end or len(self._data), *(directory.end for directory in self._directories))
        rest = trailing(self._data[end:])
        is_stack = layout.slices > 1 or (rest and _STACK.match(found.raw(Base.ImageDescription)))
        if (found.get(Base.NewSubfileType) or 0) & 1:
            cause = "the TIFF's first picture is a small preview"
            decoded.losses.append(loss(cause, "only that was compressed; is this a camera's raw file?"))
        elif found.following().entries or is_stack:
            decoded.losses.append(several("TIFF", "page"))
        elif Base.SubIFDs in found.entries:
            decoded.losses.append(attachment("TIFF", "further pictures"))
        else:
            decoded.dropped += rest
        if layout.is_converted_by_libtiff and not layout.is_jpeg:
            decoded.losses.append(Loss("the TIFF's samples are YCbCr"))

    def _exif(self, dropped: list[str]) -> bytes:
        if not self._tags.entries.keys() & {*exif.DESCRIPTIVE_TAGS, IFD.Exif, IFD.GPSInfo}:
            return b""
        if self._data.startswith(_BIG_ENDIAN_BIGTIFF):
            dropped.append("its EXIF tags")
            return b""
        found = Image.Exif()
        found.bigtiff, found.endian = b"+" in self._data[:4], self._tags.order
        found.load_from_fp(io.BytesIO(self._data), self._tags.offset)
        return _descriptive_exif(found, dropped)

    def _apply_colour_map(self, decoded: Decoded) -> None:
        table = np.array(self._tags.integers(Base.ColorMap, 3 << 16), np.uint16).reshape(3, -1).T
        if table.max() < 256:  # Some writers leave it at 8 bits.
            table = table * 257
        if self._layout.bits > 8:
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
    bits = max(found.get(Base.BitsPerSample, (1,)))
    if bits == 12:
        decoded.maximum = 4095
    elif bits == 16 and decoded.maximum == 255:
        decoded.bits = bits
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


def _descriptive_exif(found: Image.Exif, dropped: list[str]) -> bytes:
    try:
        return exif.from_tags(exif.descriptive_tags(found))
    except exif.PARSE_ERRORS:
        dropped.append("its EXIF tags, which are malformed")
        return b""
