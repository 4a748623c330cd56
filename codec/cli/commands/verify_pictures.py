"""Verifying the outputs of `compress`: that each decodes, and is as near its original as it promises."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import isthmus
from isthmus.cli.batch.job import Job
from isthmus.cli.batch.report import Report, file_count
from isthmus.cli.batch.runner import Batch
from isthmus.cli.commands.options import Limits
from isthmus.cli.naming.pairing import Pairing
from isthmus.errors import IsthmusError
from isthmus.format import decoding
from isthmus.format.container import File, Header, read_header
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.system.files import same_content
from isthmus.system.notices import collect_notices, notify
from isthmus.system.terminal import read_input

if TYPE_CHECKING:
    import numpy as np

    from isthmus.format.decoding import Decoded

_OTHER_CONTENT = "it was made from other content"
_LIKENESS_SIDE, _LIKENESS_LEVELS = 16, 12  # at quality 0, such thumbnails differ by a few levels on average


def verify_pictures(pairing: Pairing, proof: Proof, batch: Batch) -> None:
    with batch.running(proof, lambda: pairing, partial(_summary, batch.report)):
        batch.run(pairing, partial(_verify, batch))
    if batch.report.is_empty:
        raise IsthmusError("found no .isth files")


def _summary(report: Report) -> str:
    exact, lossy = report.counts["exact"], report.counts["lossy"]
    others = report.counted(identical="copies of other files", ignored="other files, not in the archive")
    return f"{file_count(exact + lossy)} verified: {exact:,} exact, {lossy:,} lossy{others}"


def _verify(batch: Batch, job: Job) -> None:
    original = Path(job.original) if job.original else None
    if original and job.kind == "other":
        if not same_content(job.source, original):
            raise IsthmusError("its content differs")
        job.status = "identical"
        return
    with batch.holding(sum(path.stat().st_size for path in (job.source, original) if path)):
        stored = read_input(job.input, read_header)
        is_exact = batch.compute((stored, original.read_bytes() if original else None))
    job.status = "exact" if is_exact else "lossy"
    job.input_bytes = len(stored)
    job.width, job.height = read_header(stored).size_at(1)


@dataclass(frozen=True)
class Proof:
    """Its work is on a file's bytes and, if they are at hand, its original's."""

    model: Model | None  # for the files that need it; a folder may hold others
    limits: Limits

    def memory_needed(self, data: tuple[bytes, bytes | None]) -> int:
        (stored, original), max_pixels = data, self.limits["max_pixels"]
        header = read_header(stored)
        if header.coding == "jpeg":
            return isthmus.memory_to_restore(stored, threads=1, max_pixels=max_pixels)
        needed = isthmus.memory_to_decompress(
            stored, model=self._model_for(header), threads=1, max_pixels=max_pixels
        )
        return needed if original is None else 2 * needed  # The original is decoded beside it.

    def run(self, data: tuple[bytes, bytes | None], threads: int) -> bool:
        """Whether the file is exact. Raises if it is wrong."""
        stored, original = data
        file = File(stored, settings=settings_for(threads, **self.limits))
        header, digest = file.header, file.metadata().digest
        model = self._model_for(header)
        if original is not None and digest and digest != digest_of(original):
            raise IsthmusError(_OTHER_CONTENT)
        if header.coding == "jpeg":
            _prove_restored(decoding.restore(file, model), header.is_original, original)
            return True
        return self._prove_samples(decoding.decode(file, model, 1), header.max_error, original)

    def _model_for(self, header: Header) -> Model | None:
        return self.model if self.model and self.model.id == header.model_id else None

    def _prove_samples(self, decoded: Decoded, bound: int | None, original: bytes | None) -> bool:
        import numpy as np

        from isthmus.pictures import intake

        metadata = decoded.metadata
        # The lossy coding keeps simple graphics exactly too, but only after intake may have changed them.
        is_promised = bound is not None and bool(metadata.origin or not metadata.digest)
        if original is None or (metadata.digest and not is_promised):
            return is_promised and bound == 0
        with collect_notices():
            picture = intake.read(
                original, max_pixels=self.limits["max_pixels"], strip=True, exact=bound is not None
            )
        if picture.colour.shape[:2] != (decoded.height, decoded.width):
            raise IsthmusError(_OTHER_CONTENT)
        if bound is None:
            _check_likeness(decoded, picture.colour)
            notify("it records no digest, so it is only known to look like its original")
            return False
        samples = np.atleast_3d(decoded.to_array())
        colour, alpha = (samples, None) if samples.shape[2] % 2 else (samples[..., :-1], samples[..., -1])
        is_off = _is_off(colour, picture.colour, bound).any(2)
        if alpha is None or picture.alpha is None:
            is_wrong = alpha is not picture.alpha or is_off.any()
        else:
            is_wrong = _is_off(alpha, picture.alpha, bound).any() or (is_off & (picture.alpha > 0)).any()
        if is_wrong or (decoded.palette, decoded.maximum) != (picture.palette, picture.maximum):
            raise IsthmusError("it does not give its original's samples back")
        if is_off.any():
            notify("the colours under alpha 0 were not kept")
        return bound == 0


def _prove_restored(restored: bytes, is_original: bool, original: bytes | None) -> None:
    from isthmus.pictures.stored_jpeg import stripped

    with collect_notices():
        if original is not None and restored != (original if is_original else stripped(original)):
            raise IsthmusError("it does not give its original back")
    if not is_original:
        notify("its JPEG was stripped of metadata, so it is not the original file")


def _is_off(ours: np.ndarray, theirs: np.ndarray, bound: int) -> np.ndarray:
    import numpy as np

    return np.maximum(ours, theirs) - np.minimum(ours, theirs) > bound


def _check_likeness(decoded: Decoded, colour: np.ndarray) -> None:
    from PIL import Image, ImageChops, ImageStat

    images = decoded.to_image(), Image.fromarray(colour if colour.shape[2] == 3 else colour[..., 0])
    small = [image.convert("RGB").resize((_LIKENESS_SIDE,) * 2, Image.Resampling.BOX) for image in images]
    if decoded.channels % 2 and max(ImageStat.Stat(ImageChops.difference(*small)).mean) > _LIKENESS_LEVELS:
        raise IsthmusError(_OTHER_CONTENT)
