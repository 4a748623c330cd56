"""What `verify` proves of one file's bytes, here or on a Ray worker."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from isthmus.cli.operations import PEAK_BYTES_PER_PIXEL
from isthmus.errors import IsthmusError
from isthmus.format import decoding
from isthmus.format.container import File, read_header
from isthmus.format.limits import check_dimensions
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.system.machine import thread_count
from isthmus.system.notices import collect_notices

if TYPE_CHECKING:
    import numpy as np

    from isthmus.format.decoding import Decoded

OTHER_CONTENT = "it was made from other content"

_LIKENESS_SIDE, _LIKENESS_LEVELS = 16, 12  # at quality 0, such thumbnails differ by a few levels on average


class Pair(NamedTuple):
    stored: bytes
    original: bytes | None


class Verdict(NamedTuple):
    is_exact: bool
    width: int
    height: int
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Proof:
    model: Model | None  # for the files that need it; an archive may hold others
    max_pixels: int

    def memory_needed(self, data: Pair) -> int:
        header = read_header(data.stored)
        check_dimensions(header.width, header.height, self.max_pixels)
        return PEAK_BYTES_PER_PIXEL * header.width * header.height

    def convert(self, data: Pair, threads: int | None) -> Verdict:
        file = File(data.stored, settings=settings_for(thread_count(threads), self.max_pixels))
        header, digest = file.header, file.metadata().digest
        model = self.model if self.model and self.model.id == header.model_id else None
        if data.original is not None and digest and digest != digest_of(data.original):
            raise IsthmusError(OTHER_CONTENT)
        if header.coding == "jpeg":
            is_exact, notice = True, _prove_jpeg(decoding.restore(file, model), header.is_original, data)
        else:
            is_exact, notice = self._prove_samples(decoding.decode(file, model, 1), header.max_error, data)
        return Verdict(is_exact, header.width, header.height, (notice,) if notice else ())

    def _prove_samples(self, decoded: Decoded, bound: int | None, data: Pair) -> tuple[bool, str]:
        from isthmus.pictures import intake

        metadata = decoded.metadata
        # The lossy coding keeps simple graphics exactly too, but only after intake may have changed them.
        is_promised = bound is not None and bool(metadata.origin or not metadata.digest)
        if data.original is None or (metadata.digest and not is_promised):
            return is_promised and bound == 0, ""
        with collect_notices():
            picture = intake.read(
                data.original, max_pixels=self.max_pixels, strip=True, exact=bound is not None
            )
        if picture.colour.shape[:2] != (decoded.height, decoded.width):
            raise IsthmusError(OTHER_CONTENT)
        if bound is None:
            _check_likeness(decoded, picture.colour)
            return False, "it records no digest, so it is only known to look like its original"
        import numpy as np

        samples = np.atleast_3d(decoded.to_array())
        colour, alpha = (samples, None) if samples.shape[2] % 2 else (samples[..., :-1], samples[..., -1])
        is_off = _is_off(colour, picture.colour, bound).any(2)
        if alpha is None or picture.alpha is None:
            is_wrong = alpha is not picture.alpha or is_off.any()
        else:
            is_wrong = _is_off(alpha, picture.alpha, bound).any() or (is_off & (picture.alpha > 0)).any()
        if is_wrong or (decoded.palette, decoded.maximum) != (picture.palette, picture.maximum):
            raise IsthmusError("it does not give its original's samples back")
        return bound == 0, "the colours under alpha 0 were not kept" * bool(is_off.any())


def _prove_jpeg(restored: bytes, is_original: bool, data: Pair) -> str:
    from isthmus.pictures.stored_jpeg import stripped

    with collect_notices():
        if data.original is not None and restored != (
            data.original if is_original else stripped(data.original)
        ):
            raise IsthmusError("it does not give its original back")
    return "" if is_original else "its JPEG was stripped of metadata, so it is not the original file"


def _is_off(ours: np.ndarray, theirs: np.ndarray, bound: int) -> np.ndarray:
    import numpy as np

    return np.maximum(ours, theirs) - np.minimum(ours, theirs) > bound


def _check_likeness(decoded: Decoded, colour: np.ndarray) -> None:
    from PIL import Image, ImageChops, ImageStat

    images = decoded.to_image(), Image.fromarray(colour if colour.shape[2] == 3 else colour[..., 0])
    small = [image.convert("RGB").resize((_LIKENESS_SIDE,) * 2, Image.Resampling.BOX) for image in images]
    if decoded.channels % 2 and max(ImageStat.Stat(ImageChops.difference(*small)).mean) > _LIKENESS_LEVELS:
        raise IsthmusError(OTHER_CONTENT)
