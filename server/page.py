"""The routes that only the page uses. They are not part of the API."""

from threading import Event
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from PIL import Image
from pydantic import Field

from isthmus.errors import LimitError
from isthmus.pictures import intake
from isthmus.pictures.output import FORMATS, render
from isthmus.server import peers, replies
from isthmus.server.admission.connection import until_client_leaves
from isthmus.server.admission.pool import Allowance, Cost
from isthmus.server.api_key import require_key
from isthmus.server.replies import Result
from isthmus.server.schemas import Options, refuse_repeated
from isthmus.server.service import CurrentService, Service
from isthmus.system.notices import collect_notices

# Bytes a pixel. The library cannot know what Pillow's encoders take, and libaom takes the most.
_MEMORY_TO_SHOW, _MEMORY_TO_COMPARE = 40, 100

router = APIRouter(include_in_schema=False, dependencies=[Depends(require_key)])


class PeerOptions(Options):
    format: peers.Name
    size: int = Field(ge=1, le=2**40)
    graphics: bool = False


@router.post("/page/original")
async def original(request: Request, service: CurrentService) -> Response:
    """What the codec is given, as PNG. A browser may turn, animate or not read the file itself."""
    upload = await service.admit(request)

    def work(allowance: Allowance) -> bytes:
        image = _as_the_codec_sees_it(upload.data, service.settings.max_pixels)
        return render(image, "png", allowance["threads"])

    cost = await _cost(service, upload.data, _MEMORY_TO_SHOW, "shown")
    async with until_client_leaves(request):
        outcome = await service.pool.run(cost, work)
    return Response(outcome.value, media_type="image/png")


@router.post("/page/peer", dependencies=[refuse_repeated(PeerOptions)])
async def peer(
    request: Request, options: Annotated[PeerOptions, Query()], service: CurrentService
) -> Response:
    """The picture in another format, as near to `size` bytes as that goes."""
    upload, abandoned = await service.admit(request), Event()

    def work(allowance: Allowance) -> tuple[peers.Peer, tuple[int, int]]:
        image = _as_the_codec_sees_it(upload.data, service.settings.max_pixels)
        found = peers.at_size(
            image,
            options.format,
            options.size,
            graphics=options.graphics,
            threads=allowance["threads"],
            abandoned=abandoned,
        )
        return found, image.size

    cost = await _cost(service, upload.data, _MEMORY_TO_COMPARE, "compared")
    try:
        async with until_client_leaves(request):
            outcome = await service.pool.run(cost, work)
    finally:
        abandoned.set()
    found, size = outcome.value
    media_type = FORMATS[options.format].media_type
    reply = replies.file_reply(Result(found.file, media_type, size, len(upload.data), outcome=outcome))
    reply.headers.update({"Isthmus-Setting": found.setting, "Isthmus-Fit": found.fit})
    return reply


async def _cost(service: Service, data: bytes, memory_a_pixel: int, done: str) -> Cost:
    shape = await service.headers.measure(data, {"max_pixels": service.settings.max_pixels})
    pixels, most = shape.width * shape.height, service.settings.max_memory // memory_a_pixel
    if pixels > most:
        raise LimitError(f"pictures of over {most:,} pixels are not {done}")
    return Cost(pixels, memory_a_pixel * pixels)


def _as_the_codec_sees_it(data: bytes, max_pixels: int) -> Image.Image:
    with collect_notices():  # /v1/compress gives those that apply
        picture = intake.read(data, max_pixels=max_pixels, strip=True)
    samples = picture.samples
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    image.info.update(picture.metadata.to_info().items())
    return image
