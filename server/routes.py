"""The public routes. Their docstrings become the OpenAPI document."""

from dataclasses import asdict, replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

import isthmus
from isthmus.format import container
from isthmus.format.limits import check_dimensions
from isthmus.format.models import default_model
from isthmus.format.signatures import MEDIA_TYPE
from isthmus.pictures import stored_jpeg
from isthmus.pictures.delivery import Rendition
from isthmus.pictures.output import FORMATS
from isthmus.server import problems, replies, upload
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
)
from isthmus.server.service import CurrentService, refuse_repeated_options

UPLOAD_PROBLEMS = (408, 413, 415, 422, 503)

unguarded = APIRouter()
guarded = APIRouter(dependencies=[Depends(require_key)], responses=problems.described(401))


@guarded.post(
    "/v1/compress",
    response_class=Response,
    responses=replies.described("The `.isth` file.", [MEDIA_TYPE]) | problems.described(*UPLOAD_PROBLEMS),
    dependencies=[Depends(refuse_repeated_options)],
    openapi_extra=upload.described("The picture"),
)
async def compress(
    request: Request, options: Annotated[CompressOptions, Query()], service: CurrentService
) -> Response:
    """Compress a picture, to the same bytes as `isthmus compress`."""
    encode = service.encoder(options)
    picture = await service.admit(request)
    if (options.lossless or options.max_error == 0) and picture.data.startswith(stored_jpeg.START):
        size = await service.pool.inspect(
            partial(stored_jpeg.measure, picture.data, service.settings.max_pixels)
        )
    else:
        size = await service.measure(picture)
    outcome = await service.run(request, size, partial(encode, picture.data))
    service.metrics.count_compression(len(picture.data), len(outcome.value))
    header = container.read_header(outcome.value)  # its size is upright, as the input's may not be
    reply = replies.file_reply(
        outcome.value, MEDIA_TYPE, header.size_at(1), len(picture.data), header.model_id, outcome
    )
    reply.headers["Content-Disposition"] = replies.content_disposition(picture.name, ".isth")
    return reply


@guarded.post(
    "/v1/decompress",
    response_class=Response,
    responses=replies.described(
        "The picture.", [*(output.media_type for output in FORMATS.values()), "image/gif"]
    )
    | problems.described(406, *UPLOAD_PROBLEMS),
    dependencies=[Depends(refuse_repeated_options)],
    openapi_extra=upload.described("The `.isth` file"),
)
async def decompress(
    request: Request, options: Annotated[DecompressOptions, Query()], service: CurrentService
) -> Response:
    """Decompress a `.isth` file, to the same bytes as `isthmus decompress`."""
    format = options.format or Accept(request).best()
    rendition = Rendition(
        str(format), options.scale, options.width, options.height, options.quality, options.strip
    )
    model = None if options.model is None else service.catalogue.named(options.model)
    file = await service.admit(request)
    reply = await service.decompress(request, file.data, rendition, model, file.name)
    reply.headers["Vary"] = "Accept"
    return reply


@guarded.post(
    "/v1/info",
    response_description="What the file says about itself.",
    responses=problems.described(*UPLOAD_PROBLEMS),
    dependencies=[Depends(refuse_repeated_options)],
    openapi_extra=upload.described("The `.isth` file"),
)
async def info(request: Request, _: Annotated[Options, Query()], service: CurrentService) -> FileInfo:
    """Verify a `.isth` file's checksums and describe it. It decodes nothing, and does not queue."""
    file = await upload.read_upload(request, service.pool)
    facts = await service.pool.inspect(lambda: isthmus.info(file.data))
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
