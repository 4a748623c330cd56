"""Writing an exactly coded picture in the format that it came in, or in PNG if that would lose any of it."""

import io

import numpy as np

from isthmus.errors import OptionError
from isthmus.format.container import File
from isthmus.format.decoding import Decoded
from isthmus.format.note_keys import COMMENT
from isthmus.pictures import deep, output, png_writer, tiff_writer
from isthmus.pictures.origin import Origin
from isthmus.pictures.output import FORMATS, Format

# Only for pictures that came as one: any other would have to be quantised.
_GIF = Format("image/gif", (".gif",), "GIF")
_ANY_FILE = Format("application/octet-stream", (".bin",), "file")  # what a reversible file may hold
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
    origin = Origin.parse(file.metadata().origin).format
    if file.header.coding == "reversible":
        return _BY_ORIGIN.get(origin, _ANY_FILE)
    return _BY_ORIGIN[origin] if _holds(origin, file) else FORMATS["png"]


def is_as_it_came(file: File) -> bool:
    origin = Origin.parse(file.metadata().origin).format
    return file.header.coding in ("jpeg", "reversible") or format_of(file) is _BY_ORIGIN.get(origin)


def write(decoded: Decoded, format: Format, threads: int) -> bytes:
    if format is _GIF:
        return _gif(decoded)
    name, metadata = output.FORMAT_BY_EXTENSION[format.extensions[0]], decoded.metadata
    origin = Origin.parse(metadata.origin)
    samples, maximum = np.atleast_3d(decoded.to_array()), decoded.maximum
    if origin.white and maximum == 255 and not decoded.palette:  # Intake spread them.
        maximum = origin.white
        samples = np.rint(np.arange(256) * maximum / 255).astype(np.uint8)[samples]
    if name == "tiff":
        return tiff_writer.write_original(samples, maximum, decoded.palette, metadata)
    if name == "ppm" or decoded.maximum > 255:
        file = deep.write(samples, maximum, metadata, name, threads)
    elif name == "png" and maximum in (1, 3, 15) and decoded.channels == 1:
        file = png_writer.write_shallow_png(samples, maximum.bit_length(), metadata, threads)
    else:
        image = decoded.to_image()
        image = image.convert("1") if name == "bmp" and maximum == 1 else image
        file = output.render(image, name, threads, compact=True)
    return png_writer.with_hints(file, origin.facts) if name == "png" else file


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
            is_whole_bits = header.maximum & (header.maximum + 1) == 0
            return is_whole_bits and not has_curves and not (header.has_palette and header.has_alpha)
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
