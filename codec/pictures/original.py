"""Writing an exactly coded picture in the format that it came in, or in PNG if that would lose any of it."""

import io

import numpy as np

from isthmus.errors import OptionError
from isthmus.format.container import File
from isthmus.format.decoding import Decoded
from isthmus.format.note_keys import COMMENT
from isthmus.pictures import deep, output
from isthmus.pictures.output import FORMATS, Format

# Only for pictures that came as one: any other would have to be quantised.
_GIF = Format("image/gif", (".gif",), "GIF")
_BY_ORIGIN = {
    "PNG": FORMATS["png"],
    "TIFF": FORMATS["tiff"],
    "WebP": FORMATS["webp"],
    "BMP": FORMATS["bmp"],
    "PNM": FORMATS["ppm"],
    "GIF": _GIF,
}


def format_of(file: File) -> Format:
    """Known without decoding, so that a batch can name its outputs first."""
    if file.header.coding == "jpeg":
        return FORMATS["jpeg"]
    if file.header.max_error != 0:
        raise OptionError(
            "the file is lossy, so it cannot give its original back; choose another format, such as png"
        )
    origin = file.metadata().origin
    return _BY_ORIGIN[origin] if _holds(origin, file) else FORMATS["png"]


def is_as_it_came(file: File) -> bool:
    return file.header.coding == "jpeg" or format_of(file) is _BY_ORIGIN.get(file.metadata().origin)


def write(decoded: Decoded, format: Format, threads: int) -> bytes:
    if format is _GIF:
        return _gif(decoded)
    name = output.FORMAT_BY_EXTENSION[format.extensions[0]]
    if decoded.maximum > 255 or name == "ppm":
        return deep.write(np.atleast_3d(decoded.to_array()), decoded.maximum, decoded.metadata, name, threads)
    return output.render(decoded.to_image(), name, threads, compact=True)


def _holds(origin: str, file: File) -> bool:
    """Whether our writer for that format keeps all of the file. Its reader may know more than it does."""
    header, metadata = file.header, file.metadata()
    eight_bits, notes = header.maximum == 255, [name for name, _ in metadata.notes]
    has_curves = metadata.gamma or metadata.chromaticity or metadata.cicp
    is_bare = not (has_curves or metadata.icc_profile or metadata.exif or metadata.xmp)
    only_comments = set(notes) <= {COMMENT} and not metadata.dpi
    match origin:
        case "PNG":
            return True
        case "TIFF":
            return not has_curves and not (header.has_palette and header.has_alpha)
        case "WebP":
            is_rgb = eight_bits and header.channels >= 3 and not header.has_palette
            fits = max(header.width, header.height) <= FORMATS["webp"].max_side
            return is_rgb and fits and not (has_curves or notes or metadata.dpi)
        case "BMP":
            return eight_bits and is_bare and not (notes or header.has_alpha)
        case "PNM":
            return is_bare and only_comments and not header.has_palette
        case "GIF":
            opacities = file.palette[3::4].replace(b"\xff", b"")
            is_grey = eight_bits and header.channels == 1
            has_indices = is_grey or (header.has_palette and opacities in (b"", b"\0"))
            return has_indices and is_bare and only_comments and len(notes) <= 1
    return False


def _gif(decoded: Decoded) -> bytes:
    image, file = decoded.to_image(), io.BytesIO()
    if 0 in (opacities := decoded.palette[3::4]):
        image.info["transparency"] = opacities.index(0)
    image.save(file, "gif", optimize=False, interlace=False)
    return file.getvalue()
