"""From a `.isth` file to a file in the size and format that someone asked for."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from PIL import Image

from isthmus.errors import OptionError
from isthmus.format import cost, decoding
from isthmus.format.container import File, Header, read_header
from isthmus.format.decoding import Decoded
from isthmus.format.limits import MAX_PIXELS
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.pictures import framing, output, thumbnails
from isthmus.pictures.framing import FITS, GRAVITIES, MAX_DPR, Frame, Size, fit_inside
from isthmus.pictures.output import FORMATS, Format
from isthmus.system.machine import thread_count
from isthmus.system.notices import collect_notices, notify

ORIGINAL = "original"

_RIVAL_SHARE = 0.5  # of a lossless file's size, below which a lossy one is worth its loss
_RIVAL_FROM_BYTES = 4096  # A smaller file arrives with the first packets anyway.
_RESAMPLING_BYTES = 24  # of memory a decoded pixel: its samples, and the copies that filtering makes
_WRITER_BYTES = 8 << 20  # that another format's encoder takes for any picture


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
    fit: str = "inside"  # one of FITS
    gravity: str = "center"  # the part that "cover" keeps: one of GRAVITIES
    dpr: float = 1  # multiplies `width` and `height`
    texture: bool = True  # for the whole picture; anything smaller never has it
    lossy_rival: tuple[str, int] | None = None  # a format and quality, given instead if that is much smaller

    def __post_init__(self) -> None:
        if self.format == ORIGINAL and self._changes:
            raise OptionError(f"the format original changes nothing, so it takes no {self._changes[0]}")
        if self.format not in (*FORMATS, ORIGINAL):
            raise OptionError(
                f"format must be one of {', '.join(FORMATS)} or {ORIGINAL}, not {self.format!r}"
            )
        if self.fit not in FITS:
            raise OptionError(f"fit must be {' or '.join(FITS)}, not {self.fit!r}")
        if self.gravity not in GRAVITIES:
            raise OptionError(f"gravity must be one of {', '.join(GRAVITIES)}, not {self.gravity!r}")
        if not 1 <= self.dpr <= MAX_DPR:
            raise OptionError(f"dpr must be a number from 1 to {MAX_DPR}, not {self.dpr:g}")
        if self.fit == "cover" and not (self.width and self.height):
            raise OptionError("the fit cover needs both a width and a height")
        if self.fit != "cover" and self.gravity != "center":
            raise OptionError("gravity chooses the part that the fit cover keeps, so it needs that fit")
        if self.dpr != 1 and not (self.width or self.height):
            raise OptionError("dpr multiplies the width and the height, so it needs one of them")

    @property
    def _changes(self) -> list[str]:
        options = ("scale", "width", "height", "quality", "strip", "fit", "gravity", "dpr")
        return [name for name in options if getattr(self, name) != getattr(Rendition, name)]

    def size(self, header: Header) -> Size:
        return self._frame(header, self.scale).size

    def decoding_scale(self, header: Header) -> int:
        """The finest scale that `deliver` may decode, and so the one that bounds its memory."""
        return max(self.scale, thumbnails.border_scale(header, self._frame(header, self.scale)))

    def restores(self, header: Header) -> bool:
        """Whether the result is the stored file. To encode a JPEG's pixels again would only lose."""
        if header.coding == "reversible":
            return self.format == ORIGINAL
        is_whole = self.size(header) == header.size_at(1) and self.quality is None
        return header.coding == "jpeg" and self.format in (ORIGINAL, "jpeg") and is_whole

    def memory(
        self,
        data: bytes,
        threads: int | None = None,
        *,
        model: Model | None = None,
        partial: bool = False,
        max_pixels: int = MAX_PIXELS,
    ) -> int:
        """The most that `deliver` takes, in bytes, beside `data` and the model."""
        file = self._open(data, thread_count(threads), partial, max_pixels, None)
        if self.restores(file.header):
            return cost.to_restore(file) + (file.restored_size() if self.strip else 0)
        return max(
            cost.to_decode(file, model, self.decoding_scale(file.header)), self._memory_to_write(file, model)
        )

    def deliver(
        self,
        data: bytes,
        threads: int | None = None,
        *,
        model: Model | None = None,
        partial: bool = False,
        max_pixels: int = MAX_PIXELS,
        max_memory: int | str | None = None,
    ) -> Delivered:
        """What the format cannot hold is reported in a notice."""
        threads = thread_count(threads)
        file = self._open(data, threads, partial, max_pixels, max_memory)
        header = file.header
        if self.restores(header) and header.coding == "reversible":
            from isthmus.pictures import original

            return Delivered(decoding.restore(file, model), header.size_at(1), original.format_of(file))
        if self.restores(header):
            if self.format == ORIGINAL and not header.is_original:
                notify("the JPEG was stripped of its metadata, so it is not the original file")
            jpeg = decoding.restore(file, model)
            if self.strip:
                from isthmus.pictures.stored_jpeg import stripped

                jpeg = stripped(jpeg)
            return Delivered(jpeg, header.size_at(1), FORMATS["jpeg"])
        cost.check_decoding(file, model, self.decoding_scale(header))
        cost.check(self._memory_to_write(file, model), file.settings)
        if self.format == ORIGINAL:
            from isthmus.pictures import original

            format = original.format_of(file)
            written = original.write(decoding.decode(file, model, 1), format, threads)
            return Delivered(written, header.size_at(1), format)

        decoded, frame = self._decode(file, model)
        if self.strip:
            decoded = replace(decoded, metadata=decoded.metadata.stripped())
        if decoded.maximum > 255:
            if self._keeps_depth():
                written = self._write_deep(decoded, header, frame, threads)
                return Delivered(written, frame.size, FORMATS[self.format])
            decoded = in_eight_bits(decoded)
        image = decoded.to_image()
        if frame.size != image.size:
            image = thumbnails.resample(image, header, decoded.scale, frame)
        del decoded
        delivered = self._write(image, threads)
        del image
        return self._with_gain_map(delivered, file, model, frame) if file.gain_map_size else delivered

    def _open(
        self, data: bytes, threads: int, partial: bool, max_pixels: int, max_memory: int | str | None
    ) -> File:
        header = read_header(data)
        texture = self.texture and self.size(header) == header.size_at(1)
        settings = settings_for(threads, max_pixels, texture=texture, max_memory=max_memory)
        return File(data, partial=partial and self.format != ORIGINAL, settings=settings)

    def _memory_to_write(self, file: File, model: Model | None) -> int:
        """All that follows decoding."""
        header, formats = file.header, [self.format, *(self.lossy_rival or ())[:1]]
        if self.format == ORIGINAL:
            from isthmus.pictures import original

            writing_bytes = original.format_of(file).writing_bytes
        else:
            writing_bytes = max(FORMATS[name].writing_bytes for name in formats)
        size, decoded = self.size(header), header.size_at(self.decoding_scale(header))
        resampling = 0 if size == decoded else _RESAMPLING_BYTES * math.prod(decoded)
        depth = 2 if header.maximum > 255 else 1
        needed = max(resampling, _WRITER_BYTES + depth * writing_bytes * math.prod(size))
        if file.gain_map_size and "jpeg" in formats:
            from isthmus.pictures.gain_map.stored import Stored

            gain_map = Stored(file, model)
            needed += 2 * file.gain_map_size + cost.to_decode(gain_map.file, gain_map.model, 1)
        return needed

    def _frame(self, header: Header, scale: int) -> Frame:
        """No larger than the picture at `scale`."""
        available, whole = header.size_at(scale), header.size_at(1)
        width, height = (side and round(side * Fraction(self.dpr)) for side in (self.width, self.height))
        if self.fit == "cover" and width and height:
            return framing.cover(whole, fit_inside((width, height), *available), self.gravity)
        return Frame(fit_inside(available, width, height), (0, 0, *whole))

    def _decode(self, file: File, model: Model | None) -> tuple[Decoded, Frame]:
        """As little of the file as gives a clean result."""
        header, frame = file.header, self._frame(file.header, self.scale)
        scale = max(self.scale, thumbnails.clean_scale(header, frame))
        if file.finest_scale > scale:  # A partial file gives what it has, with a notice if that is too small.
            scale = max(scale, min(file.finest_scale, thumbnails.coarsest_scale(header, frame)))
            return decode(file, model, scale), self._frame(header, file.finest_scale)
        decoded = decode(file, model, scale)
        finer = max(self.decoding_scale(header), file.finest_scale)
        if finer < scale and thumbnails.has_thin_border(decoded, frame):
            del decoded
            with collect_notices():  # They have been given.
                decoded = decode(file, model, finer)
        return decoded, frame

    def _write(self, image: Image.Image, threads: int) -> Delivered:
        with collect_notices() as notices:
            written = output.render(image, self.format, threads, quality=self.quality, compact=self.compact)
        format = self.format
        if self.lossy_rival and len(written) >= _RIVAL_FROM_BYTES:
            rival_format, quality = self.lossy_rival
            with collect_notices() as rival_notices:
                rival = output.render(image, rival_format, threads, quality=quality, full_chroma=True)
            if len(rival) < _RIVAL_SHARE * len(written):
                written, format, notices = rival, rival_format, rival_notices
        for notice in notices:
            notify(notice)
        return Delivered(written, image.size, FORMATS[format])

    def _with_gain_map(self, base: Delivered, file: File, model: Model | None, frame: Frame) -> Delivered:
        from isthmus.pictures.gain_map import stored, ultra_hdr

        if base.format is not FORMATS["jpeg"]:
            notify(f"the HDR gain map was left out of the {base.format.title}; JPEG keeps it")
            return base
        quality = output.writer_options("jpeg", self.quality)["quality"]
        gain_map = stored.Stored(file, model).decode()
        return base._replace(
            file=ultra_hdr.attach(base.file, gain_map, file.header.size_at(1), frame, quality)
        )

    def _keeps_depth(self) -> bool:
        from isthmus.pictures import deep, deep_avif

        if self.compact:
            return False
        if self.format == "avif" and not deep_avif.is_available():
            notify("writing AVIF of 10 bits needs an extra: pip install 'isthmus[formats]'")
            return False
        return self.format in (*deep.FORMATS, "avif")

    def _write_deep(self, decoded: Decoded, header: Header, frame: Frame, threads: int) -> bytes:
        from isthmus.pictures import deep, deep_avif

        samples = decoded.to_array().reshape(decoded.height, decoded.width, -1)
        reductions: tuple[float, float] = decoded.scale, decoded.scale
        if frame.size != (decoded.width, decoded.height):
            shift = thumbnails.level_shift(header, decoded.scale)
            box = frame.box_at(decoded.scale, shift)
            samples = deep.resample(samples, decoded.maximum, frame.size, box, extend=shift > 0)
            reductions = frame.reductions
        metadata = decoded.metadata
        if metadata.dpi:
            metadata = replace(
                metadata, dpi=(metadata.dpi[0] / reductions[0], metadata.dpi[1] / reductions[1])
            )
        if self.format == "avif":
            if decoded.maximum > deep_avif.MAXIMUM:
                notify(_reduction(decoded, deep_avif.MAXIMUM))
            return deep_avif.write(samples, decoded.maximum, metadata, self.quality, threads)
        if self.quality is not None:
            output.report_unused_quality(self.format)
        return deep.write(samples, decoded.maximum, metadata, self.format, threads)


def decode(file: File, model: Model | None, scale: int, *, eight_bits: bool = False) -> Decoded:
    """The samples of a file of any coding."""
    if file.header.coding == "jpeg":
        from isthmus.pictures import stored_jpeg

        return stored_jpeg.decode(decoding.restore(file, model), file.header, scale)
    decoded = decoding.decode(file, model, scale)
    return in_eight_bits(decoded) if eight_bits and decoded.maximum > 255 else decoded


def _reduction(decoded: Decoded, maximum: int) -> str:
    before, after = decoded.maximum.bit_length(), maximum.bit_length()
    return (
        f"the picture's depth was reduced from {before}-bit to {after}-bit; "
        "PNG, TIFF, PPM and decompress_array keep every bit"
    )


def in_eight_bits(decoded: Decoded) -> Decoded:
    from isthmus.pictures.eight_bits import to_eight_bits

    notify(_reduction(decoded, 255))
    samples = decoded.to_array().reshape(decoded.height, decoded.width, -1)
    samples, metadata = to_eight_bits(samples, decoded.maximum, decoded.metadata)
    return replace(decoded, samples=bytearray(samples.data), maximum=255, metadata=metadata)
