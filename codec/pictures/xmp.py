"""The little that is read or changed inside XMP. Any other packet stays as it is, byte for byte."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xml.dom.minidom import Attr, Element

_VALUE = rb"""(?:\s{0,9}=\s{0,9}["']|>\s{0,99})"""
_ORIENTATION = re.compile(rb"(tiff:Orientation" + _VALUE + rb")([2-8])")
_EXTENSION = re.compile(rb":HasExtendedXMP" + _VALUE + rb"([0-9A-Fa-f]{32})")
_RESOLUTION = re.compile(rb"(tiff:|exif:FocalPlane)([XY])(?=Resolution\b)")

_CAMERA = "http://ns.google.com/photos/1.0/camera/"  # of which only the video's properties go
_VIDEO_PROPERTIES = ("MicroVideo", "MotionPhoto")
_GAIN_MAP = ("http://ns.adobe.com/hdr-gain-map/", "http://ns.apple.com/HDRGainMap/")
# Namespaces that describe only what is stored beside the picture, outside the XMP.
_ATTACHMENTS = (*_GAIN_MAP, "http://ns.google.com/photos/1.0/container/", "http://ns.google.com/photos/dd/")


def orientation(packet: bytes) -> int | None:
    return int(match[2]) if (match := _ORIENTATION.search(packet)) else None


def mark_upright(packet: bytes, *, sideways: bool) -> bytes:
    if sideways:
        packet = _RESOLUTION.sub(lambda match: match[1] + (b"Y" if match[2] == b"X" else b"X"), packet)
    return _ORIENTATION.sub(rb"\g<1>1", packet)


def extension_id(packet: bytes) -> bytes | None:
    """The 32 digits by which a JPEG's packet names the rest of itself."""
    return match[1] if (match := _EXTENSION.search(packet)) else None


def announces_gain_map(packet: bytes) -> bool:
    return any(word.encode() in packet for word in (*_GAIN_MAP, "GainMap"))


def without_attachments(packet: bytes) -> bytes:
    """Without what sends a viewer looking for a gain map, depth map or video. Empty if it is not XML."""
    if not any(word.encode() in packet for word in (*_ATTACHMENTS, *_VIDEO_PROPERTIES)):
        return packet
    from xml.dom import minidom
    from xml.parsers.expat import ExpatError

    if b"<!DOCTYPE" in packet:  # XMP has none, and its entities could expand without bound.
        return b""
    try:
        document = minidom.parseString(packet.strip(b"\0\t\n\r "))
        changed = False
        for element in document.getElementsByTagName("*"):
            for attribute in list(element.attributes.values()):
                if _describes_attachment(attribute, attribute.value):
                    element.removeAttributeNode(attribute)
                    changed = True
                elif attribute.prefix == "xmlns" and attribute.value.startswith(_ATTACHMENTS):
                    element.removeAttributeNode(attribute)
            if element.parentNode and _describes_attachment(element, getattr(element.firstChild, "data", "")):
                element.parentNode.removeChild(element)
                changed = True
        return "".join(node.toxml() for node in document.childNodes).encode() if changed else packet
    except (ExpatError, RecursionError, LookupError, ValueError):
        return b""


def _describes_attachment(node: "Attr | Element", value: str) -> bool:
    if node.namespaceURI == _CAMERA:
        name = node.localName or ""
        return name.startswith(_VIDEO_PROPERTIES) and not (name in _VIDEO_PROPERTIES and value == "0")
    return (node.namespaceURI or "").startswith(_ATTACHMENTS)
