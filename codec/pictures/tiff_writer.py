"""Writing TIFF with samples of any depth, which Pillow cannot do."""

import io
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, exif, icc, notes, packing
from isthmus.pictures.bands import bands
from isthmus.pictures.directory import Directory
from isthmus.pictures.origin import NEGATIVE, SIGNED, Origin
from isthmus.system.notices import notify

_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE = 0, 1, 2, 3
_UNCOMPRESSED, _GROUP_4, _DEFLATE = 1, 4, 8


def write_deep(rows: Iterable[np.ndarray], shape: tuple[int, ...], metadata: Metadata) -> bytes:
    """Uncompressed, from bands of 16-bit samples."""
    file = io.BytesIO()
    tags = _tags(shape, 16, metadata) | {Base.StripByteCounts: 2 * shape[0] * shape[1] * shape[2]}
    notes.tiff_directory(tags, metadata.notes).save(file)
    file.writelines(band.astype("<u2", order="C").data for band in rows)
    return file.getvalue()


def write_original(samples: np.ndarray, maximum: int, palette: bytes, metadata: Metadata) -> bytes:
    """Compressed, with the depth and kind of sample that the original had."""
    facts, bits = Origin.parse(metadata.origin).facts, maximum.bit_length()
    tags = _tags(samples.shape, bits, metadata) | {Base.Compression: _DEFLATE}
    if palette:
        tags[Base.PhotometricInterpretation] = _PALETTE
        entries = np.frombuffer(palette.ljust(4 * 256, b"\0"), np.uint8).reshape(-1, 4)
        tags[Base.ColorMap] = tuple(257 * value for value in entries[:, :3].T.ravel().tolist())
    elif NEGATIVE in facts and samples.shape[2] < 3:
        tags[Base.PhotometricInterpretation] = _WHITE_IS_ZERO
        samples = np.dstack([maximum - samples[..., 0], samples[..., 1:]])
    if SIGNED in facts:
        tags[Base.SampleFormat] = (2,) * samples.shape[2]
    if bits % 8:
        strip = zlib.compress(packing.pack(samples, bits).data)
    else:
        tags[Base.Predictor] = 2  # each sample less the one to its left
        strip = _deflated_differences(samples)
    if (bits, samples.shape[2]) == (1, 1) and len(fax := _group_4(samples[..., 0])) < len(strip):
        tags[Base.Compression], strip = _GROUP_4, fax
    file = io.BytesIO()
    notes.tiff_directory(tags | {Base.StripByteCounts: len(strip)}, metadata.notes).save(file)
    return file.getvalue() + strip


def _deflated_differences(samples: np.ndarray) -> bytes:
    compressor, parts = zlib.compressobj(), []
    for rows in bands(*samples.shape[:2]):
        differences = np.diff(samples[rows], axis=1, prepend=samples.dtype.type(0))
        parts.append(compressor.compress(differences.astype(f"<u{samples.itemsize}", order="C").data))
    return b"".join([*parts, compressor.flush()])


def _group_4(bits: np.ndarray) -> bytes:
    """The one strip of the file that Pillow writes."""
    file = io.BytesIO()
    Image.fromarray(bits.astype(bool)).save(file, "tiff", compression="group4", strip_size=1 << 40)
    written = Directory(file.getvalue())
    return file.getvalue()[written.get(Base.StripOffsets) :][: written.get(Base.StripByteCounts)]


def _tags(shape: tuple[int, ...], bits: int, metadata: Metadata) -> dict[int, Any]:
    height, width, channels = shape
    tags: dict[int, Any] = {}
    if metadata.exif and exif.is_well_formed(metadata.exif):
        tags = exif.descriptive_tags(metadata.exif)
    elif metadata.exif:
        notify("the EXIF is malformed, so it was left out of the TIFF")
    tags |= {
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.BitsPerSample: (bits,) * channels,
        Base.Compression: _UNCOMPRESSED,
        Base.PhotometricInterpretation: _GREY if channels < 3 else _RGB,
        Base.SamplesPerPixel: channels,
        Base.RowsPerStrip: height,
        Base.StripOffsets: 0,  # Pillow adds the length of what it writes.
    }
    if channels % 2 == 0:
        tags[Base.ExtraSamples] = 2  # alpha, not premultiplied
    if metadata.dpi:
        tags |= {Base.XResolution: metadata.dpi[0], Base.YResolution: metadata.dpi[1], Base.ResolutionUnit: 2}
    if metadata.xmp:
        tags[Base.XMLPacket] = metadata.xmp
    if profile := _profile(metadata, grey=channels < 3):
        tags[Base.InterColorProfile] = profile
    return tags


def _profile(metadata: Metadata, *, grey: bool) -> bytes:
    if metadata.cicp and (cicp.is_known(metadata.cicp) or not metadata.icc_profile):
        if not cicp.is_known(metadata.cicp):
            notify("TIFF cannot hold the picture's CICP code points, so colours may shift; use PNG")
        return cicp.profile(metadata.cicp, 65535, grey=grey)
    if metadata.icc_profile or not (metadata.gamma or metadata.chromaticity):
        return metadata.icc_profile
    try:
        return icc.make_profile(metadata.gamma, metadata.chromaticity, grey=grey)
    except ValueError:  # Viewers ignore such numbers too.
        return b""
