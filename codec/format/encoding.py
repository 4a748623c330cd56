"""From plain samples to the bytes of a file."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from isthmus import _core
from isthmus.errors import OptionError
from isthmus.format import rate_control
from isthmus.format.metadata import Metadata
from isthmus.format.models import Model
from isthmus.format.settings import settings_for
from isthmus.system.notices import notify

if TYPE_CHECKING:
    import numpy as np

CODINGS = ("auto", "photo", "graphics")  # in the order of IsthmusContent

# Where the search for a target size starts: the rates of a typical photograph. They affect only its speed.
_TYPICAL_BITS_A_PIXEL = {30: 0.3, 90: 2.4}


class Encoder:
    """Makes any number of files of one picture, for one thread. The arguments are IsthmusSource's."""

    def __init__(
        self,
        samples: np.ndarray,
        metadata: Metadata | None = None,
        *,
        maximum: int = 255,
        palette: bytes = b"",
        as_rgb: bool = False,
        drop_hidden: bool = False,
        settings: _core.Settings | None = None,
    ) -> None:
        """`samples` is [height, width, channels]."""
        self._pixels = samples.shape[0] * samples.shape[1]
        self._handle = _core.open_encoder(
            samples if samples.flags.c_contiguous and samples.flags.aligned else samples.copy(),
            maximum,
            palette,
            as_rgb,
            drop_hidden,
            (metadata or Metadata()).to_fields(),
            settings or settings_for(),
        )

    def encode(
        self, model: Model | None, *, coding: str = "auto", quality: float = 75, max_error: int | None = None
    ) -> bytes:
        handle, bound = model.handle if model else None, -1 if max_error is None else max_error
        return _core.encode(self._handle, handle, CODINGS.index(coding), quality, -1, bound)

    def encode_at_step(self, model: Model, step: int) -> bytes:
        """In the lossy photo coding."""
        return _core.encode(self._handle, model.handle, CODINGS.index("photo"), 0, step, -1)

    def encode_to_size(self, model: Model | None, budget: int, coding: str) -> bytes:
        """`model` is None only for the graphics coding."""
        is_graphics = model is None or _core.chooses_graphics(
            self._handle, model.handle, CODINGS.index(coding), 75, -1, -1
        )
        if is_graphics:
            file = rate_control.best_quality(
                lambda quality: self.encode(None, coding="graphics", quality=quality), budget
            )
            if len(file) <= budget:
                return file
        if model is None:
            raise OptionError(
                f"the target size of {budget:,} bytes cannot be met by the graphics coding: "
                f"the smallest size possible is {len(file)} bytes"
            )
        fitted = self._photo_of_size(model, budget)
        if is_graphics:
            notify(f"the picture needs {len(file):,} bytes as graphics, so it was coded as a photograph")
        return fitted

    def _photo_of_size(self, model: Model, budget: int) -> bytes:
        fixed = _core.overhead(self._handle)
        (low, low_rate), (high, high_rate) = _TYPICAL_BITS_A_PIXEL.items()
        slope = math.log(high_rate / low_rate) / min(model.step_for(high) - model.step_for(low), -1)
        rate = 8 * max(budget - fixed, 1) / self._pixels
        return rate_control.fit(
            lambda step: self.encode_at_step(model, step),
            budget,
            fixed=fixed,
            steps=range(_core.MAX_STEP + 1),
            first=model.step_for(low) + math.log(rate / low_rate) / slope,
            slope=slope,
        )


def store_jpeg(
    file: bytes,
    model: Model,
    *,
    digest: bytes = b"",
    is_sideways: bool = False,
    is_stripped: bool = False,
    settings: _core.Settings | None = None,
) -> bytes:
    """Any file that starts as a JPEG. The arguments are IsthmusJpeg's."""
    stored, obstacle = _core.store_jpeg(
        file, digest, is_sideways, is_stripped, model.handle, settings or settings_for()
    )
    if obstacle:
        notify(f"the JPEG {obstacle}, so it was stored with little saving")
    return stored
