"""Choosing a reply's format by the Accept header."""

import re
from collections.abc import Iterable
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

    def best_lossy(self, longest_side: int, *, alpha: bool) -> str | None:
        """For a photograph in a browser. JPEG would lose its transparency, so that falls back on PNG."""
        return self._best_shown(("avif", "webp", "png" if alpha else "jpeg"), longest_side)

    def best_lossless(self, longest_side: int) -> str | None:
        return self._best_shown(("webp", "png"), longest_side)

    def best_of_all(self, longest_side: int) -> str:
        """For a client that takes no format that suits the picture."""
        return self._heaviest(_WEB_FORMATS, longest_side) or self.best()

    def wants_stored(self, *, as_it_is: bool) -> bool:
        """Whether to send the `.isth` file. It has only one size and quality, so for others it comes last."""
        weight, rival = self._weights.get(MEDIA_TYPE, 0), max(map(self._weight, FORMATS))
        return weight > 0 and (weight >= rival if as_it_is else not rival)

    def _best_shown(self, suited: Iterable[str], longest_side: int) -> str | None:
        """What suits the picture comes before weights: some browsers weigh PNG above JPEG."""
        shown = [name for name in suited if name not in _ONLY_IF_NAMED or self._names(name)]
        return self._heaviest(shown, longest_side)

    def _heaviest(self, formats: Iterable[str], longest_side: int) -> str | None:
        usable = [name for name in formats if self._weight(name) and longest_side <= FORMATS[name].max_side]
        return max(usable, key=self._weight, default=None)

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
