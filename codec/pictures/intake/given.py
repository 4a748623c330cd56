"""Pictures that the caller has in memory: Pillow images and arrays. Neither is changed."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from isthmus.errors import OptionError, UnsupportedFormatError
from isthmus.format.limits import check_dimensions
from isthmus.format.metadata import Metadata
from isthmus.format.signatures import identify
from isthmus.pictures import exif
from isthmus.pictures.intake import files, pillow, tags
from isthmus.pictures.intake.decoded import Decoded, Request, several

# Where Pillow's name for a format is not ours.
_FORMAT_NAMES = {"WEBP": "WebP", "PPM": "PNM", "HEIF": "HEIC", "JXL": "JPEG XL", "MPO": "JPEG"}


def from_array(source: Any, max_pixels: int) -> Decoded:
    try:
        array = np.asarray(source)
    except (TypeError, ValueError, RuntimeError) as error:  # as for a tensor that is on a GPU
        cause = " ".join(str(error).split())[:200]
        raise OptionError(f"the {type(source).__name__} cannot be made into an array: {cause}") from error
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or pixels.size == 0:
        raise OptionError(
            f"an array must be [height, width] or [height, width, 1 to 4], not {list(array.shape)}"
        )
    check_dimensions(pixels.shape[1], pixels.shape[0], max_pixels)
    if pixels.dtype == np.bool_:
        return Decoded(np.where(pixels, np.uint8(255), np.uint8(0)))
    if pixels.dtype.kind == "f" or (pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2):
        return Decoded(pixels, maximum=255 if pixels.dtype == np.uint8 else 65535)
    raise OptionError(f"an array must hold uint8, uint16, bool, or floats from 0 to 1, not {pixels.dtype}")


def format_of(image: Image.Image) -> str:
    name = _FORMAT_NAMES.get(image.format or "", image.format or "")
    return name if name in files.READERS else ""


def from_image(image: Image.Image, request: Request) -> Decoded:
    """Until it is loaded, an image is read from its file, which says more than Pillow passes on."""
    if 0 in image.size:
        raise OptionError(f"the picture is empty ({image.width}x{image.height})")
    check_dimensions(*image.size, request.max_pixels)
    name = format_of(image) or image.format or "picture"
    with pillow.our_errors(name):
        data = _unread_file(image)
        if data and identify(data) == name:
            if decoded := _from_file(image, data, request):
                return decoded
            files.measure(data, request.max_pixels)
        has_more = _has_more_frames(image)
        pillow.load_whole(image)
        decoded = pillow.from_image(image)
        if name == "TIFF" and hasattr(image, "tag_v2"):
            from isthmus.pictures.intake import tiff

            tiff.describe_loaded(image, decoded)
    decoded.metadata = tags.promote_text(decoded.metadata, decoded.dropped)
    if "srgb" in image.info and not isinstance(image.info["srgb"], str):  # PNG's, which overrides these two
        decoded.srgb, decoded.metadata = True, replace(decoded.metadata, gamma=None, chromaticity=None)
    if has_more:
        decoded.losses.append(several(name, "page" if name == "TIFF" else "frame", image.tell()))
    if name == "AVIF":  # Pillow puts the container's orientation into EXIF. XMP's does not count.
        decoded.orientation = exif.orientation(decoded.metadata.exif) or 1
    decoded.turned |= name == "JPEG XL" and not getattr(image, "jpeg", False)
    if name == "HEIC":
        decoded.bits = image.info.get("bit_depth")
        if (codes := image.info.get("nclx_profile")) and not decoded.metadata.icc_profile:
            cicp = codes["color_primaries"], codes["transfer_characteristics"], 0, 1
            decoded.metadata = replace(decoded.metadata, cicp=cicp)
    return decoded


def _unread_file(image: Image.Image) -> bytes:
    # For readers that have no tiles, such as WebP's, Pillow has no public sign of being loaded.
    if not isinstance(image, ImageFile.ImageFile) or not (image.tile or getattr(image, "_im", True) is None):
        return b""
    if image.format == "EPS":
        raise UnsupportedFormatError("PostScript (EPS) is not read: Pillow would run Ghostscript on it")
    if image.fp is None or getattr(image.fp, "closed", False):
        if image.tile:
            raise OptionError("the image's file was closed before its pixels were loaded")
        return b""
    position = image.fp.tell()
    image.fp.seek(0)
    data = image.fp.read()
    image.fp.seek(position)
    return data


def _from_file(image: Any, data: bytes, request: Request) -> Decoded | None:
    """None if the caller has asked Pillow for other pixels, by `seek` or `draft`."""
    page = image.tell() if image.format == "TIFF" else 0
    if page:
        from isthmus.pictures.intake import tiff

        data = tiff.starting_at(data, image.tag_v2.offset)
    fresh = type(image)(io.BytesIO(data), "")
    is_same_frame = (fresh.size, fresh.mode, fresh.tell() + page) == (image.size, image.mode, image.tell())
    if not is_same_frame or fresh.info.get("transparency") != image.info.get("transparency"):
        return None
    decoded = files.decode(data, request)
    if page:
        others = [loss for loss in decoded.losses if loss != several("TIFF", "page")]
        decoded.losses = [several("TIFF", "page", page), *others]
    # What the caller has put into `info`, or taken out of it, stands.
    before, after = (vars(tags.promote_text(Metadata.from_info(one.info), [])) for one in (fresh, image))
    changes = {field: value for field, value in after.items() if value != before[field]}
    if "icc_profile" in changes:
        changes.setdefault("cicp", None)
    decoded.metadata = replace(decoded.metadata, **changes)
    return decoded


def _has_more_frames(image: Image.Image) -> bool:
    with suppress(Exception):  # To answer, Pillow reads on in a file that may be damaged or closed by now.
        return bool(getattr(image, "is_animated", False))
    return False
