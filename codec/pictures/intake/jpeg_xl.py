"""JPEG XL. pillow-jxl-plugin alone gives an embedded profile, and imagecodecs alone more than 8 bits."""

from dataclasses import replace

import numpy as np

from isthmus.errors import DamagedFileError, UnsupportedFormatError
from isthmus.format.limits import MAX_METADATA_BYTES
from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, eight_bits
from isthmus.pictures.intake import extras, files, jpeg_xl_header, tags
from isthmus.pictures.intake.boxes import boxes
from isthmus.pictures.intake.decoded import Decoded, Loss, Request, attachment, label, loss, several
from isthmus.pictures.intake.jpeg_xl_header import ALPHA, BLACK, HEADER_BYTES
from isthmus.pictures.intake.limits import Tally

_SIGNATURE = b"\xff\x0a"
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
        self.size = self.header.size

    def read(self, request: Request) -> Decoded:
        header = self.header
        losses: list[Loss] = []
        dropped: list[str] = []
        kinds = [channel.kind for channel in header.extra_channels]
        if BLACK in kinds:
            raise UnsupportedFormatError("the JPEG XL is CMYK, which is not read")
        metadata = self._from_boxes(losses, dropped)
        if not dropped and any(name == b"jbrd" for name, _ in self._boxes):  # It is a JPEG, repacked.
            is_jpeg, jpeg, _ = self._with_plugin(self._data)
            if is_jpeg:
                return files.decode(bytes(jpeg), request)

        metadata = replace(metadata, cicp=header.codes, icc_profile=header.made_profile)
        if header.xyb and header.has_profile:  # libjxl would need a colour engine to convert to that profile.
            metadata = replace(metadata, cicp=(1, cicp.LINEAR, 0, 1))
            losses.append(
                loss("the JPEG XL's decoder cannot apply its ICC profile", "it was converted to sRGB")
            )
        decoded = self._decode(metadata, request)
        decoded.losses, decoded.dropped, decoded.orientation, decoded.turned = (
            losses,
            dropped,
            header.orientation,
            True,
        )
        decoded.srgb = True
        if ALPHA in kinds:
            alpha = header.extra_channels[kinds.index(ALPHA)]
            decoded.premultiplied = alpha.premultiplied
            if alpha.bits > max(header.bits, 8):
                losses.append(Loss("the JPEG XL's alpha is deeper than its colour"))
        if kinds not in ([], [ALPHA]):
            losses.append(attachment("JPEG XL", "extra channels"))
        if header.animated:
            losses.append(several("JPEG XL"))
        return decoded

    def _decode(self, metadata: Metadata, request: Request) -> Decoded:
        header, stream = self.header, bytearray().join(self._parts)
        bits, has_alpha = header.bits, any(channel.kind == ALPHA for channel in header.extra_channels)
        width, height = header.size[:: -1 if header.orientation > 4 else 1]
        channels = (1 if header.grey else 3) + has_alpha
        if header.xyb and not request.exact and eight_bits.needs_every_bit(metadata):
            bits = jpeg_xl_header.ask_for_twelve_bits(stream, header)
        is_plain = bits <= 8 and not header.floating and not header.animated
        if is_plain or (header.has_profile and not header.xyb):
            _, pixels, profile = self._with_plugin(bytes(stream))
            if header.has_profile and not header.xyb:
                metadata = replace(metadata, icc_profile=bytes(profile))
            if is_plain:
                return Decoded(np.frombuffer(pixels, np.uint8).reshape(height, width, channels), metadata)

        kind = "an animated JPEG XL" if header.animated else "a JPEG XL that needs more than 8 bits"
        samples = np.atleast_3d(extras.need("imagecodecs", kind).jpegxl_decode(stream, index=0))
        if len(header.extra_channels) > has_alpha and header.grey:  # These come as planes.
            kinds = [channel.kind for channel in header.extra_channels]
            samples = np.dstack([samples[0], *([samples[1 + kinds.index(ALPHA)]] if has_alpha else [])])
        if samples.shape != (height, width, channels):
            raise UnsupportedFormatError("the JPEG XL's extra channels cannot be read")
        if header.xyb and samples.dtype.kind == "f":  # Lossy coding overshoots.
            np.clip(samples, 0, 1 if samples.max() < 1.5 else None, out=samples)
        return Decoded(samples, metadata, (1 << min(bits, 16)) - 1, max(header.bits, 8))

    def _with_plugin(self, data: bytes) -> tuple[bool, bytes, bytes]:
        """Whether it held a JPEG, that JPEG or the samples, and the profile."""
        is_jpeg, _, content, profile, *_ = extras.need("pillow_jxl", "JPEG XL").Decoder(num_threads=-1)(data)
        return is_jpeg, content, profile

    def _from_boxes(self, losses: list[Loss], dropped: list[str]) -> Metadata:
        found: dict[bytes, bytes | None] = {}
        for name, body in self._boxes:
            is_packed = name == b"brob"
            name, body = (bytes(body[:4]), body[4:]) if is_packed else (name, body)
            if name == b"jhgm":
                losses.append(attachment("JPEG XL", "an HDR gain map"))
            elif name in (b"Exif", b"xml ") and name not in found:
                found[name] = _unpack(body, label(name), dropped) if is_packed else bytes(body)
            elif name not in _LAYOUT:
                dropped.append(f"its {label(name)} box")
        block = found.get(b"Exif") or b""  # It starts with the offset of its TIFF header.
        start = 0 if block[:2] in (b"II", b"MM") else 4 + int.from_bytes(block[:4])
        return Metadata.from_info({"exif": block[start:], "xmp": found.get(b"xml ")})


def _unpack(body: memoryview, name: str, dropped: list[str]) -> bytes | None:
    try:
        library = extras.need("imagecodecs", "compressed metadata")
        return bytes(library.brotli_decode(body, out=MAX_METADATA_BYTES))
    except UnsupportedFormatError as error:
        dropped.append(f"its {name} box ({error})")
    except RuntimeError:
        dropped.append(tags.over_the_limit(f"its {name} box, which is damaged or"))
    return None
