"""The public routes. Their docstrings become the OpenAPI document."""

from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

import isthmus
from isthmus.format.limits import check_dimensions
from isthmus.format.models import default_model
from isthmus.format.signatures import MEDIA_TYPE
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.output import FORMATS
from isthmus.server import problems, replies, upload
from isthmus.server.admission.connection import until_client_leaves
from isthmus.server.api_key import require_key
from isthmus.server.negotiation import Accept
from isthmus.server.schemas import (
    DEFAULT_TUNE,
    CompressOptions,
    DecompressOptions,
    FileInfo,
    Health,
    ModelInfo,
    Options,
    refuse_repeated,
)
from isthmus.server.service import CurrentService

UPLOAD_PROBLEMS = (408, 413, 415, 422, 503)

unguarded = APIRouter()
guarded = APIRouter(dependencies=[Depends(require_key)], responses=problems.described(401))


@guarded.post(
    "/v1/compress",
    response_class=Response,
    responses=replies.described("The `.isth` file.", [MEDIA_TYPE]) | problems.described(*UPLOAD_PROBLEMS),
    dependencies=[refuse_repeated(CompressOptions)],
    openapi_extra=upload.described("The picture"),
)
async def compress(
    request: Request, options: Annotated[CompressOptions, Query()], service: CurrentService
) -> Response:
    """Compress a picture, to the same bytes as `isthmus compress`."""
    keywords = service.keywords_for(options)
    picture = await service.admit(request)
    async with until_client_leaves(request):
        result = await service.compress(picture.data, keywords)
    service.metrics.count_compression(len(picture.data), len(result.file))
    return replies.file_to_save(result, picture.name, keeps_extension=options.reversible)


@guarded.post(
    "/v1/decompress",
    response_class=Response,
    responses=replies.described(
        "The picture, or the original file.",
        [*(output.media_type for output in FORMATS.values()), "image/gif", replies.ANY_FILE],
    )
    | problems.described(406, *UPLOAD_PROBLEMS),
    dependencies=[refuse_repeated(DecompressOptions)],
    openapi_extra=upload.described("The `.isth` file"),
)
async def decompress(
    request: Request, options: Annotated[DecompressOptions, Query()], service: CurrentService
) -> Response:
    """Decompress a `.isth` file, to the same bytes as `isthmus decompress`."""
    format = options.format or Accept(request).best()
    rendition = Rendition(str(format), **options.model_dump(mode="json", exclude={"format", "model"}))
    model = None if options.model is None else service.catalogue.named(options.model)
    file = await service.admit(request)
    async with until_client_leaves(request):
        result = await service.render(lambda: file.data, rendition, model)
    reply = replies.file_to_save(result, file.name)
    reply.headers["Vary"] = "Accept"
    return reply


@guarded.post(
    "/v1/info",
    response_description="What the file says about itself.",
    responses=problems.described(*UPLOAD_PROBLEMS),
    openapi_extra=upload.described("The `.isth` file"),
)
async def info(request: Request, _: Annotated[Options, Query()], service: CurrentService) -> FileInfo:
    """Verify a `.isth` file's checksums and describe it. It decodes nothing, and does not queue."""
    file = await upload.read_upload(request, service.pool)
    facts = await service.pool.inspect(lambda: isthmus.info(file.data))
    if facts.has_picture:
        check_dimensions(facts.width, facts.height, service.settings.max_pixels)
    model = service.catalogue.with_id(facts.model_id)
    return FileInfo(**asdict(replace(facts, model_name=model.name if model else None)))


@guarded.head("/v1/models", include_in_schema=False)
@guarded.get("/v1/models", response_description="A list of models, the default first.")
async def models(service: CurrentService) -> list[ModelInfo]:
    """List the models that requests may name."""
    default = default_model(DEFAULT_TUNE)
    return [
        ModelInfo(name=name, id=model.id, tune=model.tune, shipped=name in service.catalogue.shipped)
        for name, model in sorted(service.catalogue.by_name.items(), key=lambda item: item[0] != default.name)
    ]


@guarded.head("/metrics", include_in_schema=False)
@guarded.get(
    "/metrics",
    response_class=Response,
    responses={200: {"description": "Prometheus text.", "content": {"text/plain": {}}}},
)
async def metrics(service: CurrentService) -> Response:
    """Report requests, latency, queue wait, work in progress and bytes saved."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@unguarded.head("/health", include_in_schema=False)
@unguarded.get("/health", response_description="The service is up.")
async def health() -> Health:
    """Answer at once, with no key, however busy the pool is."""
    return Health(status="ok")
