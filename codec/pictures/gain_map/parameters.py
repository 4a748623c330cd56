"""The numbers that turn a gain map's samples into gains, in ISO 21496-1's binary form and in Ultra HDR's XMP.

Gains and headrooms are in stops. A reader raises ValueError for what it cannot use, which includes a map that
leads from HDR down to an ordinary picture.
"""

import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

NAMESPACE = "http://ns.adobe.com/hdr-gain-map/1.0/"
ISO_NAME = b"urn:iso:std:iso:ts:21496:-1\0"  # of a JPEG's segment
ISO_VERSIONS = bytes(4)  # the least that a reader needs, and the writer's

_THREE_CHANNELS, _IN_BASE_COLOURS = 0x80, 0x40
_ONE_DENOMINATOR, _BACKWARD = 0x08, 0x04  # from the standard's drafts, which libultrahdr follows
_LARGEST, _DENOMINATOR = 100, 1 << 24  # their product fits 31 bits
# In the order of a Channel, with the defaults.
_PROPERTIES = {"GainMapMin": 0, "GainMapMax": None, "Gamma": 1, "OffsetSDR": 1 / 64, "OffsetHDR": 1 / 64}


class Channel(NamedTuple):
    least_gain: float
    most_gain: float
    gamma: float
    base_offset: float
    hdr_offset: float


@dataclass(frozen=True)
class Parameters:
    base_headroom: float  # a screen with no more than this shows the base picture
    hdr_headroom: float  # and one with this much applies all of the gain
    channels: tuple[Channel, ...]  # one, or three
    in_base_colours: bool = True  # or else the gains apply in the primaries of the map's own profile

    def __post_init__(self) -> None:
        in_range = all(abs(number) <= _LARGEST for number in self._numbers)
        has_gammas = all(channel.gamma >= 1 / _DENOMINATOR for channel in self.channels)
        if not (in_range and has_gammas and 0 <= self.base_headroom <= self.hdr_headroom):
            raise ValueError("a number is out of range")

    @property
    def _numbers(self) -> list[float]:
        return [self.base_headroom, self.hdr_headroom, *(x for channel in self.channels for x in channel)]

    def to_iso(self) -> bytes:
        flags = _THREE_CHANNELS * (len(self.channels) == 3) | _IN_BASE_COLOURS * self.in_base_colours
        fractions = (Fraction(number).limit_denominator(_DENOMINATOR) for number in self._numbers)
        pairs = (struct.pack(">iI", fraction.numerator, fraction.denominator) for fraction in fractions)
        return b"".join([ISO_VERSIONS, bytes([flags]), *pairs])

    def to_xmp(self) -> str:
        """An rdf:Description."""
        single = {"HDRCapacityMin": self.base_headroom, "HDRCapacityMax": self.hdr_headroom}
        elements = ""
        for name, values in zip(_PROPERTIES, zip(*self.channels, strict=True), strict=True):
            if len(set(values)) == 1:
                single[name] = values[0]
            else:
                items = "".join(f"<rdf:li>{value:.7f}</rdf:li>" for value in values)
                elements += f"<hdrgm:{name}><rdf:Seq>{items}</rdf:Seq></hdrgm:{name}>"
        attributes = "".join(f' hdrgm:{name}="{value:.7f}"' for name, value in single.items())
        return description(attributes, elements)


def description(attributes: str, elements: str) -> str:
    start = f'<rdf:Description rdf:about="" xmlns:hdrgm="{NAMESPACE}" hdrgm:Version="1.0"{attributes}>'
    return f"{start}{elements}</rdf:Description>"


def from_iso(block: bytes) -> Parameters:
    try:
        least_version, flags = struct.unpack_from(">H2xB", block)
        forms = "II" + "iiIii" * (3 if flags & _THREE_CHANNELS else 1)
        if flags & _ONE_DENOMINATOR:
            denominator, *numerators = struct.unpack_from(f">5xI{forms}", block)
            numbers = [numerator / denominator for numerator in numerators]
        else:
            parts = struct.unpack_from(">5x" + "".join(form + "I" for form in forms), block)
            numbers = [above / below for above, below in zip(parts[::2], parts[1::2], strict=True)]
    except (struct.error, ZeroDivisionError) as error:
        raise ValueError("the block is malformed") from error
    if least_version or flags & _BACKWARD:
        raise ValueError("the map is of another kind")
    channels = tuple(Channel(*numbers[start : start + 5]) for start in range(2, len(numbers), 5))
    return Parameters(numbers[0], numbers[1], channels, bool(flags & _IN_BASE_COLOURS))


def from_xmp(packet: bytes) -> Parameters:
    properties = _properties(packet)
    if properties.get("BaseRenditionIsHDR", [""])[0].strip().lower() == "true":
        raise ValueError("the map is of another kind")

    def numbers(name: str, default: float | None) -> list[float]:
        if name in properties:
            return [float(text) for text in properties[name]]
        if default is None:
            raise ValueError(f"{name} is missing")
        return [default]

    columns = [numbers(name, default) for name, default in _PROPERTIES.items()]
    if any(len(column) not in (1, 3) for column in columns):
        raise ValueError("a list is neither for one channel nor for three")
    count = max(map(len, columns))
    channels = tuple(Channel(*(column[i % len(column)] for column in columns)) for i in range(count))
    return Parameters(numbers("HDRCapacityMin", 0)[0], numbers("HDRCapacityMax", None)[0], channels)


def _properties(packet: bytes) -> dict[str, list[str]]:
    """Each may be an attribute, an element, or an element with a list."""
    from xml.etree import ElementTree  # Few pictures need it.

    if b"<!DOCTYPE" in packet:  # XMP has none, and its entities could expand without bound.
        raise ValueError("the XMP is malformed")
    try:
        root = ElementTree.fromstring(packet.strip(b"\0\t\n\r "), ElementTree.XMLParser(encoding="utf-8"))
    except ElementTree.ParseError as error:
        raise ValueError("the XMP is malformed") from error
    found: dict[str, list[str]] = {}
    for element in root.iter():
        found |= {name: [value] for name, value in element.attrib.items()}
        found[element.tag] = [item.text or "" for item in element.iterfind("*/*")] or [element.text or ""]
    prefix = f"{{{NAMESPACE}}}"
    return {name.removeprefix(prefix): values for name, values in found.items() if name.startswith(prefix)}
