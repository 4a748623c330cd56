"""From a `.isth` file to a file in the size and format that someone asked for."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from PIL import Image

from isthmus.errors import OptionError
from isthmus.format import decoding
from isthmus.format.container import File, Header
from isthmus.format.decoding import Decoded
from isthmus.format.limits import MAX_PIXELS
from isthmus.format.metadata import Metadata
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.pictures import output
from isthmus.pictures.output import FORMATS, Format
from isthmus.system.machine import thread_count
from isthmus.system.notices import notify

Size = tuple[int, int]

ORIGINAL = "original"

# For each scale, how many times larger than the result its level must be. A level is aliased near its own
# resolution, and the finest is the roughest.
_MARGINS = {32: 1.5, 16: 1.5, 8: 1.5, 4: 1.5, 2: 2}


class Delivered(NamedTuple):
    file: bytes
    size: Size
    format: Format


@dataclass(frozen=True)
class Rendition:
    format: str  # a key of FORMATS, or ORIGINAL
    scale: int = 1
    width: int | None = None
    height: int | None = None
    quality: int | None = None
    strip: bool = False
    compact: bool = False  # as in `render`, and with 8 bits at most

    def __post_init__(self) -> None:
        if self.format == ORIGINAL and self._changes:
            raise OptionError(f"the format original changes nothing, so it takes no {self._changes[0]}")

    @property
    def _changes(self) -> list[str]:
        defaults = {"scale": 1, "width": None, "height": None, "quality": None, "strip": False}
        return [name for name, default in defaults.items() if getattr(self, name) != default]

    def size(self, header: Header) -> Size:
        return fit_inside(header.size_at(self.scale), self.width, self.height)

    def decoding_scale(self, header: Header) -> int:
        width, height = self.size(header)
        if _has_plain_levels(header) and (width, height) != header.size_at(self.scale):
            reduction = min(header.width / width, header.height / height)
            for scale, margin in _MARGINS.items():
                if scale * margin <= reduction:
                    return max(scale, self.scale)
        return self.scale

    def restores(self, header: Header) -> bool:
        """Whether the result is the stored JPEG. To encode its pixels again would only lose."""
        is_whole = self.size(header) == header.size_at(1) and self.quality is None
        return header.coding == "jpeg" and self.format in (ORIGINAL, "jpeg") and is_whole

    def deliver(
        self,
        data: bytes,
        threads: int | None = None,
        *,
        model: Model | None = None,
        partial: bool = False,
        max_pixels: int = MAX_PIXELS,
    ) -> Delivered:
        """What the format cannot hold is reported in a notice."""
        threads = thread_count(threads)
        settings = settings_for(threads, max_pixels)
        file = File(data, partial=partial and self.format != ORIGINAL, settings=settings)
        header = file.header
        if self.restores(header):
            if self.format == ORIGINAL and not header.is_original:
                notify("the JPEG was stripped of its metadata, so it is not the original file")
            jpeg = decoding.restore(file, model)
            if self.strip:
                from isthmus.pictures.stored_jpeg import stripped

                jpeg = stripped(jpeg)
            return Delivered(jpeg, header.size_at(1), FORMATS["jpeg"])
        if self.format == ORIGINAL:
            from isthmus.pictures import original

            format = original.format_of(file)
            written = original.write(decoding.decode(file, model, 1), format, threads)
            return Delivered(written, header.size_at(1), format)

        decoded = decode(file, model, self.decoding_scale(header))
        if self.strip:
            decoded = replace(decoded, metadata=_appearance(decoded.metadata))
        size = self.size(header)
        if size[0] > decoded.width or size[1] > decoded.height:  # as a partial file can be
            size = decoded.width, decoded.height
        if decoded.maximum > 255:
            from isthmus.pictures import deep

            if self.format in deep.FORMATS and not self.compact:
                return Delivered(self._whole(decoded, header, size, threads), size, FORMATS[self.format])
            decoded = _in_eight_bits(decoded)
        image = decoded.to_image()
        if size != image.size:
            image = _resample(image, header, size, decoded.scale)
        del decoded
        written = output.render(image, self.format, threads, quality=self.quality, compact=self.compact)
        return Delivered(written, size, FORMATS[self.format])

    def _whole(self, decoded: Decoded, header: Header, size: Size, threads: int) -> bytes:
        from isthmus.pictures import deep

        if self.quality is not None:
            output.report_unused_quality(self.format)
        samples = decoded.to_array().reshape(decoded.height, decoded.width, -1)
        if size == (decoded.width, decoded.height):
            metadata = _with_density(decoded.metadata, 1 / decoded.scale, 1 / decoded.scale)
        else:
            samples = deep.resample(samples, decoded.maximum, size)
            metadata = _with_density(decoded.metadata, size[0] / header.width, size[1] / header.height)
        return deep.write(samples, decoded.maximum, metadata, self.format, threads)


def decode(file: File, model: Model | None, scale: int, *, eight_bits: bool = False) -> Decoded:
    """The samples of a file of any coding."""
    if file.header.coding == "jpeg":
        from isthmus.pictures import stored_jpeg

        return stored_jpeg.decode(decoding.restore(file, model), file.header, scale)
    decoded = decoding.decode(file, model, scale)
    return _in_eight_bits(decoded) if eight_bits and decoded.maximum > 255 else decoded


def fit_inside(size: Size, width: int | None, height: int | None) -> Size:
    """The largest size of this shape within the bounds, and no larger than it was."""
    full_width, full_height = size
    width, height = min(width or full_width, full_width), min(height or full_height, full_height)
    if width * full_height <= height * full_width:
        return width, max(1, round(width * full_height / full_width))
    return max(1, round(height * full_width / full_height)), height


def _has_plain_levels(header: Header) -> bool:
    """Only the wavelet coding has coarse levels, and they mix in the colours that alpha hides."""
    return header.has_levels and not header.has_alpha


def _appearance(full: Metadata) -> Metadata:
    """Named one by one, so that any field that is added later is dropped too."""
    return Metadata(
        icc_profile=full.icc_profile,
        gamma=full.gamma,
        chromaticity=full.chromaticity,
        dpi=full.dpi,
        cicp=full.cicp,
    )


def _with_density(metadata: Metadata, across: float, down: float) -> Metadata:
    return replace(metadata, dpi=metadata.dpi and (metadata.dpi[0] * across, metadata.dpi[1] * down))


def _in_eight_bits(decoded: Decoded) -> Decoded:
    from isthmus.pictures.rendition import to_eight_bits

    notify(
        f"the picture's depth was reduced from {decoded.maximum.bit_length()}-bit to 8-bit; "
        "PNG, TIFF, PPM and decompress_array keep every bit"
    )
    samples = decoded.to_array().reshape(decoded.height, decoded.width, -1)
    samples, metadata = to_eight_bits(samples, decoded.maximum, decoded.metadata)
    return replace(decoded, samples=bytearray(samples.data), maximum=255, metadata=metadata)


def _resample(image: Image.Image, header: Header, size: Size, scale: int) -> Image.Image:
    """Pillow weighs colours by their alpha."""
    width, height = header.width / scale, header.height / scale
    info: dict[Any, Any] = {key: value for key, value in image.info.items() if key != "transparency"}
    if dpi := info.get("dpi"):
        info["dpi"] = (dpi[0] * size[0] / width, dpi[1] * size[1] / height)

    source, shift = output.without_palette(image), 0.0
    if scale > 1 and _has_plain_levels(header):
        # A level's sample is centred on the first pixel of its block, not on the block.
        source, shift = _extended(source), (1 - 1 / scale) / 2
    result = source.resize(size, Image.Resampling.LANCZOS, (shift, shift, shift + width, shift + height))
    result.info = info
    return result


def _extended(image: Image.Image) -> Image.Image:
    """With its last row and column repeated."""
    extended = Image.new(image.mode, (image.width + 1, image.height + 1))
    for corner in (1, 1), (1, 0), (0, 1), (0, 0):
        extended.paste(image, corner)
    return extended
