"""Writing a decompressed picture in a format that other programs read, with its look and its metadata."""

import io
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

from isthmus.errors import LimitError, OptionError
from isthmus.format.limits import MAX_SIDE
from isthmus.format.metadata import Metadata
from isthmus.pictures import exif, notes
from isthmus.system.machine import thread_count
from isthmus.system.notices import notify

_JPEG_EXIF_BYTES, _JPEG_XMP_BYTES = 65527, 65504  # what one marker segment holds after its name
_FULL_CHROMA_QUALITY = 90


@dataclass(frozen=True)
class Format:
    media_type: str
    extensions: tuple[str, ...]  # the usual one first
    title: str
    options: dict[str, Any] = field(default_factory=dict)  # for Pillow's writer
    max_side: int = MAX_SIDE
    holds_alpha: bool = True
    holds_grey: bool = True
    holds_metadata: bool = True
    writing_bytes: int = 20  # of memory a pixel, at most: the image, any converted copy, and the file


FORMATS = {
    "png": Format("image/png", (".png",), "PNG"),
    "jpeg": Format(
        "image/jpeg", (".jpg", ".jpeg"), "JPEG", {"quality": 95, "subsampling": 0}, 65500, holds_alpha=False
    ),
    "webp": Format(
        "image/webp",
        (".webp",),
        "WebP",
        {"lossless": True, "exact": True, "method": 1, "quality": 0},
        16383,
        holds_grey=False,
        writing_bytes=64,
    ),
    "avif": Format(
        "image/avif",
        (".avif",),
        "AVIF",
        {"quality": 90, "subsampling": "4:4:4", "speed": 8},
        32768,
        holds_grey=False,
        writing_bytes=64,
    ),
    "tiff": Format("image/tiff", (".tiff", ".tif"), "TIFF"),
    "bmp": Format("image/bmp", (".bmp",), "BMP", holds_alpha=False, holds_metadata=False),
    "ppm": Format(
        "image/x-portable-anymap", (".ppm", ".pgm", ".pnm"), "PPM", holds_alpha=False, holds_metadata=False
    ),
}
FORMAT_BY_EXTENSION = {extension: name for name in FORMATS for extension in FORMATS[name].extensions}


def format_named(name: str) -> str:
    """The key in FORMATS for a spelling such as `JPG`. Any other name comes back unchanged."""
    return FORMAT_BY_EXTENSION.get(f".{name.lower()}", name)


def render(
    image: Image.Image,
    format: str,
    threads: int | None = None,
    *,
    quality: int | None = None,
    compact: bool = False,
    full_chroma: bool = False,
) -> bytes:
    """The file for an image from `decompress`. What `format` cannot hold is reported in a notice.

    quality: 0 to 100, on the scale of the format's own encoder. It makes WebP lossy.
    compact: take several times as long over a lossless PNG or WebP, to make it smaller.
    full_chroma: keep colour at full size in JPEG and AVIF at any quality, as coloured text needs.
    """
    if format not in FORMATS:
        raise OptionError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    target = FORMATS[format]
    check_size(image.size, format)
    metadata = Metadata.from_info(image.info)
    options = writer_options(format, quality, compact, full_chroma)
    if format == "png":
        if compact:
            return _pillows_png(image, metadata)
        from isthmus.pictures.png_writer import write_png

        return write_png(image, metadata, thread_count(threads))

    keeps_palette = format == "tiff" or (format == "bmp" and not _has_colour_space(metadata))
    if not keeps_palette or image.has_transparency_data or metadata.cicp:
        image = without_palette(image)
    if metadata.cicp:
        image, metadata = _without_code_points(image, metadata)
    image, profile = carry_colour(image, metadata, target)
    if image.mode in ("LA", "RGBA") and not target.holds_alpha:
        notify(f"{target.title} has no transparency, so the picture was flattened onto white")
        flat = Image.new(image.mode[:-1], image.size, "white")
        flat.paste(image, mask=image)
        image = flat
    metadata = what_fits(replace(metadata, icc_profile=profile, gamma=None, chromaticity=None), format)
    options = options | {"icc_profile": None, "comment": b""} | replace(metadata, notes=()).to_info()
    if format == "avif":
        options["max_threads"] = max(2, thread_count(threads))  # libaom's bytes differ on one thread alone
    if format == "tiff":
        tags = exif.descriptive_tags(metadata.exif)
        tags |= {ExifTags.Base.XMLPacket: metadata.xmp} if metadata.xmp else {}
        options["tiffinfo"] = notes.tiff_directory(tags, metadata.notes)
    elif format != "jpeg":
        notes.report_left_out(metadata.notes, target.title)
    file = io.BytesIO()
    image.save(file, format, **options)
    return notes.into_jpeg(file.getvalue(), metadata) if format == "jpeg" else file.getvalue()


