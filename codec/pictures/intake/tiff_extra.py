"""The TIFF layouts that need the `formats` extra."""

import io
import logging
from dataclasses import replace

import numpy as np

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.pictures.intake import extras
from isthmus.pictures.intake.decoded import Decoded
from isthmus.pictures.intake.tiff_layout import (
    CMYK,
    COLOURS,
    FLOAT,
    LAB,
    PALETTE,
    SIGNED,
    UNSIGNED,
    WHITE_IS_ZERO,
    YCBCR,
    Layout,
)

# None, LZW, Deflate, PackBits, LZMA and Zstandard. The rest hold pictures whose own size nothing would check.
_BYTE_COMPRESSIONS = (1, 5, 8, 32946, 32773, 34925, 50000)
# For these microscopes' files, tifffile would load every page.
_ONE_PAGE = {"is_lsm": False, "is_ndpi": False, "is_scanimage": False}

# Without a handler, tifffile's remarks on a file would go straight to stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read(data: bytes, layout: Layout) -> Decoded:
    kind, colours = f"a TIFF with {layout}", COLOURS.get(layout.photometric, 0)
    if not 0 < colours <= layout.samples or len(layout.bits) > 1 or layout.kind > FLOAT:
        raise UnsupportedFormatError(f"the file is {kind}, which is not read")
    codecs = extras.need("imagecodecs", kind)
    if layout.photometric == YCBCR and layout.bits == (8,) and not layout.extras:
        return Decoded(codecs.tiff_decode(data, asrgb=True)[..., :3])
    if layout.photometric == YCBCR or layout.compression not in _BYTE_COMPRESSIONS:
        raise UnsupportedFormatError(
            f"the file is {kind} in compression {layout.compression}, which is not read"
        )
    with extras.need("tifffile", kind).TiffFile(io.BytesIO(data), **_ONE_PAGE) as file:
        page = file.pages.first
        if (page.imagewidth, page.imagelength, page.samplesperpixel) != (*layout.size, layout.samples):
            raise DamagedFileError("the TIFF is damaged: its tags contradict each other")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes[..., 0], 0, 2) if layout.planar else planes[0]
    if layout.extras and (len(layout.extras), layout.alpha) != (1, colours):
        samples = samples[..., [*range(colours), *([layout.alpha] if layout.alpha else [])]]
    return _interpret(samples, layout)


def _interpret(samples: np.ndarray, layout: Layout) -> Decoded:
    """From the numbers that tifffile gives."""
    bits, is_float = layout.bits[-1], layout.kind == FLOAT
    if samples.dtype == np.bool_:
        samples = samples.view(np.uint8)
    maximum = (1 << min(bits, 16)) - 1
    if bits == 32 and layout.kind == UNSIGNED and samples.max() > maximum and layout.samples > 1:
        samples, maximum = (
            samples >> 16,
            65535,
        )  # Deep colour, where one such channel would be counts or labels.
        return replace(_interpret(samples, replace(layout, bits=(16,))), bits=32)
    if layout.photometric == WHITE_IS_ZERO:
        grey = samples[..., 0]
        if layout.premultiplied or (not is_float and not 0 <= grey.min() <= grey.max() <= maximum):
            raise UnsupportedFormatError(f"the file is a TIFF with {layout} that cannot be inverted")
        samples = samples.astype(np.uint16 if layout.kind == SIGNED else samples.dtype, copy=False)
        samples[..., 0] = (1 if is_float else maximum) - samples[..., 0]
    decoded = Decoded(samples, maximum=maximum, premultiplied=layout.premultiplied)
    if layout.photometric == CMYK:
        decoded.model = "CMYK"
    elif layout.photometric == LAB:
        if bits not in (8, 16) or is_float:
            raise UnsupportedFormatError(f"the file is a TIFF with {layout}, which is not read")
        decoded = Decoded((samples >> bits - 8).astype(np.uint8), bits=bits, model="LAB")
    elif bits in (1, 2, 4) and layout.photometric != PALETTE:
        decoded.samples, decoded.maximum = samples * np.uint8(255 // maximum), 255
    return decoded
