"""What the routes share, and the steps that several of them take."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends, Request, Response
from starlette.requests import ClientDisconnect

import isthmus
from isthmus.errors import ModelError, OptionError
from isthmus.format import container
from isthmus.format.limits import check_dimensions
from isthmus.format.models import Model
from isthmus.pictures.delivery import Rendition
from isthmus.server import replies
from isthmus.server.catalogue import Catalogue
from isthmus.server.headers import HeaderReader
from isthmus.server.metrics import Metrics
from isthmus.server.pool import Outcome, Pool
from isthmus.server.schemas import CompressOptions
from isthmus.server.settings import Settings
from isthmus.server.upload import Upload, read_upload
from isthmus.system.options import parse_size

T = TypeVar("T")


@dataclass(frozen=True)
class Service:
    settings: Settings
    catalogue: Catalogue
    metrics: Metrics
    pool: Pool
    headers: HeaderReader

    def encoder(self, options: CompressOptions) -> Callable[[bytes, int], bytes]:
        """Check the options, before any upload is read, and give encode(picture, threads)."""
        rivals = {
            "target_size": options.target_size is not None,
            "target_score": options.target_score is not None,
            "lossless": options.lossless,
            "max_error": options.max_error is not None,
        }
        for name, is_given in rivals.items():
            if is_given and options.quality is not None:
                raise OptionError(f"give quality or {name}, not both")
        budget = None if options.target_size is None else parse_size(options.target_size)
        model = None if options.model is None else self.catalogue.named(options.model)
        return lambda picture, threads: isthmus.compress(
            picture,
            model=model,
            threads=threads,
            target_size=budget,
            max_pixels=self.settings.max_pixels,
            **options.model_dump(exclude={"model", "target_size"}, exclude_none=True),
        )

    async def decompress(
        self,
        request: Request,
        data: bytes,
        rendition: Rendition,
        model: Model | None = None,
        name: str | None = None,
    ) -> Response:
        """With the upload's `name`, the reply is one to save."""
        header, max_pixels = container.read_header(data), self.settings.max_pixels
        check_dimensions(header.width, header.height, max_pixels)
        model = model or self.model_for(header)
        deliver = partial(rendition.deliver, data, model=model, max_pixels=max_pixels)
        # A raster coding is decoded whole. So may a thumbnail's alpha be, so only one side is discounted.
        discount = rendition.decoding_scale(header) if header.has_levels else 1
        charge = header.width // discount, header.height
        outcome = await self.run(request, charge, deliver)
        file, size, format = outcome.value
        reply = replies.file_reply(file, format.media_type, size, len(data), header.model_id, outcome)
        if name is not None:
            reply.headers["Content-Disposition"] = replies.content_disposition(name, format.extensions[0])
        return reply

    def model_for(self, header: container.Header) -> Model | None:
        model = self.catalogue.with_id(header.model_id)
        if model is None and header.model_id:
            raise ModelError(f"the file needs model {header.model_id}, which this service has not loaded")
        return model

    async def admit(self, request: Request) -> Upload:
        """Read an upload that is bound for the pool, unless the pool has no place for it."""
        self.pool.refuse_if_full()
        return await read_upload(request, self.pool)

    async def measure(self, upload: Upload) -> tuple[int, int]:
        return await self.headers.measure(upload.data)

    async def run(self, request: Request, size: tuple[int, int], work: Callable[[int], T]) -> Outcome[T]:
        """Run work(threads) in the pool, and leave its queue if the client leaves."""

        async def give_up_with_client(wait: asyncio.Timeout) -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            wait.reschedule(0)

        try:
            async with asyncio.timeout(None) as wait:
                watcher = asyncio.create_task(give_up_with_client(wait))
                try:
                    return await self.pool.run(*size, work)
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise ClientDisconnect from None


async def refuse_repeated_options(request: Request) -> None:
    """A dependency. Proxies and frameworks disagree on which value wins, so none does."""
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if count > 1:
            raise OptionError(f"the option {name!r} is given {count} times; give it once")


async def _service_of(request: Request) -> Service:
    return request.app.state.service


CurrentService = Annotated[Service, Depends(_service_of)]
