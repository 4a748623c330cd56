"""HEIC, through pi-heif's own interface: as a plugin of Pillow's, it has only 8 bits of colour."""

import numpy as np

from isthmus.format.metadata import Metadata
from isthmus.pictures.intake import extras, heif
from isthmus.pictures.intake.decoded import Decoded, Request


class File(heif.File):
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self._library = extras.need("pi_heif", "HEIC")
        super().__init__(data, max_pixels, "HEIC")

    def read(self, request: Request) -> Decoded:
        file = self._library.open_heif(self.data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        # A copy, since in some versions the memory goes with `file`.
        samples = np.atleast_3d(np.array(file))[:, : file.size[0]]
        info = {key: file.info.get(key) for key in ("icc_profile", "exif", "xmp")}
        # libheif widens the range only where it converts from YCbCr.
        box = self.colour_property(b"nclx")
        narrow = self.sequence.grey and len(box) > 6 and box[6] < 128
        metadata = Metadata.from_info(info | {"cicp": self.code_points(bool(info["icc_profile"]), narrow)})
        maximum = 255 if samples.dtype == np.uint8 else (1 << file.info["bit_depth"]) - 1
        return self.finish(
            Decoded(samples, metadata, maximum, premultiplied=file.premultiplied_alpha, turned=True)
        )
