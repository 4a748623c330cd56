"""JPEG XL, through imagecodecs."""

import ctypes
from dataclasses import replace
from types import ModuleType

import numpy as np

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.cost import Shape
from isthmus.format.limits import MAX_METADATA_BYTES, check_metadata_size
from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, eight_bits
from isthmus.pictures.intake import extras, files, jpeg_xl_header, tags
from isthmus.pictures.intake.boxes import boxes, unread
from isthmus.pictures.intake.decoded import Decoded, Loss, Request, attachment, label, loss, several
from isthmus.pictures.intake.jpeg_xl_header import ALPHA, BLACK, HEADER_BYTES
from isthmus.pictures.intake.limits import Tally

_SIGNATURE = b"\xff\x0a"
_COLOUR_EVENT, _ORIGINAL_PROFILE = 0x100, 0  # libjxl's
_LAYOUT = (b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jbrd", b"free")


class File:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._data, view = data, memoryview(data)
        self._boxes = (
            [(b"jxlc", view)] if data.startswith(_SIGNATURE) else list(boxes(view, Tally("JPEG XL", "boxes")))
        )
        self._parts = [
            body[4 * (name == b"jxlp") :] for name, body in self._boxes if name in (b"jxlc", b"jxlp")
        ]
        start = b"".join(part[:HEADER_BYTES] for part in self._parts[:64])[:HEADER_BYTES]
        if not start.startswith(_SIGNATURE):
            raise DamagedFileError("the JPEG XL is cut short or damaged: it holds no picture")
        self.header = jpeg_xl_header.read(start)
        self.shape = Shape(*self.header.size, 4, 65535)

    def read(self, request: Request) -> Decoded:
        header, codecs = self.header, extras.need("imagecodecs", "JPEG XL")
        kinds = [channel.kind for channel in header.extra_channels]
        if BLACK in kinds:
            raise UnsupportedFormatError("the JPEG XL is CMYK, which is not read")
        decoded = Decoded(
            np.empty(0), bits=header.bits, srgb=True, orientation=header.orientation, turned=True
        )
        self._read_boxes(codecs, decoded)
        if not decoded.dropped and any(name == b"jbrd" for name, _ in self._boxes):  # It is a JPEG, repacked.
            return files.decode(bytes(codecs.jpegxl_decode_jpeg(self._data)), request)
        stream, bits = bytearray().join(self._parts), header.bits
        self._read_colour(stream, decoded)
        if header.xyb and not request.exact and eight_bits.needs_every_bit(decoded.metadata):
            bits = jpeg_xl_header.ask_for_twelve_bits(stream, header)
        decoded.samples = self._arranged(np.atleast_3d(codecs.jpegxl_decode(stream, index=0)), kinds)
        decoded.maximum = (1 << min(bits, 16)) - 1
        if ALPHA in kinds:
            alpha = header.extra_channels[kinds.index(ALPHA)]
            decoded.premultiplied = alpha.premultiplied
            if alpha.bits > max(header.bits, 8):
                decoded.losses.append(Loss("the JPEG XL's alpha is deeper than its colour"))
        if kinds not in ([], [ALPHA]):
            decoded.losses.append(attachment("JPEG XL", "extra channels"))
        if header.animated:
            decoded.losses.append(several("JPEG XL"))
        return decoded

    def _read_colour(self, stream: bytearray, decoded: Decoded) -> None:
        codes, profile = self.header.codes, self.header.made_profile
        if self.header.has_profile and self.header.xyb:  # libjxl would need a colour engine to convert to it.
            codes, cause = (1, cicp.LINEAR, 0, 1), "the JPEG XL's decoder cannot apply its ICC profile"
            decoded.losses.append(loss(cause, "it was converted to sRGB"))
        elif self.header.has_profile and not (profile := _embedded_profile(bytes(stream))):
            decoded.losses.append(loss("the JPEG XL's ICC profile cannot be read here", "colours may shift"))
        decoded.metadata = replace(decoded.metadata, cicp=codes, icc_profile=profile)

    def _arranged(self, samples: np.ndarray, kinds: list[int]) -> np.ndarray:
        header = self.header
        width, height = header.size[:: -1 if header.orientation > 4 else 1]
        if header.grey and kinds not in ([], [ALPHA]):  # These come as planes.
            samples = np.dstack([samples[0], *([samples[1 + kinds.index(ALPHA)]] if ALPHA in kinds else [])])
        if samples.shape != (height, width, (1 if header.grey else 3) + (ALPHA in kinds)):
            raise UnsupportedFormatError("the JPEG XL's extra channels cannot be read")
        if header.xyb and samples.dtype.kind == "f":  # Lossy coding overshoots.
            np.clip(samples, 0, 1 if samples.max() < 1.5 else None, out=samples)
        return samples

    def _read_boxes(self, codecs: ModuleType, decoded: Decoded) -> None:
        found: dict[bytes, bytes] = {}
        for name, body in self._boxes:
            is_packed = name == b"brob"
            name, body = (bytes(body[:4]), body[4:]) if is_packed else (name, body)
            if name == b"jhgm":
                decoded.losses.append(attachment("JPEG XL", "an HDR gain map"))
            elif name in (b"Exif", b"xml ") and name not in found:
                try:
                    found[name] = bytes(
                        codecs.brotli_decode(body, out=MAX_METADATA_BYTES) if is_packed else body
                    )
                except RuntimeError:
                    found[name] = b""
                    decoded.dropped.append(tags.over_the_limit(f"its {label(name)} box, which is damaged or"))
            elif name not in _LAYOUT:
                decoded.dropped += unread(name, body)
        block = found.get(b"Exif") or b""  # It starts with the offset of its TIFF header.
        start = 0 if block[:2] in (b"II", b"MM") else 4 + int.from_bytes(block[:4])
        decoded.metadata = Metadata.from_info({"exif": block[start:], "xmp": found.get(b"xml ")})


def _embedded_profile(stream: bytes) -> bytes:
    """imagecodecs does not pass it on, so its libjxl is asked. Empty where a build hides that."""
    library = ctypes.CDLL(extras.need("imagecodecs._jpegxl", "JPEG XL").__file__)
    if not hasattr(library, "JxlDecoderCreate"):
        return b""
    library.JxlDecoderCreate.restype = ctypes.c_void_p
    decoder, size = ctypes.c_void_p(library.JxlDecoderCreate(None)), ctypes.c_size_t()
    if not decoder:
        raise MemoryError
    try:
        library.JxlDecoderSubscribeEvents(decoder, _COLOUR_EVENT)
        library.JxlDecoderSetInput(decoder, stream, ctypes.c_size_t(len(stream)))
        if library.JxlDecoderProcessInput(decoder) != _COLOUR_EVENT:
            raise DamagedFileError("the JPEG XL is cut short or damaged: its ICC profile is invalid")
        library.JxlDecoderGetICCProfileSize(decoder, _ORIGINAL_PROFILE, ctypes.byref(size))
        check_metadata_size("ICC profile", size.value)
        profile = ctypes.create_string_buffer(size.value)
        library.JxlDecoderGetColorAsICCProfile(decoder, _ORIGINAL_PROFILE, profile, size)
        return profile.raw
    finally:
        library.JxlDecoderDestroy(decoder)
