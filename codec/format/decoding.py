"""From a verified file to its samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

from isthmus import _core
from isthmus.format.container import File
from isthmus.format.metadata import Metadata
from isthmus.format.models import Model, model_for
from isthmus.system.notices import notify

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Decoded:
    samples: bytearray  # interleaved; native uint16 if `maximum` is over 255
    width: int
    height: int
    channels: int
    maximum: int
    palette: bytes  # RGBA entries, if the samples are their indices
    metadata: Metadata
    scale: int

    def to_array(self) -> np.ndarray:
        """[height, width] for one channel, or else [height, width, channels]."""
        import numpy as np

        shape = (self.height, self.width, self.channels)[: 2 if self.channels == 1 else 3]
        return np.frombuffer(self.samples, np.uint8 if self.maximum == 255 else np.uint16).reshape(shape)

    def to_image(self) -> Image.Image:
        """For 8 bits."""
        mode = "P" if self.palette else ("L", "LA", "RGB", "RGBA")[self.channels - 1]
        image = Image.new(mode, (self.width, self.height), None)  # not cleared first, as frombytes' would be
        image.frombytes(self.samples)
        image.info = self.metadata.to_info(self.scale)
        if self.palette:
            image.putpalette(bytes(value for index, value in enumerate(self.palette) if index % 4 < 3))
            if opacities := self.palette[3::4].rstrip(b"\xff"):
                image.info["transparency"] = opacities
        return image


def restore(file: File, model: Model | None) -> bytes:
    """The original that the file holds."""
    if file.header.coding == "reversible":  # The library seeks any other model that a piece needs.
        _core.check_memory(2 * file.restored_size(), file.settings.max_memory)  # its result, and our copy
        model = model or model_for(file.header.model_id, None)
    else:
        model = model_for(file.header.model_id, model) if file.header.coding == "jpeg" else None
    return _core.restore(file.decoder, model.handle if model else None)


def decode(file: File, model: Model | None, scale: int) -> Decoded:
    """The picture at `scale`, or at the nearest coarser scale that a partial file reaches."""
    header = file.header
    model = model_for(header.model_id, model)
    metadata = file.metadata()  # it can fail, and is quick, so it comes before the picture
    reached = max(scale, file.finest_scale)
    lacks_alpha = header.has_alpha and not 0 < file.finest_alpha_scale <= reached
    palette = file.palette if reached == 1 else b""
    channels = 1 if palette else header.channels - lacks_alpha
    maximum = header.maximum
    samples = _core.decode(file.decoder, model.handle if model else None, reached, channels, maximum)

    width, height = header.size_at(reached)
    if reached != scale:
        notify(
            f"the file is partial: it gave {width}x{height}, at scale {reached}; "
            f"scale {scale} needs its first {header.prefix_sizes[scale]:,} bytes"
        )
    if lost := " and ".join(filter(None, [file.missing, "alpha" * lacks_alpha])):
        notify(f"the file is partial: it stops before its {lost}")
    return Decoded(samples, width, height, channels, maximum, palette, metadata, reached)
