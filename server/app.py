"""Putting the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

import isthmus
from isthmus.server import images, page, problems, replies, routes, static_files
from isthmus.server.access_log import AccessLog
from isthmus.server.admission import headers
from isthmus.server.admission.pool import Pool
from isthmus.server.admission.transfer import TransferLimits
from isthmus.server.admission.waiting_room import WaitingRoom
from isthmus.server.caching import RecentResults
from isthmus.server.catalogue import Catalogue
from isthmus.server.metrics import Metrics
from isthmus.server.service import Service
from isthmus.server.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    metrics = Metrics()
    reader = headers.HeaderReader(settings.workers + settings.queue)
    service = Service(
        settings,
        Catalogue(settings.models),
        metrics,
        Pool(settings, metrics),
        reader,
        WaitingRoom(settings, metrics),
        RecentResults(settings.image_cache),
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        headers.warm_up()
        yield
        service.pool.close()

    app = FastAPI(
        title="Isthmus",
        version=isthmus.__version__,
        description="Compress, decompress and deliver pictures. The service writes nothing and fetches no "
        "URLs. If it has an API key, send `Authorization: Bearer KEY`. Errors are "
        "`application/problem+json`.",
        lifespan=lifespan,
        # The stock pages run scripts from another site; static_files.py has one that needs no network.
        docs_url=None,
        redoc_url=None,
        # Behind a proxy, the redirect would name the wrong host or scheme.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.include_router(routes.guarded)
    app.include_router(images.router)
    app.include_router(routes.unguarded)
    if settings.page:
        app.include_router(page.router)
        static_files.install(app)
    problems.install(app)

    # Each is added outside the one before.
    app.add_middleware(TransferLimits, settings=settings, metrics=metrics)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["Authorization", "Content-Type", "If-Match", "If-None-Match"],
            expose_headers=[*replies.HEADERS, "ETag", "Retry-After"],
        )
    app.add_middleware(AccessLog, metrics=metrics)
    return app
