"""ICC profiles: checking them, applying them, and making one from primaries and a gamma."""

import functools
import io
import struct
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

# x and y of white, red, green and blue
SRGB_CHROMATICITY = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)

_MODES = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}
_D50 = (0.9642, 1.0, 0.8249)
_BRADFORD = ((0.8951, 0.2664, -0.1614), (-0.7502, 1.7135, 0.0367), (0.0389, -0.0685, 1.0296))
_SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


@functools.lru_cache(maxsize=4)  # A batch from one camera has one profile.
def mode_of(profile: bytes) -> str | None:
    """The mode of the pictures that `profile` describes: L, RGB or CMYK. None if it is unusable."""
    from PIL import ImageCms

    mode = _MODES.get(profile[16:20])
    if mode is None or int.from_bytes(profile[:4]) > len(profile):
        return None
    try:
        srgb = ImageCms.createProfile("sRGB")
        ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=ImageCms.Flags.NOOPTIMIZE)
    except ImageCms.PyCMSError:
        return None
    return mode


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An RGB image, from one whose mode is `mode_of(profile)`."""
    from PIL import ImageCms

    # Optimising a grey transform samples it coarsely, which shifts the shadows by several levels.
    flags = ImageCms.Flags.NOOPTIMIZE if image.mode == "L" else ImageCms.Flags.NONE
    transform = ImageCms.buildTransform(
        io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB", flags=flags
    )
    return transform.apply(image)


def make_profile(gamma: float | None, chromaticity: Sequence[float] | None, *, grey: bool) -> bytes:
    """A version 4 display profile. `gamma` is PNG's, such as 1/2.2, and None means sRGB's value.

    Raises ValueError if the numbers describe no colour space.
    """
    if gamma is not None and not 0.01 <= gamma <= 100:
        raise ValueError("gamma is out of range")
    form, parameters = (3, _SRGB_CURVE) if gamma is None else (0, (1 / gamma,))
    curve = struct.pack(">4s4xH2x", b"para", form) + _fixed(parameters)
    tags = {b"desc": _text("Primaries and gamma"), b"cprt": _text("CC0"), b"wtpt": _xyz(_D50)}
    if grey:
        tags[b"kTRC"] = curve
    else:
        adaptation, colourants = _adapted_colourants(chromaticity or SRGB_CHROMATICITY)
        tags[b"chad"] = b"sf32\0\0\0\0" + _fixed(adaptation.flat)
        for letter, colourant in zip((b"r", b"g", b"b"), colourants.T, strict=True):
            tags |= {letter + b"XYZ": _xyz(colourant), letter + b"TRC": curve}

    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    space = b"GRAY" if grey else b"RGB "
    header = struct.pack(">I4xI4s4s4s", start + len(body), 0x04300000, b"mntr", space, b"XYZ ")
    header += struct.pack(">3H6x4s28x", 2000, 1, 1, b"acsp") + _fixed(_D50)
    return header.ljust(128, b"\0") + table + body


def _adapted_colourants(chromaticity: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """The matrix from the given white to D50, and the primaries' XYZ under D50 as columns."""
    x, y = np.array(chromaticity).reshape(4, 2).T
    points = np.array([x, y, 1 - x - y])
    bradford = np.array(_BRADFORD)
    if y[0] < 0.01 or (bradford @ points[:, 0]).min() < 0.01 or abs(np.linalg.det(points[:, 1:])) < 1e-4:
        raise ValueError("the chromaticities are degenerate")
    white, primaries = points[:, 0] / y[0], points[:, 1:]
    adaptation = np.linalg.solve(bradford, np.diag((bradford @ _D50) / (bradford @ white)) @ bradford)
    return adaptation, adaptation @ (primaries * np.linalg.solve(primaries, white))


def _fixed(values: Iterable[float]) -> bytes:
    numbers = [round(value * 65536) for value in values]
    if max(map(abs, numbers)) >= 1 << 31:
        raise ValueError("a number is out of range")
    return struct.pack(f">{len(numbers)}i", *numbers)


def _xyz(values: Iterable[float]) -> bytes:
    return b"XYZ \0\0\0\0" + _fixed(values)


def _text(text: str) -> bytes:
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", 2 * len(text), 28) + text.encode("utf-16-be")
