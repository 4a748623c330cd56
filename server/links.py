"""Which links to stored pictures are honoured, so that a public site cannot be made to render every width."""

import hashlib
import hmac

from fastapi import HTTPException, Request

from isthmus.server.schemas import ImageOptions
from isthmus.server.settings import Settings

_UNSIGNED = ("sig", "v")
_LISTED_DPRS = (1, 1.5, 2, 3)


def check(request: Request, path: str, options: ImageOptions, settings: Settings) -> None:
    """With both a key and a list of sizes, a link needs to satisfy only one of them."""
    if settings.signing_key and options.sig is not None:
        expected = _signature(request, path, settings.signing_key.get_secret_value())
        if not hmac.compare_digest(options.sig.encode(), expected.encode()):
            raise HTTPException(403, "the link's signature does not match its path and options")
    elif settings.image_sizes:
        _check_against_list(options, settings)
    elif settings.signing_key:
        raise HTTPException(403, "the link must be signed, with the option 'sig'")


def _signature(request: Request, path: str, key: str) -> str:
    """Of the options as they are written, so that whoever signs need not know how they are parsed."""
    names = sorted(name for name in request.query_params if name in ImageOptions.model_fields)
    query = "&".join(f"{name}={request.query_params[name]}" for name in names if name not in _UNSIGNED)
    return hmac.new(key.encode(), f"{path}?{query}".encode(), hashlib.sha256).hexdigest()


def _check_against_list(options: ImageOptions, settings: Settings) -> None:
    """Every other option has only a few values."""
    size = _as_listed(options.width, options.height)
    if size not in settings.allowed_sizes:
        raise HTTPException(403, f"the size {size} is not one of {', '.join(settings.allowed_sizes)}")
    if options.dpr not in _LISTED_DPRS:
        raise HTTPException(403, f"dpr must be one of {', '.join(map(str, _LISTED_DPRS))} on this service")
    if options.quality is not None:
        raise HTTPException(403, "only a signed link may choose the quality on this service")


def _as_listed(width: int | None, height: int | None) -> str:
    if height:
        return f"{width or ''}x{height}"
    return str(width or "full")
