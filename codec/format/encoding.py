"""From plain samples to the bytes of a file."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from isthmus import _core
from isthmus.errors import OptionError
from isthmus.format import container, decoding, rate_control
from isthmus.format.metadata import Metadata
from isthmus.format.models import Model, default_model
from isthmus.format.settings import Settings, settings_for
from isthmus.system.notices import notify

if TYPE_CHECKING:
    import numpy as np

    Shown = Callable[[np.ndarray], np.ndarray]  # from deep samples to the 8-bit ones that look like them

CODINGS = ("auto", "photo", "graphics")  # in the order of IsthmusContent

# Where the search for a target size starts: the rates of a typical photograph. They affect only its speed.
_TYPICAL_BITS_A_PIXEL = {30: 0.3, 90: 2.4}
_OVERLAY_QUALITIES = (0, 30, 50, 65, 75, 85, 92, 100)  # that a target size chooses from
_SCORE_SLOPE = 0.0021  # likewise for a target score: the rise of log(100 - score) a step code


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
        is_linear: bool = False,
        settings: Settings | None = None,
    ) -> None:
        """`samples` is [height, width, channels]."""
        self._samples, self._settings = samples, settings or settings_for()
        self._handle = _core.open_encoder(
            samples if samples.flags.c_contiguous and samples.flags.aligned else samples.copy(),
            maximum,
            palette,
            as_rgb,
            drop_hidden,
            is_linear,
            (metadata or Metadata()).to_fields(),
            self._settings,
        )

    def encode(
        self, model: Model | None, *, coding: str = "auto", quality: float = 75, max_error: int | None = None
    ) -> bytes:
        handle, bound = model.handle if model else None, -1 if max_error is None else max_error
        return _core.encode(self._handle, handle, CODINGS.index(coding), quality, -1, bound)

    def encode_at_step(self, model: Model, step: int, overlay: float | None = None) -> bytes:
        """In the lossy photo coding. Given the `overlay`'s quality, a mixed picture gets one."""
        content = CODINGS.index("photo" if overlay is None else "auto")
        return _core.encode(self._handle, model.handle, content, overlay or 0, step, -1)

    def encode_to_size(self, model: Model | None, budget: int, coding: str) -> bytes:
        """`model` is None only for the graphics coding."""
        if is_graphics := self._is_graphics(model, coding):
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
        is_mixed = self._overlay_size(model, coding, 75) > 0
        if is_mixed and (mixed := self._mixed_of_size(model, budget)):
            return mixed
        fitted = self._photo_of_size(model, budget)
        if is_mixed:
            notify(
                "the target size leaves no room to keep the graphics sharp, so all was coded as a photograph"
            )
        if is_graphics:
            notify(f"the picture needs {len(file):,} bytes as graphics, so it was coded as a photograph")
        return fitted

    def encode_to_score(
        self, model: Model | None, target: float, coding: str, shown: Shown | None = None
    ) -> bytes:
        """`model` is None only for the graphics coding. Deep samples are scored as `shown`."""
        graphics = b""
        if self._is_graphics(model, coding):
            graphics, score = rate_control.lowest_quality(
                lambda quality: self._scored(
                    self.encode(None, coding="graphics", quality=quality), None, shown
                ),
                target,
            )
            # An exact one stays, as a mask must. Otherwise a photograph's coding may use the score to spare.
            if model is None or score == 100 or score <= target + rate_control.SCORE_TOLERANCE:
                return graphics
        assert model

        def reach(overlay: float | None) -> tuple[bytes, float]:
            return rate_control.reach(
                lambda step: self._scored(self.encode_at_step(model, step, overlay), model, shown),
                target,
                steps=range(_core.MAX_STEP + 1),
                first=model.step_for(target),
                slope=_SCORE_SLOPE,
            )

        if self._overlay_size(model, coding, target):
            graphics, score = reach(overlay=target)
            if graphics and score <= target + rate_control.SCORE_TOLERANCE:
                return graphics
        photo, _ = reach(overlay=None)
        if photo or graphics:
            return min(filter(None, (graphics, photo)), key=len)
        notify(f"no lossy file scores {target:g}, so the picture was coded exactly")
        return self.encode(default_model("lossless"), coding="photo", max_error=0)

    def _is_graphics(self, model: Model | None, coding: str) -> bool:
        return not model or _core.chooses_graphics(
            self._handle, model.handle, CODINGS.index(coding), 75, -1, -1
        )

    def _overlay_size(self, model: Model, coding: str, quality: float) -> int:
        """0 unless the picture is mixed."""
        return _core.overlay_size(self._handle, model.handle, CODINGS.index(coding), quality, 0, -1)

    def _scored(self, data: bytes, model: Model | None, shown: Shown | None) -> tuple[bytes, float]:
        from isthmus.format.score import ssimulacra2

        file = container.File(data, settings=self._settings)
        if file.header.max_error == 0:
            return data, 100
        original, decoded = self._samples, decoding.decode(file, model, 1).to_array()
        if shown:
            original, decoded = shown(original), shown(decoded.reshape(original.shape))
        return data, ssimulacra2(original, decoded, self._settings)

    def _mixed_of_size(self, model: Model, budget: int) -> bytes:
        """The overlay takes a quality at which both layers fit, and the photograph the bytes that remain.

        It is empty if the overlay is what stands in the way.
        """
        fitting = bisect.bisect(_OVERLAY_QUALITIES, budget, key=lambda q: len(self.encode(model, quality=q)))
        quality = _OVERLAY_QUALITIES[max(fitting - 1, 0)]
        if not fitting:
            least, without = (len(self.encode_at_step(model, _core.MAX_STEP, q)) for q in (quality, None))
            if least > max(budget, without):
                return b""
        return rate_control.fit(
            lambda step: self.encode_at_step(model, step, quality),
            budget,
            fixed=self._overlay_size(model, "auto", quality),
            steps=range(_core.MAX_STEP + 1),
            first=model.step_for(quality),
            slope=_size_slope(model),
        )

    def _photo_of_size(self, model: Model, budget: int) -> bytes:
        fixed, slope = _core.overhead(self._handle), _size_slope(model)
        (low, low_rate), _ = _TYPICAL_BITS_A_PIXEL.items()
        rate = 8 * max(budget - fixed, 1) / math.prod(self._samples.shape[:2])
        return rate_control.fit(
            lambda step: self.encode_at_step(model, step),
            budget,
            fixed=fixed,
            steps=range(_core.MAX_STEP + 1),
            first=model.step_for(low) + math.log(rate / low_rate) / slope,
            slope=slope,
        )


def _size_slope(model: Model) -> float:
    """The rise of log(size) a step code."""
    (low, low_rate), (high, high_rate) = _TYPICAL_BITS_A_PIXEL.items()
    return math.log(high_rate / low_rate) / min(model.step_for(high) - model.step_for(low), -1)


def is_neutral(samples: np.ndarray) -> bool:
    """Whether [height, width, 3 or 4] unsigned samples of 8 or 16 bits have equal red, green and blue."""
    import numpy as np

    return _core.is_neutral(np.require(samples, requirements=("C", "A")), np.iinfo(samples.dtype).max)


def store_jpeg(
    file: bytes,
    model: Model,
    *,
    digest: bytes = b"",
    is_sideways: bool = False,
    is_stripped: bool = False,
    settings: Settings | None = None,
) -> bytes:
    """Any file that starts as a JPEG. The arguments are IsthmusJpeg's."""
    stored, obstacle = _core.store_jpeg(
        file, digest, is_sideways, is_stripped, model.handle, settings or settings_for()
    )
    if obstacle:
        notify(f"the JPEG {obstacle}, so it was stored with little saving")
    return stored
