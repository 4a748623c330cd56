"""GET /v1/images: the pictures of a stored folder, for browsers and for the caches in front of them."""

import hashlib
import io
import re
from functools import partial
from typing import Annotated, BinaryIO

import PIL
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response

import isthmus
from isthmus.format import container
from isthmus.format.container import Header
from isthmus.format.limits import check_dimensions
from isthmus.format.models import Model
from isthmus.format.signatures import MEDIA_TYPE
from isthmus.pictures import delivery
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.output import FORMATS
from isthmus.server import problems, replies
from isthmus.server.api_key import require_key_unless_public
from isthmus.server.negotiation import Accept
from isthmus.server.schemas import ImageOptions
from isthmus.server.service import CurrentService, refuse_repeated_options
from isthmus.server.settings import Settings
from isthmus.server.store import open_picture

_ROUTE = "/v1/images/{path:path}"
_PHOTO_QUALITIES = {"avif": 60, "webp": 80, "jpeg": 82}
_VERSIONS = isthmus.__version__, PIL.__version__  # another release may write other bytes
_TAIL_BYTES = 16

router = APIRouter(dependencies=[Depends(require_key_unless_public), Depends(refuse_repeated_options)])


@router.head(_ROUTE, include_in_schema=False)
@router.get(
    _ROUTE,
    response_class=Response,
    responses=replies.described(
        "The picture.", [*(output.media_type for output in FORMATS.values()), MEDIA_TYPE], named=False
    )
    | {304: {"description": "`If-None-Match` has the picture's `ETag`."}}
    | problems.described(401, 404, 406, 413, 415, 422, 503),
)
async def image(
    request: Request,
    path: Annotated[str, Path(description="Such as `2024/a.jpg`, for the file `2024/a.jpg.isth`.")],
    options: Annotated[ImageOptions, Query()],
    service: CurrentService,
) -> Response:
    """Send a picture from the folder `ISTHMUS_ROOT`, in a format that the client shows."""
    settings, pool = service.settings, service.pool
    if settings.root is None:
        raise HTTPException(404, "this service has no folder of pictures; ISTHMUS_ROOT sets one")
    with await pool.inspect(partial(open_picture, settings.root, path)) as file:
        start, end, size = await pool.inspect(partial(_ends, file))
        header = container.read_header(start)
        check_dimensions(header.width, header.height, settings.max_pixels)
        rendition = _rendition(header, options, Accept(request), strip=not settings.send_metadata)
        # The file ends in a checksum of all of it. So replicas agree on the tag, whatever their dates.
        identity = start, end, size, rendition, settings.send_metadata, _VERSIONS
        tag = f'"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"'
        caching = {"ETag": tag, **_caching(settings, negotiated=options.format is None)}
        if _has_tag(request, tag):
            return Response(status_code=304, headers=caching)
        hides_jpeg_tags = header.coding == "jpeg" and not settings.send_metadata
        if rendition or hides_jpeg_tags:
            pool.refuse_if_full()
        await request.state.transfer.take(size, "the stored file")
        data = await pool.inspect(partial(file.read, size))

    if rendition:
        reply = await service.decompress(request, data, rendition)
    elif hides_jpeg_tags:
        work = partial(_without_tags, data, service.model_for(header), settings.max_pixels)
        outcome = await service.run(request, header.size_at(1), work)
        reply = replies.file_reply(
            outcome.value, MEDIA_TYPE, header.size_at(1), size, header.model_id, outcome
        )
    else:
        stored = await pool.inspect(partial(_as_stored, data, settings.send_metadata))
        reply = replies.file_reply(stored, MEDIA_TYPE, header.size_at(1), size, header.model_id)
    reply.headers.update(caching)
    return reply


def _ends(file: BinaryIO) -> tuple[bytes, bytes, int]:
    """The first bytes, the last, and the size."""
    start, size = file.read(container.MAX_HEADER_BYTES), file.seek(0, io.SEEK_END)
    file.seek(max(0, size - _TAIL_BYTES))
    end = file.read(_TAIL_BYTES)
    file.seek(0)
    return start, end, size


def _rendition(header: Header, options: ImageOptions, accept: Accept, *, strip: bool) -> Rendition | None:
    """None for the stored file itself."""
    full_size, graphics = header.size_at(1), header.coding == "graphics"
    size = delivery.fit_inside(full_size, options.width, options.height)
    if options.format is None and accept.wants_stored(as_it_is=size == full_size and options.quality is None):
        return None
    format = options.format or accept.best_for_the_web(max(size), graphics=graphics, alpha=header.has_alpha)
    is_kept = graphics or (header.coding == options.format == "jpeg" and size == full_size)
    quality = _PHOTO_QUALITIES.get(format) if options.quality is None and not is_kept else options.quality
    return Rendition(str(format), 1, options.width, options.height, quality, strip, compact=True)


def _as_stored(data: bytes, with_metadata: bool) -> bytes:
    if not with_metadata:
        return container.without_metadata(data)
    isthmus.info(data)  # so that no cache keeps a damaged file
    return data


def _without_tags(data: bytes, model: Model | None, max_pixels: int, threads: int) -> bytes:
    """A stored JPEG's metadata lies inside it, so it is stored afresh, with the same coefficients."""
    if not container.File(data).header.is_original:
        return data
    jpeg = isthmus.restore(data, model=model, threads=threads, max_pixels=max_pixels)
    return isthmus.compress(
        jpeg, lossless=True, strip=True, model=model, threads=threads, max_pixels=max_pixels
    )


def _caching(settings: Settings, *, negotiated: bool) -> dict[str, str]:
    audience = "public" if settings.api_key is None or settings.public_images else "private"
    headers = {"Cache-Control": f"{audience}, max-age={settings.max_age}"}
    # A reply to a request with no Origin lacks the CORS headers, and must not be reused for one that has it.
    if varies := ["Accept"] * negotiated + ["Origin"] * bool(settings.allowed_origins):
        headers["Vary"] = ", ".join(varies)
    return headers


def _has_tag(request: Request, tag: str) -> bool:
    """RFC 9110's weak comparison, since proxies put `W/` before a tag."""
    sent = ",".join(request.headers.getlist("if-none-match"))
    return sent.strip() == "*" or tag in re.findall(r'"[^"]*"', sent)
