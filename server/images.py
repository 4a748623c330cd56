"""GET /v1/images: the pictures of a stored folder, for browsers and for the caches in front of them."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response

import isthmus
from isthmus.errors import LimitError
from isthmus.format import container
from isthmus.format.container import Header
from isthmus.format.limits import check_dimensions
from isthmus.format.signatures import MEDIA_TYPE
from isthmus.pictures.delivery import ORIGINAL, Rendition
from isthmus.pictures.output import FORMATS
from isthmus.server import caching, links, problems, replies, store
from isthmus.server.admission.connection import until_client_leaves
from isthmus.server.api_key import require_key_unless_public
from isthmus.server.caching import Chosen
from isthmus.server.negotiation import Accept
from isthmus.server.replies import Result
from isthmus.server.schemas import ImageOptions, refuse_repeated
from isthmus.server.service import CurrentService, Service
from isthmus.server.settings import Settings
from isthmus.server.store import Stored

_ROUTE = "/v1/images/{path:path}"
_PHOTO_QUALITIES = {"avif": 60, "webp": 80, "jpeg": 82}

router = APIRouter(dependencies=[Depends(require_key_unless_public)])


@router.head(_ROUTE, include_in_schema=False, dependencies=[refuse_repeated(ImageOptions)])
@router.get(
    _ROUTE,
    response_class=Response,
    responses=replies.described(
        "The picture.", [*(output.media_type for output in FORMATS.values()), MEDIA_TYPE], named=False
    )
    | {304: {"description": "`If-None-Match` has the picture's `ETag`."}}
    | problems.described(401, 403, 404, 406, 412, 413, 415, 422, 503),
    dependencies=[refuse_repeated(ImageOptions)],
)
async def image(
    request: Request,
    path: Annotated[str, Path(description="`2024/a.jpg` finds `2024/a.jpg.isth`, or else `2024/a.isth`.")],
    options: Annotated[ImageOptions, Query()],
    service: CurrentService,
) -> Response:
    """Send a picture from the folder `ISTHMUS_ROOT`, in a format that the client shows."""
    links.check(request, path, options, service.settings)
    try:
        return await _answer(request, path, options, service)
    except store.Replaced:  # while the request waited
        return await _answer(request, path, options, service)


async def _answer(request: Request, path: str, options: ImageOptions, service: Service) -> Response:
    settings = service.settings
    if settings.root is None:
        raise HTTPException(404, "this service has no folder of pictures; ISTHMUS_ROOT sets one")
    stored = await service.pool.inspect(partial(store.find, settings.root, path))
    header = container.read_header(stored.start)
    if not header.has_picture:  # such as a document in an archive
        raise store.NoSuchPicture
    if stored.size > settings.max_bytes:
        raise LimitError(f"the stored file is over the limit of {settings.max_bytes:,} bytes")
    check_dimensions(header.width, header.height, settings.max_pixels)

    rendition, chosen = _choose(header, options, Accept(request), settings, by_name=path == stored.name)
    tag = caching.tag_of(stored, rendition, settings.send_metadata)
    for_caches = caching.headers(settings, tag, chosen)
    if caching.client_has(request, tag):
        return Response(status_code=304, headers=for_caches)
    if rendition or (header.coding == "jpeg" and header.is_original and not settings.send_metadata):
        reply = await _made_once(request, service, stored, rendition)
    else:
        await request.state.transfer.take(stored.size)
        file = await service.pool.inspect(partial(_as_stored, stored, settings.send_metadata))
        reply = replies.file_reply(Result(file, MEDIA_TYPE, header.size_at(1), stored.size, header.model_id))
    reply.headers.update(for_caches)
    return reply


def _choose(
    header: Header, options: ImageOptions, accept: Accept, settings: Settings, *, by_name: bool
) -> tuple[Rendition | None, Chosen]:
    """What to send, with None for the stored file itself. `by_name` says that the link ends in its name."""
    rendition = Rendition(
        "png",  # until one is chosen, which depends on the size
        strip=not settings.send_metadata,
        compact=True,
        texture=False,  # Grain is what the formats below spend most bytes on.
        **options.model_dump(mode="json", exclude={"format", "v", "sig"}),
    )
    size = rendition.size(header)
    graphics = not header.model_id  # That coding alone has no model, and a reversible PNG may have it too.
    is_whole = size == header.size_at(1)
    if options.format:
        is_kept = graphics or (header.coding == options.format == "jpeg" and is_whole)
        return _in_format(rendition, str(options.format), is_kept), Chosen.BY_THE_LINK

    as_it_is = is_whole and options.quality is None
    if as_it_is and by_name:
        return None, Chosen.BY_THE_LINK
    # The stored file has the whole picture, which a link to a smaller size must not unlock.
    if accept.wants_stored(as_it_is=as_it_is) and (as_it_is or not settings.restricts_links):
        return None, Chosen.FOR_ANOTHER_CLIENT
    lossy = accept.best_lossy(max(size), alpha=header.has_alpha)
    suited = accept.best_lossless(max(size)) if graphics else lossy
    if suited is None:
        return _in_format(rendition, accept.best_of_all(max(size)), graphics), Chosen.FOR_ANOTHER_CLIENT
    if graphics and options.quality is None and lossy in _PHOTO_QUALITIES:
        rendition = replace(rendition, lossy_rival=(lossy, _PHOTO_QUALITIES[lossy]))
    return _in_format(rendition, suited, graphics), Chosen.FOR_A_BROWSER


def _in_format(rendition: Rendition, format: str, is_kept_exact: bool) -> Rendition:
    if rendition.quality is None and not is_kept_exact:
        return replace(rendition, format=format, quality=_PHOTO_QUALITIES.get(format))
    return replace(rendition, format=format)


async def _made_once(
    request: Request, service: Service, stored: Stored, rendition: Rendition | None
) -> Response:
    name = stored, rendition

    async def make() -> Result:
        if rendition:
            result = await service.render(stored.read, rendition, has_waited=True)
        else:
            result = await _without_tags(service, stored)
        service.recent.keep(name, result)
        return result

    if result := service.recent.get(name):
        service.metrics.image_cache_hits.inc()
        reply = replies.file_reply(result)
        reply.headers["Server-Timing"] = "cache;desc=hit"
    else:
        async with until_client_leaves(request):
            result = await service.waiting_room.wait_for(name, make)
        reply = replies.file_reply(result)
    request.state.transfer.holds = result
    return reply


def _as_stored(stored: Stored, with_metadata: bool) -> bytes:
    data = stored.read()
    if not with_metadata:
        return container.without_metadata(data)
    isthmus.info(data)  # so that no cache keeps a damaged file
    return data


async def _without_tags(service: Service, stored: Stored) -> Result:
    """A stored JPEG's metadata lies inside it, so it is stored afresh, with the same coefficients."""
    jpeg = await service.render(stored.read, Rendition(ORIGINAL), has_waited=True)
    keywords = {"lossless": True, "strip": True, "max_pixels": service.settings.max_pixels}
    return replace(await service.compress(jpeg.file, keywords, has_waited=True), input_size=stored.size)
