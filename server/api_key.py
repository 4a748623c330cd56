"""The check on ISTHMUS_API_KEY, a dependency that runs before a route reads its body."""

import hashlib
import hmac
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from isthmus.server.service import CurrentService

_BEARER = HTTPBearer(auto_error=False, description="Needed only when the service has ISTHMUS_API_KEY set.")
_Sent = Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]


async def require_key(service: CurrentService, sent: _Sent) -> None:
    key = service.settings.api_key
    if key is None:
        return
    if sent is None:
        detail = "send the API key as 'Authorization: Bearer KEY'"
    elif hmac.compare_digest(_digest(sent.credentials), _digest(key.get_secret_value())):
        return
    else:
        detail = "the API key is wrong"
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def require_key_unless_public(service: CurrentService, sent: _Sent) -> None:
    if not service.settings.public_images:
        await require_key(service, sent)


def _digest(text: str) -> bytes:
    """Digests are of one length, so that the time taken tells nothing of the key's."""
    return hashlib.sha256(text.encode()).digest()
