"""What caches are told about a stored picture, what they ask, and the service's own cache of results."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import Hashable
from enum import Enum, auto

import PIL
from fastapi import HTTPException, Request

import isthmus
from isthmus.server.replies import Result
from isthmus.server.settings import Settings
from isthmus.server.store import Stored

_VERSIONS = isthmus.__version__, PIL.__version__  # another release may write other bytes
_ENTRY_BYTES = 2000  # what an entry of the cache takes beside its file, generously
_LARGEST_SHARE = 1 / 8  # of the cache, so that one large picture does not push out a page of small ones


class Chosen(Enum):
    """What chose a reply's format, which decides who else may be given that reply."""

    BY_THE_LINK = auto()
    FOR_A_BROWSER = auto()
    FOR_ANOTHER_CLIENT = auto()


def tag_of(stored: Stored, *options: object) -> str:
    """It follows the content alone, so replicas agree on it, whatever the dates of their files."""
    identity = stored.start, stored.end, stored.size, options, _VERSIONS
    return f'"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"'


def headers(settings: Settings, tag: str, chosen: Chosen) -> dict[str, str]:
    """Some CDNs ignore Vary, and would give every client the reply that the first one negotiated."""
    is_negotiated = chosen is not Chosen.BY_THE_LINK
    may_be_mixed_up = is_negotiated and not settings.cdn_varies
    needs_key = settings.api_key is not None and not settings.public_images
    # Few caches read CDN-Cache-Control, so what would break a page is kept out of every shared one.
    is_private = needs_key or (may_be_mixed_up and chosen is Chosen.FOR_ANOTHER_CLIENT)
    audience = "private" if is_private else "public"
    told = {"ETag": tag, "Cache-Control": f"{audience}, max-age={settings.max_age}"}
    if may_be_mixed_up:
        told["CDN-Cache-Control"] = "no-store"
    # A reply to a request with no Origin lacks the CORS headers, and must not be reused for one that has it.
    if varies := ["Accept"] * is_negotiated + ["Origin"] * bool(settings.allowed_origins):
        told["Vary"] = ", ".join(varies)
    return told


def client_has(request: Request, tag: str) -> bool:
    """Whether to answer 304. As in RFC 9110, If-Match comes first, and only it refuses a weak tag."""
    if "if-match" in request.headers and not _tags_in(request, "if-match") & {"*", tag}:
        raise HTTPException(412, "the picture's ETag is not one of those in If-Match")
    return bool(_tags_in(request, "if-none-match") & {"*", tag, f"W/{tag}"})


def _tags_in(request: Request, header: str) -> set[str]:
    sent = ",".join(request.headers.getlist(header))
    return set(re.findall(r'(?:W/)?"[^"]*"|^\*$', sent))


class RecentResults:
    """A page's visitors seldom come at the very same moment. The least recently used results go first."""

    def __init__(self, limit: int) -> None:
        self._limit, self._total = limit, 0
        self._results: OrderedDict[Hashable, Result] = OrderedDict()

    def get(self, name: Hashable) -> Result | None:
        if name in self._results:
            self._results.move_to_end(name)
        return self._results.get(name)

    def keep(self, name: Hashable, result: Result) -> None:
        if name in self._results or _size(result) > _LARGEST_SHARE * self._limit:
            return
        self._results[name] = result
        self._total += _size(result)
        while self._total > self._limit:
            self._total -= _size(self._results.popitem(last=False)[1])


def _size(result: Result) -> int:
    return len(result.file) + _ENTRY_BYTES
