"""AVIF. Pillow reads it at 8 bits, and imagecodecs where every bit is needed."""

import io
import struct
from dataclasses import replace
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
from PIL import AvifImagePlugin

from isthmus.errors import UnsupportedFormatError
from isthmus.format.limits import check_dimensions
from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, eight_bits, exif
from isthmus.pictures.intake import extras, heif, pillow
from isthmus.pictures.intake.decoded import Decoded, Request
from isthmus.system.notices import notify


class File(heif.File):
    def __init__(self, data: bytes, max_pixels: int) -> None:
        super().__init__(data, max_pixels, "AVIF")

    def read(self, request: Request) -> Decoded:
        if not AvifImagePlugin.SUPPORTED:
            raise UnsupportedFormatError("this build of Pillow cannot read AVIF")
        image = AvifImagePlugin.AvifImageFile(io.BytesIO(self.data))
        check_dimensions(*image.size, request.max_pixels)
        metadata, bits = Metadata.from_info(image.info), self.sequence.bits
        metadata = replace(metadata, cicp=self.code_points(bool(metadata.icc_profile)))
        needs_depth = bits > 8 and (request.wants_every_bit or eight_bits.needs_every_bit(metadata))
        # Unlike linear light, HDR's curves give a fair picture from 8 bits.
        can_do_without = not request.wants_every_bit and metadata.cicp and metadata.cicp[1] in cicp.HDR_NAMES
        if needs_depth and (not can_do_without or find_spec("imagecodecs")):
            codecs = extras.need("imagecodecs", f"all {bits} bits of an AVIF")
            decoded = Decoded(np.atleast_3d(codecs.avif_decode(self.data, index=0)), maximum=(1 << bits) - 1)
        else:
            decoded = pillow.take(image)
        # Pillow puts the container's orientation into EXIF. The file's own EXIF and XMP do not count.
        decoded.orientation = exif.orientation(metadata.exif) or 1
        decoded.metadata, decoded.bits = metadata, bits
        if b"clap" in self.main.properties and decoded.samples.shape[1::-1] == self.size:
            decoded.samples = _clean_aperture(decoded.samples, self.main.properties[b"clap"])
        return self.finish(decoded)


def _clean_aperture(samples: np.ndarray, box: memoryview) -> np.ndarray:
    """It gives a width and height, then how far its centre is from the picture's, as fractions."""
    numbers, spans = struct.unpack_from(">IIIIiIiI", box), []
    if all(numbers[1::2]):
        width, height, across, down = map(Fraction, numbers[::2], numbers[1::2])
        for whole, part, shift in (samples.shape[0], height, down), (samples.shape[1], width, across):
            start = int((whole - part) / 2 + shift)
            if 0 <= start < start + round(part) <= whole:
                spans.append(slice(start, start + round(part)))
    if len(spans) < 2:
        notify("the AVIF's crop does not lie within its picture, and was ignored")
        return samples
    return samples[tuple(spans)]
