"""Writing Ultra HDR: a JPEG followed by the JPEG of its gain map.

The map is announced both in XMP and as ISO 21496-1 has it, since most readers know only one of the two.
"""

import io
import struct

from PIL import Image

from isthmus.format import jpeg
from isthmus.pictures.framing import Frame, Size
from isthmus.pictures.gain_map import parameters
from isthmus.pictures.gain_map.parameters import ISO_NAME, ISO_VERSIONS
from isthmus.pictures.gain_map.stored import GainMap

_APP0, _APP1, _APP2 = 0xE0, 0xE1, 0xE2
_XMP_NAME, _INDEX_NAME = b"http://ns.adobe.com/xap/1.0/\0", b"MPF\0"
_SEGMENT_BYTES = 65533
_LEAST_SIDE = 256  # A map shrinks with its picture, but below this it would blur highlights to save little.
_END_OF_RDF = b"</rdf:RDF>"
_EMPTY_PACKET = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF></x:xmpmeta>'
)
_CONTAINER = "http://ns.google.com/photos/1.0/container/"


def attach(base: bytes, gain_map: GainMap, whole: Size, frame: Frame, quality: int) -> bytes:
    """`base` is a JPEG of ours, of that frame of a picture whose size is `whole`."""
    second = _map_file(gain_map, _framed(gain_map, whole, frame), quality)
    head, packet, rest = _split(base)
    head += _xmp_segment(packet or _EMPTY_PACKET, _directory(len(second)))
    head += _segment(_APP2, ISO_NAME + ISO_VERSIONS)
    size = len(head) + len(_index(0, 0, 0)) + len(rest)
    origin = len(head) + len(_segment(_APP2, _INDEX_NAME))  # from which the index counts
    return b"".join([head, _index(size, len(second), size - origin), rest, second])


def _framed(gain_map: GainMap, whole: Size, frame: Frame) -> Image.Image:
    samples = gain_map.samples
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    if frame.size == whole:
        return image
    across, down = image.width / whole[0], image.height / whole[1]
    share = min(max(across, _LEAST_SIDE / max(frame.size)), 1)
    size = max(round(frame.size[0] * share), 1), max(round(frame.size[1] * share), 1)
    left, top, right, bottom = frame.box
    box = left * across, top * down, min(right * across, image.width), min(bottom * down, image.height)
    return image.resize(size, Image.Resampling.BILINEAR, box)  # Ringing would draw halos round lights.


def _map_file(gain_map: GainMap, image: Image.Image, quality: int) -> bytes:
    file = io.BytesIO()
    image.save(file, "jpeg", quality=quality, subsampling=0, icc_profile=gain_map.icc_profile)
    head, _, rest = _split(file.getvalue())
    numbers = gain_map.parameters
    return (
        head
        + _xmp_segment(_EMPTY_PACKET, numbers.to_xmp())
        + _segment(_APP2, ISO_NAME + numbers.to_iso())
        + rest
    )


def _split(file: bytes) -> tuple[bytes, bytes, bytes]:
    """Its start, up to the end of JFIF's and EXIF's segments; its XMP packet; and all the rest."""
    head_end = len(jpeg.START)
    for marker, start, end in jpeg.segments(file):
        if marker == _APP1 and file.startswith(_XMP_NAME, start + 4):
            packet = file[start + 4 + len(_XMP_NAME) : end]
            return file[:head_end], packet, file[head_end:start] + file[end:]
        if marker in (_APP0, _APP1) and start == head_end:
            head_end = end
    return file[:head_end], b"", file[head_end:]


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def _xmp_segment(packet: bytes, description: str) -> bytes:
    """A packet that cannot take the description stays as it is, which leaves the ISO segments to say it."""
    body = _XMP_NAME + packet.replace(_END_OF_RDF, description.encode() + _END_OF_RDF, 1)
    return _segment(_APP1, body if len(body) <= _SEGMENT_BYTES else _XMP_NAME + packet)


def _directory(map_size: int) -> str:
    items = "".join(
        f'<rdf:li rdf:parseType="Resource"><Container:Item {facts} Item:Mime="image/jpeg"/></rdf:li>'
        for facts in ('Item:Semantic="Primary"', f'Item:Semantic="GainMap" Item:Length="{map_size}"')
    )
    return parameters.description(
        f' xmlns:Container="{_CONTAINER}" xmlns:Item="{_CONTAINER}item/"',
        f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>",
    )


def _index(base_size: int, map_size: int, map_offset: int) -> bytes:
    """The Multi-Picture Format's (CIPA DC-007): a TIFF directory of three tags, and an entry a picture."""
    long, undefined, primary_picture = 4, 7, 0x030000
    entries = struct.pack(">III4xIII4x", primary_picture, base_size, 0, 0, map_size, map_offset)
    directory = struct.pack(">4sIH", b"MM\0*", 8, 3)
    directory += struct.pack(">HHI4s", 0xB000, undefined, 4, b"0100")  # the version
    directory += struct.pack(">HHII", 0xB001, long, 1, 2)  # the number of pictures
    directory += struct.pack(">HHII4x", 0xB002, undefined, len(entries), len(directory) + 16)
    return _segment(_APP2, _INDEX_NAME + directory + entries)
