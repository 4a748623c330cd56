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
from isthmus.cli.commands.converting import picture_size
from isthmus.cli.commands.options import Limits
from isthmus.cli.naming.pairing import Pairing
from isthmus.errors import IsthmusError
from isthmus.format import decoding
from isthmus.format.container import File, Header, read_header
from isthmus.format.metadata import digest_of
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.pictures.origin import Origin
from isthmus.system.files import same_content
from isthmus.system.notices import collect_notices, notify
from isthmus.system.terminal import read_input

if TYPE_CHECKING:
    from isthmus.format.decoding import Decoded
    from isthmus.pictures.intake import Picture

_WHOLE_FILE_CODINGS = "jpeg", "reversible"
_OTHER_CONTENT = "it was made from other content"
_OTHER_SAMPLES = "it does not give its original's samples back"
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
    job.width, job.height = picture_size(read_header(stored)) or (None, None)


@dataclass(frozen=True)
class Proof:
    """Its work is on a file's bytes and, if they are at hand, its original's."""

    model: Model | None  # for the files that need it; a folder may hold others
    limits: Limits

    def memory_needed(self, data: tuple[bytes, bytes | None]) -> int:
        (stored, original), max_pixels = data, self.limits["max_pixels"]
        header = read_header(stored)
        if header.coding in _WHOLE_FILE_CODINGS:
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
        if header.coding in _WHOLE_FILE_CODINGS:
            _prove_restored(decoding.restore(file, model), header.is_original, original)
            return True
        return self._prove_samples(decoding.decode(file, model, 1), header.max_error, original)

    def _model_for(self, header: Header) -> Model | None:
        return self.model if self.model and self.model.id == header.model_id else None

    def _prove_samples(self, decoded: Decoded, bound: int | None, original: bytes | None) -> bool:
        from isthmus.pictures import intake

        metadata = decoded.metadata
        is_incomplete = Origin.parse(metadata.origin).is_incomplete
        # The lossy coding keeps simple graphics exactly too, but only after intake may have changed them.
        is_promised = bound is not None and bool(metadata.origin or not metadata.digest)
        if original is not None and (is_promised or not metadata.digest):
            # Early files record no losses. The original shows them, if it is read as it was then.
            has_notes = bool(metadata.exif or metadata.xmp or metadata.notes)
            with collect_notices():
                picture = intake.read(
                    original, max_pixels=self.limits["max_pixels"], strip=not has_notes, exact=is_promised
                )
            is_incomplete |= Origin.parse(picture.metadata.origin).is_incomplete
            if picture.samples.shape[:2] != (decoded.height, decoded.width):
                raise IsthmusError(_OTHER_CONTENT)
            if bound is None:
                _check_likeness(decoded, picture)
            else:
                _check_samples(decoded, picture, bound)
        if is_incomplete:
            notify("part of what its original held beside the samples was dropped or stripped")
        return is_promised and bound == 0


def _prove_restored(restored: bytes, is_original: bool, original: bytes | None) -> None:
    from isthmus.pictures.stored_jpeg import stripped

    with collect_notices():
        if original is not None and restored != (original if is_original else stripped(original)):
            raise IsthmusError("it does not give its original back")
    if not is_original:
        notify("its JPEG was stripped of metadata, so it is not the original file")


def _check_samples(decoded: Decoded, picture: Picture, bound: int) -> None:
    import numpy as np

    ours, theirs = np.atleast_3d(decoded.to_array()), picture.samples
    if (ours.shape, decoded.palette, decoded.maximum) != (theirs.shape, picture.palette, picture.maximum):
        raise IsthmusError(_OTHER_SAMPLES)
    is_off = np.maximum(ours, theirs) - np.minimum(ours, theirs) > bound
    if not is_off.any():
        return
    has_alpha = ours.shape[2] in (2, 4)
    if not has_alpha or is_off[..., -1].any() or is_off[theirs[..., -1] > 0].any():
        raise IsthmusError(_OTHER_SAMPLES)
    notify("the colours under alpha 0 were not kept")


def _check_likeness(decoded: Decoded, picture: Picture) -> None:
    from PIL import Image, ImageChops, ImageStat

    from isthmus.pictures.delivery import in_eight_bits

    if decoded.maximum > 255:
        with collect_notices():
            decoded = in_eight_bits(decoded)
    samples = picture.samples
    images = decoded.to_image(), Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    small = [image.convert("RGB").resize((_LIKENESS_SIDE,) * 2, Image.Resampling.BOX) for image in images]
    if decoded.channels % 2 and max(ImageStat.Stat(ImageChops.difference(*small)).mean) > _LIKENESS_LEVELS:
        raise IsthmusError(_OTHER_CONTENT)
    notify("it records no digest, so it is only known to look like its original")
