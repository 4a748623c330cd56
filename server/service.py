"""What the routes share, and the two kinds of work that they give the pool: compressing and rendering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request

import isthmus
from isthmus.api import Compression
from isthmus.errors import LimitError, ModelError, OptionError
from isthmus.format import container
from isthmus.format.limits import check_dimensions
from isthmus.format.models import Model
from isthmus.format.signatures import MEDIA_TYPE
from isthmus.pictures.delivery import Delivered, Rendition
from isthmus.server.admission.headers import HeaderReader
from isthmus.server.admission.pool import Allowance, Cost, Pool
from isthmus.server.admission.waiting_room import WaitingRoom
from isthmus.server.caching import RecentResults
from isthmus.server.catalogue import Catalogue
from isthmus.server.metrics import Metrics
from isthmus.server.replies import Result
from isthmus.server.schemas import CompressOptions
from isthmus.server.settings import Settings
from isthmus.server.upload import Upload, read_upload

Keywords = dict[str, Any]  # of `isthmus.compress`


@dataclass(frozen=True)
class Service:
    settings: Settings
    catalogue: Catalogue
    metrics: Metrics
    pool: Pool
    headers: HeaderReader
    waiting_room: WaitingRoom[Result]
    recent: RecentResults

    async def admit(self, request: Request) -> Upload:
        """Read an upload that is bound for the pool, unless the pool has no place for it."""
        self.pool.refuse_if_full()
        return await read_upload(request, self.pool)

    def keywords_for(self, options: CompressOptions) -> Keywords:
        """Checked, so that a wrong option is refused before any upload is read."""
        keywords = options.model_dump(mode="json", exclude_defaults=True)
        for rival in "target_size", "target_score", "lossless", "max_error":
            if rival in keywords and "quality" in keywords:
                raise OptionError(f"give quality or {rival}, not both")
        if options.model is not None:
            keywords["model"] = self.catalogue.named(options.model)
        keywords["max_pixels"] = self.settings.max_pixels
        Compression(**keywords)
        return keywords

    async def compress(self, data: bytes, keywords: Keywords, *, has_waited: bool = False) -> Result:
        compression = Compression(**keywords, threads=self.settings.workers)
        if compression.reversible:
            # The estimate searches all of the file for pictures, which is work enough to queue for.
            found = await self.pool.run(Cost(0, len(data)), lambda _: compression.memory(data), has_waited)
            cost, has_waited = Cost(0, found.value), True
        else:
            # A model cannot be sent to the process that reads headers. All it decides there is the coding.
            sent = keywords | {"model": None, "coding": "photo"} if "model" in keywords else keywords
            shape = await self.headers.measure(data, sent)
            memory = await self.pool.inspect(partial(compression.memory, data, shape))
            cost = Cost(shape.width * shape.height, memory)
        outcome = await self.pool.run(
            cost, lambda allowance: isthmus.compress(data, **keywords, **allowance), has_waited
        )
        header = container.read_header(outcome.value)  # its size is upright, as the input's may not be
        size = header.size_at(1) if header.has_picture else None
        return Result(outcome.value, MEDIA_TYPE, size, len(data), header.model_id, outcome)

    async def render(
        self,
        read: Callable[[], bytes],
        rendition: Rendition,
        model: Model | None = None,
        *,
        has_waited: bool = False,
    ) -> Result:
        """`read` gives the `.isth` file. It is called again for the work, so that a wait need not hold it."""
        max_pixels, workers = self.settings.max_pixels, self.settings.workers

        def estimate() -> tuple[container.Header, Model | None, int]:
            data = read()
            header = container.read_header(data)
            check_dimensions(header.width, header.height, max_pixels)
            needed = model or self._model_for(header)
            if header.coding == "jpeg" or rendition.restores(header):
                self._check_restored_size(container.File(data).restored_size())
            return header, needed, rendition.memory(data, workers, model=needed, max_pixels=max_pixels)

        header, model, memory = await self.pool.inspect(estimate)

        def work(allowance: Allowance) -> Delivered:
            return rendition.deliver(read(), model=model, max_pixels=max_pixels, **allowance)

        # An upload is on the account of bytes in flight, but a stored file is not.
        cost = Cost(header.width * header.height, memory + has_waited * header.size)
        outcome = await self.pool.run(cost, work, has_waited)
        file, picture_size, format = outcome.value
        size = picture_size if header.has_picture else None
        return Result(
            file, format.media_type, size, header.size, header.model_id, outcome, format.extensions[0]
        )

    def _check_restored_size(self, size: int) -> None:
        """A small file can hold a very large one. This admits any JPEG whose stored file may be uploaded."""
        if size > (limit := 2 * self.settings.max_bytes):
            raise LimitError(f"the file holds one of {size:,} bytes, which is over the limit of {limit:,}")

    def _model_for(self, header: container.Header) -> Model | None:
        model = self.catalogue.with_id(header.model_id)
        if model is None and header.model_id:
            raise ModelError(f"the file needs model {header.model_id}, which this service has not loaded")
        return model


async def _service_of(request: Request) -> Service:
    return request.app.state.service


CurrentService = Annotated[Service, Depends(_service_of)]
