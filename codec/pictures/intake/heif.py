"""What AVIF and HEIC share: checks on their frames, their colour, and what they hold beside the picture."""

import struct
from collections.abc import Iterator

from isthmus.errors import DamagedFileError, LimitError
from isthmus.format.cost import Shape
from isthmus.format.limits import check_dimensions
from isthmus.pictures import cicp
from isthmus.pictures.intake import av1
from isthmus.pictures.intake.boxes import unread
from isthmus.pictures.intake.decoded import Decoded, attachment, several
from isthmus.pictures.intake.heif_items import Container, Item
from isthmus.pictures.intake.limits import MAX_PIECES, Tally

_PICTURES = (b"av01", b"hvc1", b"avc1", b"vvc1", b"jpeg", b"j2k1", b"unci", b"grid", b"iovl", b"iden")
_TOP_BOXES = (b"ftyp", b"etyp", b"meta", b"moov", b"mdat", b"free", b"skip", b"mpvd")
_CANVAS_OFFSETS = {b"grid": 4, b"iovl": 10}  # where these derived pictures state their size again
_ALPHA = (
    b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha",
    b"urn:mpeg:hevc:2015:auxid:1",
    b"urn:mpeg:avc:2015:auxid:1",
)
_PADDING = 128  # Encoders round a frame up to whole blocks.
_MAX_FRAMES = 16  # and sequence headers, for one picture; a layered one has four
_SPARE_PIXELS = 1 << 20