def check_size(size: tuple[int, int], format: str) -> None:
    target = FORMATS[format]
    if max(size) > target.max_side:
        raise LimitError(
            f"the picture is {size[0]}x{size[1]}, and {target.title} holds at most "
            f"{target.max_side:,} pixels a side; use PNG"
        )


def without_palette(image: Image.Image) -> Image.Image:
    return image.convert("RGBA" if image.has_transparency_data else "RGB") if image.mode == "P" else image


def report_unused_quality(format: str) -> None:
    notify(f"{FORMATS[format].title} is lossless, so the quality has no effect")


def writer_options(
    format: str, quality: int | None, compact: bool = False, full_chroma: bool = False
) -> dict[str, Any]:
    options = FORMATS[format].options
    if quality is None:
        return options | {"method": 4, "quality": 50} if compact and format == "webp" else options
    if format == "webp":
        return {"quality": quality}
    if format in ("jpeg", "avif"):
        subsampling = "4:4:4" if full_chroma or quality >= _FULL_CHROMA_QUALITY else "4:2:0"
        return options | {"quality": quality, "subsampling": subsampling}
    report_unused_quality(format)
    return options


def _pillows_png(image: Image.Image, metadata: Metadata) -> bytes:
    from isthmus.pictures.png_writer import metadata_chunks

    chunks = PngImagePlugin.PngInfo()
    for name, body in metadata_chunks(replace(metadata, icc_profile=b"", exif=b"", dpi=None)):
        chunks.add(name, body)
    file = io.BytesIO()
    image.save(
        file, "png", pnginfo=chunks, icc_profile=metadata.icc_profile, exif=metadata.exif, dpi=metadata.dpi
    )
    return file.getvalue()


def _has_colour_space(metadata: Metadata) -> bool:
    return bool(metadata.icc_profile or metadata.gamma or metadata.chromaticity)


def _without_code_points(image: Image.Image, metadata: Metadata) -> tuple[Image.Image, Metadata]:
    import numpy as np

    from isthmus.pictures.eight_bits import to_eight_bits

    samples, metadata = to_eight_bits(np.atleast_3d(np.asarray(image)), 255, metadata)
    return Image.frombytes(image.mode, image.size, samples.data), metadata


def declared_profile(metadata: Metadata, *, grey: bool) -> bytes:
    """Its own, or the one that its gamma and chromaticity stand for. It is empty for sRGB."""
    from isthmus.pictures import icc

    if not metadata.icc_profile and (metadata.gamma or metadata.chromaticity):
        with suppress(ValueError):  # Viewers ignore such numbers too.
            return icc.make_profile(metadata.gamma, metadata.chromaticity, grey=grey)
    return metadata.icc_profile


def carry_colour(image: Image.Image, metadata: Metadata, target: Format) -> tuple[Image.Image, bytes]:
    """The image and the profile to write. Where the profile cannot go along, it is applied."""
    from isthmus.pictures import icc

    mode = "L" if image.mode in ("L", "LA") else "RGB"
    profile = declared_profile(metadata, grey=mode == "L")
    if profile and icc.mode_of(profile) != mode:
        notify("the ICC profile is unusable, and was dropped")
        return image, b""
    if not profile or (target.holds_metadata and (mode == "RGB" or target.holds_grey)):
        return image, profile
    notify(f"{target.title} cannot hold the picture's colour profile, so the picture was converted to sRGB")
    converted = icc.to_srgb(image.convert(mode), profile).convert(mode)
    if image.mode != mode:
        converted.putalpha(image.getchannel("A"))
    return converted, b""


def what_fits(metadata: Metadata, format: str) -> Metadata:
    target = FORMATS[format]

    def kept(name: str, block: bytes, jpeg_limit: int) -> bytes:
        if block and not target.holds_metadata:
            notify(f"{target.title} cannot hold {name}, so it was left out")
        elif format == "jpeg" and len(block) > jpeg_limit:
            notify(f"the {name} is too large for JPEG ({len(block):,} bytes), so it was left out")
        # These two writers parse EXIF, which the others only carry along.
        elif block and name == "EXIF" and format in ("tiff", "avif") and not exif.is_well_formed(block):
            notify(f"the EXIF is malformed, so it was left out of the {target.title}")
        else:
            return block
        return b""

    return replace(
        metadata,
        exif=kept("EXIF", metadata.exif, _JPEG_EXIF_BYTES),
        xmp=kept("XMP", metadata.xmp, _JPEG_XMP_BYTES),
    )
