"""Choosing a reply's format by the Accept header."""

import re
from contextlib import suppress

from fastapi import HTTPException, Request

from isthmus.format.signatures import MEDIA_TYPE
from isthmus.pictures.output import FORMATS

_WEB_FORMATS = ("jpeg", "png", "webp", "avif")  # the most widely read first
# Browsers that cannot show these send `image/*` too.
_ONLY_IF_NAMED = ("avif", "webp")


class Accept:
    def __init__(self, request: Request) -> None:
        entries = ",".join(request.headers.getlist("accept")).lower().split(",")
        self._weights = dict(_weighted(entry) for entry in entries if entry.strip()) or {"*/*": 1}

    def best(self) -> str:
        """The format that is weighed highest; then one that is named outright; then PNG first."""
        best = max(FORMATS, key=lambda name: (self._weight(name), self._names(name)))
        if self._weight(best):
            return best
        if self._weights.get("application/octet-stream"):
            return "png"
        offered = ", ".join(output.media_type for output in FORMATS.values())
        raise HTTPException(406, f"Accept allows none of {offered}")

    def best_for_the_web(self, longest_side: int, *, graphics: bool, alpha: bool) -> str:
        """What suits the picture comes before weights: some browsers weigh PNG above JPEG."""
        suited = ("webp", "png") if graphics else ("avif", "webp", "png" if alpha else "jpeg")
        shown = [name for name in suited if name not in _ONLY_IF_NAMED or self._names(name)]
        for names in shown, _WEB_FORMATS:
            if usable := [n for n in names if self._weight(n) and longest_side <= FORMATS[n].max_side]:
                return max(usable, key=self._weight)
        return self.best()

    def wants_stored(self, *, as_it_is: bool) -> bool:
        """Whether to send the `.isth` file. It has only one size and quality, so for others it comes last."""
        weight, rival = self._weights.get(MEDIA_TYPE, 0), max(map(self._weight, FORMATS))
        return weight > 0 and (weight >= rival if as_it_is else not rival)

    def _names(self, format: str) -> bool:
        return FORMATS[format].media_type in self._weights

    def _weight(self, format: str) -> float:
        kinds = FORMATS[format].media_type, "image/*", "*/*"
        return next((self._weights[kind] for kind in kinds if kind in self._weights), 0)


def _weighted(entry: str) -> tuple[str, float]:
    kind, *parameters = (part.strip() for part in entry.split(";"))
    for parameter in parameters:
        if re.fullmatch(r"q=[01]?(\.[0-9]*)?", parameter):
            with suppress(ValueError):
                return kind, float(parameter[2:])
    return kind, 1
