"""Writing samples of up to 16 bits whole, to PNG, TIFF and PNM, which Pillow cannot do in colour."""

import io

import numpy as np
from PIL import Image

from isthmus.errors import OptionError
from isthmus.format.metadata import Metadata
from isthmus.format.note_keys import COMMENT
from isthmus.pictures import cicp, notes, packing, png_writer, tiff_writer
from isthmus.pictures.bands import bands
from isthmus.pictures.origin import NEGATIVE, Origin
from isthmus.system.notices import notify

FORMATS = ("png", "tiff", "ppm")

_TUPLE_TYPES = {2: "GRAYSCALE_ALPHA", 4: "RGB_ALPHA"}


def write(samples: np.ndarray, maximum: int, metadata: Metadata, format: str, threads: int = 1) -> bytes:
    """The file for unsigned samples [height, width, 1 to 4] whose white is `maximum`.

    PNM holds them as they are. PNG and TIFF have white at 65,535, so they are stretched to that, which
    rounding undoes: with 10 bits, say, they are the top 10 bits of each sample.
    """
    if format not in FORMATS:
        raise OptionError(f"format must be one of {', '.join(FORMATS)} to keep every bit, not {format!r}")
    if format == "ppm":
        return _pnm(samples, maximum, metadata)
    table = np.rint(np.arange(maximum + 1) * (65535 / maximum)).astype(np.uint16)
    if metadata.cicp and not metadata.cicp[3] and maximum & (maximum + 1) == 0:
        # Narrow range puts black and white at 16 and 235 times a power of two, so it is shifted instead.
        shifted = np.arange(maximum + 1, dtype=np.uint16) << 16 - maximum.bit_length()
        tables = [shifted] * (1 if samples.shape[2] < 3 else 3) + [table]
    else:
        tables = [table] * 4

    def stretched(rows: slice) -> np.ndarray:
        band = samples[rows]
        if maximum == 65535:
            return band
        return np.dstack([tables[channel].take(band[..., channel]) for channel in range(band.shape[2])])

    if format == "png":
        bits = maximum.bit_length() if maximum & (maximum + 1) == 0 else 16
        return png_writer.write_deep_png(stretched, samples.shape, bits, metadata, threads)
    return tiff_writer.write_deep(map(stretched, bands(*samples.shape[:2])), samples.shape, metadata)


def resample(
    samples: np.ndarray,
    maximum: int,
    size: tuple[int, int],
    box: tuple[float, float, float, float],
    extend: bool = False,
) -> np.ndarray:
    """As Pillow resizes 8 bits: by Lanczos, with colours weighed by their alpha.

    To `extend` is to repeat the last row and column, which `box` may then reach into.
    """

    def resized(plane: np.ndarray) -> np.ndarray:
        plane = np.pad(plane, (0, 1), "edge") if extend else plane
        return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS, box))

    planes = np.moveaxis(samples, 2, 0)
    if len(planes) % 2:
        result = [resized(plane.astype(np.float32)) for plane in planes]
    else:
        weights = planes[-1].astype(np.float32)
        alpha = resized(weights)
        result = [*(resized(plane * weights) / np.maximum(alpha, 0.5) for plane in planes[:-1]), alpha]
    return np.rint(np.dstack(result).clip(0, maximum)).astype(np.uint16)


def _pnm(samples: np.ndarray, maximum: int, metadata: Metadata) -> bytes:
    height, width, channels = samples.shape
    colour = metadata.icc_profile or metadata.gamma or metadata.chromaticity
    if colour or (metadata.cicp and not cicp.is_plain_srgb(metadata.cicp)):
        notify("PNM cannot say what colour space the samples are in, so colours may shift; use PNG or TIFF")
    for name, block in ("EXIF", metadata.exif), ("XMP", metadata.xmp):
        if block:
            notify(f"PNM cannot hold {name}, so it was left out")
    notes.report_left_out([note for note in metadata.notes if note[0] != COMMENT], "PNM")
    is_bitmap = (maximum, channels) == (1, 1) and NEGATIVE in Origin.parse(metadata.origin).facts
    if is_bitmap:
        kind, header = 4, f"{width} {height}\n"
    elif channels in _TUPLE_TYPES:
        kind, header = 7, f"WIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {maximum}\n"
        header += f"TUPLTYPE {_TUPLE_TYPES[channels]}\nENDHDR\n"
    else:
        kind, header = 5 if channels == 1 else 6, f"{width} {height}\n{maximum}\n"
    lines = (line for name, text in metadata.notes if name == COMMENT for line in text.splitlines() or [b""])
    file = io.BytesIO()
    file.writelines([b"P%d\n" % kind, *(b"# %b\n" % line for line in lines), header.encode()])
    for rows in bands(height, width):
        band = packing.pack(1 - samples[rows], 1) if is_bitmap else samples[rows]
        file.write(band.astype(">u2" if maximum > 255 else "u1", order="C").data)
    return file.getvalue()
