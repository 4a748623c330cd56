"""The browser pages, and the routes under /page that only they use, which are not part of the API."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from threading import Event
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from PIL import Image

import isthmus
from isthmus.errors import LimitError
from isthmus.pictures import intake
from isthmus.pictures.output import render
from isthmus.server import peers
from isthmus.server.api_key import require_key
from isthmus.server.schemas import CompressOptions
from isthmus.server.service import CurrentService, refuse_repeated_options

_STATIC = Path(__file__).parent / "static"
# Not guessed: on some systems `mimetypes` calls a script text/plain, which browsers will not run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGES = {"index.html": "/", "docs.html": "/docs"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_CHECKS = [Depends(require_key), Depends(refuse_repeated_options)]

router = APIRouter(include_in_schema=False)


def _serving(file: Path) -> Callable[[], Awaitable[Response]]:
    content = file.read_bytes()

    async def static_file() -> Response:
        return Response(content, headers=_HEADERS, media_type=_MEDIA_TYPES[file.suffix])

    return static_file


for _file in _STATIC.iterdir():
    if _file.suffix in _MEDIA_TYPES:
        _path = _PAGES.get(_file.name, f"/static/{_file.name}")
        router.add_api_route(_path, _serving(_file), methods=["GET", "HEAD"])


@router.post("/page/original", dependencies=_CHECKS)
async def original(request: Request, service: CurrentService) -> Response:
    """A picture that the browser cannot read, as PNG."""
    upload = await service.admit(request)

    def work(threads: int) -> bytes:
        return render(_as_the_codec_sees_it(upload.data, service.settings.max_pixels), "png", threads)

    outcome = await service.run(request, await service.measure(upload), work)
    return Response(outcome.value, media_type="image/png")


@router.post("/page/compare", dependencies=_CHECKS)
async def compare(
    request: Request, options: Annotated[CompressOptions, Query()], service: CurrentService
) -> list[peers.Coded]:
    """Size and PSNR of the picture in Isthmus and in its peers."""
    encode = service.encoder(request, options)
    upload = await service.admit(request)
    max_pixels, abandoned = service.settings.max_pixels, Event()

    def work(threads: int) -> list[peers.Coded]:
        data = encode(upload.data, threads)
        model = service.catalogue.with_id(isthmus.info(data).model_id)
        decoded = isthmus.decompress(data, model=model, threads=threads, max_pixels=max_pixels)
        before = _as_the_codec_sees_it(upload.data, max_pixels)
        before.info = {}
        return peers.compare(before, decoded, len(data), threads, abandoned)

    width, height = await service.measure(upload)
    # Charged twice over: several copies of the picture are alive while a peer encodes it.
    if 2 * width * height > service.settings.pixels_in_flight:
        raise LimitError(f"the picture is over {service.settings.pixels_in_flight // 2:,} pixels")
    try:
        return (await service.run(request, (2 * width, height), work)).value
    finally:
        abandoned.set()


def _as_the_codec_sees_it(data: bytes, max_pixels: int) -> Image.Image:
    picture = intake.read(data, max_pixels=max_pixels, strip=True)
    colour = np.repeat(picture.colour, 3, axis=2) if picture.neutral else picture.colour
    samples = colour if picture.alpha is None else np.dstack([colour, picture.alpha])
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    image.info.update(picture.metadata.to_info().items())
    return image
