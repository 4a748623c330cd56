"""What a `.isth` file says about itself."""

from __future__ import annotations

from dataclasses import dataclass

from isthmus import _core
from isthmus.errors import UnsupportedFormatError
from isthmus.format.metadata import Metadata
from isthmus.format.models import exact_model_files
from isthmus.format.settings import Settings, settings_for
from isthmus.format.signatures import identify

VERSION = _core.FORMAT_VERSION
SCALES = (1, 2, 4, 8, 16, 32)
MAX_HEADER_BYTES = _core.MAX_HEADER_BYTES  # this much of a file is enough for `read_header`

_CODINGS = ("photo", "photo", "graphics", "jpeg", "reversible")  # for each IsthmusCoding


@dataclass(frozen=True)
class Header:
    coding: str
    width: int
    height: int
    channels: int  # of the decoded picture: grey, grey and alpha, RGB, RGBA
    maximum: int  # white. From a header alone, it is 65535 for any depth over 8 bits.
    max_error: int | None  # None for the lossy photo coding, which promises no bound
    has_palette: bool
    is_original: bool  # `restore` gives the very file that was compressed
    has_picture: bool  # False only for a reversible file with nothing to show; its sides are then 1
    model_id: str  # empty if the coding has no model
    size: int  # of the whole file
    prefix_sizes: dict[int, int]  # for each scale, how many bytes from the start of the file give it

    @property
    def has_alpha(self) -> bool:
        return self.channels in (2, 4)

    @property
    def has_levels(self) -> bool:
        """Whether a larger scale takes less of the file, and less time."""
        return self.max_error is None

    @property
    def mode(self) -> str:
        return ("L", "LA", "RGB", "RGBA")[self.channels - 1]

    def size_at(self, scale: int) -> tuple[int, int]:
        return -(-self.width // scale), -(-self.height // scale)


def _header(fields: _core.Header) -> Header:
    coding, width, height, channels, maximum, bound, has_palette, is_original, has_picture = fields[:9]
    model_id, size, prefixes = fields[9:]
    return Header(
        _CODINGS[coding],
        width,
        height,
        channels,
        maximum,
        None if bound < 0 else bound,
        has_palette,
        is_original,
        has_picture,
        model_id,
        size,
        dict(zip(SCALES[::-1], prefixes[::-1], strict=True)),
    )


def read_header(data: bytes | memoryview) -> Header:
    """Read and verify the header, which is all of the file that `data` need hold."""
    try:
        return _header(_core.read_header(bytes(data[:MAX_HEADER_BYTES])))
    except UnsupportedFormatError:
        if (name := identify(data)) in (None, "Isthmus"):
            raise
        raise UnsupportedFormatError(f"the file is {name}, not an Isthmus file") from None


class File:
    """A file whose checksums have been verified, for one thread. With `partial`, it may stop anywhere."""

    def __init__(self, data: bytes, *, partial: bool = False, settings: Settings | None = None) -> None:
        is_reversible = read_header(data).coding == "reversible"  # It names a picture of another format.
        known = exact_model_files() if is_reversible else ()
        self.settings = settings or settings_for()
        self.decoder, header, parts = _core.open_decoder(data, partial, known, self.settings)
        self.header = _header(header)
        self.icc_size, self.exif_size, self.xmp_size, self.gain_map_size, self.palette = parts[:5]
        # How far a partial file reaches, with 0 for nowhere; and the metadata that it stops before.
        self.finest_scale, self.finest_alpha_scale, self.missing = parts[5:]

    def metadata(self) -> Metadata:
        return Metadata.from_fields(_core.read_metadata(self.decoder))

    def restored_size(self) -> int:
        """Of the file that `restore` gives, with nothing decoded."""
        return _core.restored_size(self.decoder)


def without_metadata(data: bytes) -> bytes:
    """The same picture, not coded again, with only the chunks that affect its look."""
    return _core.strip(File(data).decoder)
