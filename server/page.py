"""The routes that only the page uses. They are not part of the API."""

from threading import Event
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from PIL import Image
from pydantic import Field

from isthmus.errors import LimitError
from isthmus.pictures import intake
from isthmus.pictures.output import FORMATS, render
from isthmus.server import peers, replies
from isthmus.server.api_key import require_key
from isthmus.server.schemas import Options
from isthmus.server.service import CurrentService, refuse_repeated_options
from isthmus.system.notices import collect_notices

router = APIRouter(
    include_in_schema=False, dependencies=[Depends(require_key), Depends(refuse_repeated_options)]
)


class PeerOptions(Options):
    format: peers.Name
    size: int = Field(ge=1, le=2**40)
    graphics: bool = False


@router.post("/page/original")
async def original(request: Request, service: CurrentService) -> Response:
    """What the codec is given, as PNG. A browser may turn, animate or not read the file itself."""
    upload = await service.admit(request)

    def work(threads: int) -> bytes:
        return render(_as_the_codec_sees_it(upload.data, service.settings.max_pixels), "png", threads)

    outcome = await service.run(request, await service.measure(upload), work)
    return Response(outcome.value, media_type="image/png")


@router.post("/page/peer")
async def peer(
    request: Request, options: Annotated[PeerOptions, Query()], service: CurrentService
) -> Response:
    """The picture in another format, as near to `size` bytes as that goes."""
    upload, abandoned = await service.admit(request), Event()

    def work(threads: int) -> tuple[peers.Peer, tuple[int, int]]:
        image = _as_the_codec_sees_it(upload.data, service.settings.max_pixels)
        found = peers.at_size(
            image,
            options.format,
            options.size,
            graphics=options.graphics,
            threads=threads,
            abandoned=abandoned,
        )
        return found, image.size

    width, height = await service.measure(upload)
    # Charged twice over: several copies of the picture are alive while a peer encodes it.
    if 2 * width * height > service.settings.pixels_in_flight:
        raise LimitError(
            f"pictures of over {service.settings.pixels_in_flight // 2:,} pixels are not compared"
        )
    try:
        outcome = await service.run(request, (2 * width, height), work)
    finally:
        abandoned.set()
    found, size = outcome.value
    reply = replies.file_reply(
        found.file, FORMATS[options.format].media_type, size, len(upload.data), "", outcome
    )
    reply.headers.update({"Isthmus-Setting": found.setting, "Isthmus-Fit": found.fit})
    return reply


def _as_the_codec_sees_it(data: bytes, max_pixels: int) -> Image.Image:
    with collect_notices():  # /v1/compress gives those that apply
        picture = intake.read(data, max_pixels=max_pixels, strip=True)
    colour = np.repeat(picture.colour, 3, axis=2) if picture.neutral else picture.colour
    samples = colour if picture.alpha is None else np.dstack([colour, picture.alpha])
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    image.info.update(picture.metadata.to_info().items())
    return image
