"""A gain map as a `.isth` file inside its picture's (docs/format.md, section 5)."""

from dataclasses import dataclass

import numpy as np

from isthmus.errors import DamagedFileError, OptionError, UnsupportedFormatError
from isthmus.format import decoding
from isthmus.format.container import File
from isthmus.format.encoding import Encoder
from isthmus.format.limits import MAX_METADATA_BYTES
from isthmus.format.metadata import Metadata
from isthmus.format.models import Model
from isthmus.format.settings import Settings
from isthmus.pictures.gain_map.parameters import Parameters, from_iso
from isthmus.system.notices import collect_notices, notify

_NOTE = "iso21496-1"
_BUDGET_SHARE = 8  # a map takes at most one part in this many of a target size


@dataclass(frozen=True)
class GainMap:
    samples: np.ndarray  # uint8 [height, width, 1 or 3]; they cover the whole picture
    parameters: Parameters
    icc_profile: bytes = b""  # of the HDR picture, not of these samples


def encode(
    gain_map: GainMap, model: Model | None, quality: float, budget: int | None, settings: Settings
) -> bytes:
    """With the picture's model, or as graphics if it has none. It is empty if `budget` leaves no room."""
    metadata = Metadata(gain_map.icc_profile, notes=((_NOTE, gain_map.parameters.to_iso()),))
    encoder = Encoder(gain_map.samples, metadata, settings=settings._replace(texture=False))
    coding = "photo" if model else "graphics"
    data = encoder.encode(model, coding=coding, quality=quality)
    room = min(budget // _BUDGET_SHARE, MAX_METADATA_BYTES) if budget else MAX_METADATA_BYTES
    if len(data) <= room:
        return data
    try:
        with collect_notices():  # They would seem to be about the picture.
            return encoder.encode_to_size(model, max(room, 1), coding)
    except OptionError:
        notify(f"the HDR gain map does not fit in the {room:,} bytes that it may have, so it was dropped")
        return b""


class Stored:
    """The gain map of a file that has one, verified and not yet decoded. `model` is as for the picture."""

    def __init__(self, picture: File, model: Model | None) -> None:
        # A map is small, and on one thread its memory does not depend on the caller's.
        settings = picture.settings._replace(threads=1, texture=False)
        data = picture.metadata().gain_map
        try:
            self.file = File(data, settings=settings)
        except (DamagedFileError, UnsupportedFormatError) as error:
            raise type(error)(f"the file's gain map cannot be read: {error}") from None
        header = self.file.header
        self.model = model if model and model.id == header.model_id else None
        is_plain = header.coding in ("photo", "graphics") and header.maximum == 255 and not header.has_palette
        is_within = header.width <= picture.header.width and header.height <= picture.header.height
        if not is_plain or not is_within or header.has_alpha:
            raise DamagedFileError("the file is damaged: its gain map does not suit its picture")

    def decode(self) -> GainMap:
        decoded = decoding.decode(self.file, self.model, 1)
        try:
            parameters = from_iso(dict(decoded.metadata.notes).get(_NOTE, b""))
        except ValueError:
            raise DamagedFileError("the file is damaged: its gain map has no usable parameters") from None
        return GainMap(np.atleast_3d(decoded.to_array()), parameters, decoded.metadata.icc_profile)
