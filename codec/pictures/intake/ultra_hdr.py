"""Finding the gain map among the pictures that follow an Ultra HDR JPEG."""

from contextlib import suppress

from isthmus.errors import IsthmusError
from isthmus.format import jpeg
from isthmus.format.cost import Shape
from isthmus.pictures.gain_map import parameters
from isthmus.pictures.gain_map.parameters import ISO_NAME, NAMESPACE, Parameters
from isthmus.pictures.gain_map.stored import GainMap
from isthmus.pictures.intake import files
from isthmus.pictures.intake.decoded import Request
from isthmus.pictures.intake.limits import Tally
from isthmus.system.notices import collect_notices

_START = b"\xff\xd8\xff"
_APP1, _APP2 = 0xE1, 0xE2
_MOST_PICTURES = 8  # that are looked at


def may_hold_gain_map(data: bytes) -> bool:
    return data.startswith(_START) and (ISO_NAME in data or NAMESPACE.encode() in data)


def take_gain_map(trailer: bytes, picture: Shape) -> tuple[GainMap | None, bytes]:
    """The map, and what is left of the trailer. One that is damaged or of another kind is left in it."""
    end = 0
    with suppress(IsthmusError, ValueError), collect_notices():
        for _ in range(_MOST_PICTURES):
            start = trailer.index(_START, end)
            numbers, end = _walk(trailer, start)
            if numbers:
                return _read(trailer[start:end], numbers, picture), trailer[:start] + trailer[end:]
    return None, trailer


def _walk(data: bytes, offset: int) -> tuple[Parameters | None, int]:
    """The parameters of the JPEG at `offset`, if it has any, and where it ends."""
    block, packet, tally, end = b"", b"", Tally("JPEG", "segments"), len(data)
    for marker, start, end in jpeg.segments(data, offset + len(jpeg.START)):
        tally.add()
        body = data[start + 4 : end]
        if marker == _APP2 and body.startswith(ISO_NAME):
            block = body.removeprefix(ISO_NAME)
        elif marker == _APP1 and NAMESPACE.encode() in body:
            packet = body.partition(b"\0")[2]
    if block:
        return parameters.from_iso(block), end
    return parameters.from_xmp(packet) if packet else None, end


def _read(file: bytes, numbers: Parameters, picture: Shape) -> GainMap:
    """No larger than the picture, so that the picture's limits hold for it too."""
    shape = files.measure(file, picture.width * picture.height)
    if any(own > most for own, most in zip(shape, picture, strict=True)):
        raise ValueError("the map is larger than its picture")
    decoded = files.decode(file, Request(picture.width * picture.height))
    return GainMap(decoded.samples, numbers, decoded.metadata.icc_profile)