class File:
    def __init__(self, data: bytes, max_pixels: int, format: str) -> None:
        self.data, self._format = data, format
        self._container = container = Container(data, format)
        tracks = [track for track in container.tracks if b"auxl" not in track.references]
        plays_tracks = format == "AVIF" and data[8:12] != b"avif"  # as libavif chooses
        main = tracks[0] if tracks and (plays_tracks or not container.primary) else container.primary
        if main is None or 0 in main.size:
            raise DamagedFileError(f"the {format} is cut short or damaged: it holds no picture")
        self.main, self.size = main, main.size
        check_dimensions(*self.size, max_pixels)

        self._units, self._tiles = Tally(format, "coded units", MAX_PIECES), Tally(format, "tiles")
        self._joined = Tally(format, "bytes in items, which is its own size", len(data))
        self._auxiliaries = [item for item in container.items if main in item.references.get(b"auxl", ())]
        alphas = [item for item in self._auxiliaries if _auxiliary_type(item) in _ALPHA]
        self.sequence = next(iter(self._check(main)), av1.Sequence(self.size, grey=False))
        self.shape = Shape(*self.size, 4, 65535)
        for other in (*alphas, *(container.tracks if main in tracks else ())):
            if other is not main:
                self._check(other)

    def _check(self, root: Item) -> list[av1.Sequence]:
        """The sequence headers of all that is decoded for `root`, none of which is larger than declared."""
        found, waiting = [], [root]
        room = 4 * self.size[0] * self.size[1] + _SPARE_PIXELS
        while waiting:
            item = waiting.pop()
            self._tiles.add(len(item.references.get(b"dimg", ())))
            waiting += item.references.get(b"dimg", ())
            sequences = list(self._sequences(item))
            declared = item.size if all(item.size) else self.size
            for width, height in [sequence.size for sequence in sequences] + _canvas(item):
                if width > declared[0] + _PADDING or height > declared[1] + _PADDING:
                    raise LimitError(
                        f"the {self._format} holds a frame of {width}x{height}, over the limit of the "
                        f"{declared[0]}x{declared[1]} pixels that it declares"
                    )
            room -= declared[0] * declared[1] * (item is not self.main)
            if room < 0:
                raise LimitError(
                    f"the {self._format}'s tiles are over the limit of four times the "
                    f"{self.size[0]}x{self.size[1]} pixels that it declares"
                )
            found += sequences
        return found

    def _sequences(self, item: Item) -> Iterator[av1.Sequence]:
        if len(item.extents) > 1:
            self._joined.add(sum(map(len, item.extents)))
        if item.kind == b"av01":
            stream = item.extents[0] if len(item.extents) == 1 else memoryview(b"".join(item.extents))
            frames = Tally(self._format, "coded frames for one picture", _MAX_FRAMES)
            yield from av1.sequences(stream, self._units, frames)
            yield from av1.sequences(item.properties.get(b"av1C", stream[:0])[4:], self._units, frames)
        elif item.kind == b"hvc1":  # libheif decodes one frame, and holds that to the size that is declared.
            if 0 in item.size:
                raise DamagedFileError(f"the {self._format} is damaged: a part of it declares no size")
            yield av1.Sequence(item.size, grey=item.properties[b"hvcC"][16] & 3 == 0)

    def colour_property(self, name: bytes) -> bytes:
        """A grid may leave its colour to its tiles."""
        items = (self.main, *self.main.references.get(b"dimg", ())[:1])
        return next((bytes(item.properties[name]) for item in items if name in item.properties), b"")

    def code_points(self, has_profile: bool, narrow: bool = False) -> cicp.CodePoints | None:
        """Of the decoded RGB. The container's come first, then the stream's; a profile overrides both."""
        box = self.colour_property(b"nclx")
        stated = struct.unpack_from(">HH", box) if box else (cicp.UNSPECIFIED, cicp.UNSPECIFIED)
        primaries, transfer = (
            min(inner if outer == cicp.UNSPECIFIED else outer, 255)
            for outer, inner in zip(stated, self.sequence.colour or stated, strict=True)
        )
        codes = primaries, transfer, 0, int(not narrow)
        return (
            None if cicp.is_plain_srgb(codes) or (has_profile and transfer not in cicp.HDR_NAMES) else codes
        )

    def finish(self, decoded: Decoded) -> Decoded:
        """Makes grey one channel again, and lists what else the file holds."""
        if self.sequence.grey and decoded.samples.shape[2] > 2:
            decoded.samples = decoded.samples[..., ::3]
        container, name = self._container, self._format
        kinds = [_auxiliary_type(item) for item in self._auxiliaries]
        has_gain_map = any(item.kind == b"tmap" for item in container.items)
        if has_gain_map or any(b"gainmap" in kind for kind in kinds):
            decoded.losses.append(attachment(name, "an HDR gain map"))
        if any(kind not in _ALPHA and b"gainmap" not in kind for kind in kinds):
            decoded.losses.append(attachment(name, "a depth map or matte"))
        if b"mpvd" in container.top:
            decoded.losses.append(attachment(name, "a video"))
        parts = {part for item in container.items for part in item.references.get(b"dimg", ())}
        others = [
            item for item in container.items if item.kind in _PICTURES and item is not container.primary
        ]
        if any(track.frames > 1 for track in container.tracks):
            decoded.losses.append(several(name))
        elif any(item not in parts and not item.references.keys() & {b"auxl", b"thmb"} for item in others):
            decoded.losses.append(attachment(name, "further pictures"))
        shape = self.main.properties.get(b"pasp", b"")
        if shape[:4] != shape[4:8]:
            decoded.dropped.append("the shape of its pixels, which are not square")
        if any(item.kind == b"uri " for item in container.items):
            decoded.dropped.append("metadata of its maker's own kind")
        for box, body in container.top.items():
            decoded.dropped += [] if box in _TOP_BOXES else unread(box, body)
        decoded.srgb = self.colour_property(b"nclx")[:2] == b"\0\1"
        return decoded


def _auxiliary_type(item: Item) -> bytes:
    return bytes(item.properties.get(b"auxC", b"")[4:256]).partition(b"\0")[0]


def _canvas(item: Item) -> list[tuple[int, int]]:
    if item.kind not in _CANVAS_OFFSETS:
        return []
    body = b"".join(extent[:32] for extent in item.extents[:32])
    return [struct.unpack_from(">II" if body[1] & 1 else ">HH", body, _CANVAS_OFFSETS[item.kind])]
