"""ICC profiles: checking and applying them, reading their curves, and making simple ones."""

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
_COLOURANTS = (b"rXYZ", b"gXYZ", b"bXYZ")
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)  # of each form of parametric curve
_MAX_TAGS, _MAX_TAG_BYTES = 100, 12 + 2 * 65536  # Little CMS's limit, and the longest curve


@functools.lru_cache(maxsize=4)  # A batch from one camera has one profile.
def mode_of(profile: bytes) -> str | None:
    """The mode of the pictures that `profile` describes: L, RGB or CMYK. None if it is unusable."""
    mode = _MODES.get(profile[16:20])
    if mode is None or int.from_bytes(profile[:4]) > len(profile):
        return None
    from PIL import ImageCms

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
    return _assemble(_parametric_curve(gamma), {} if grey else _colourant_tags(chromaticity))


def make_tabulated_profile(
    light: np.ndarray, chromaticity: Sequence[float] | None, cicp: Sequence[int], *, grey: bool
) -> bytes:
    """`light`, from 0 to 1 at even steps of the samples, is for programs that do not read the code points."""
    curve = struct.pack(">4s4xI", b"curv", len(light)) + np.rint(light * 65535).astype(">u2").tobytes()
    tags = {} if grey else _colourant_tags(chromaticity)
    return _assemble(curve, tags | {b"cicp": b"cicp\0\0\0\0" + bytes(cicp)})


def with_srgb_curve(profile: bytes) -> bytes:
    """The primaries of a profile that has a `tone_curve`, with sRGB's curve."""
    tags = _tags(profile)
    kept = {} if b"kTRC" in tags else {name: tags[name] for name in (b"chad", *_COLOURANTS) if name in tags}
    return _assemble(_parametric_curve(None), kept)


def tone_curve(profile: bytes, samples: np.ndarray) -> np.ndarray | None:
    """The light for `samples`, both from 0 to 1. None unless the profile is one curve and its primaries."""
    tags = _tags(profile)
    names = (b"kTRC",) if b"kTRC" in tags else (b"rTRC", b"gTRC", b"bTRC")
    curve = tags.get(names[0], b"")
    if b"A2B0" in tags or any(tags.get(name) != curve for name in names) or not mode_of(profile):
        return None
    count = int.from_bytes(curve[8:12])
    if curve.startswith(b"curv") and len(curve) >= 12 + 2 * count:
        table = np.frombuffer(curve, ">u2", count, 12)
        if count < 2:
            return samples ** (table[0] / 256 if count else 1)
        return np.interp(samples, np.linspace(0, 1, count), table / 65535)
    form = int.from_bytes(curve[8:10])
    if not curve.startswith(b"para") or form > 4 or len(curve) < 12 + 4 * _PARAMETER_COUNTS[form]:
        return None
    given = [value / 65536 for value in struct.unpack_from(f">{_PARAMETER_COUNTS[form]}i", curve, 12)]
    power, slope, start, toe, knee, offset, toe_offset = given + [1.0, 1, 0, 0, 0, 0, 0][len(given) :]
    if power <= 0:
        return None
    with np.errstate(over="ignore"):
        upper = np.maximum(slope * samples + start, 0) ** power + (toe if form == 2 else offset)
    return np.clip(np.where(samples >= knee, upper, toe * samples + toe_offset), 0, 1)


def code_points(profile: bytes) -> tuple[int, int, int, int] | None:
    """From version 4.4's `cicp` tag, by which a profile says that it stands in for HDR."""
    tag = _tags(profile).get(b"cicp", b"")
    return (tag[8], tag[9], tag[10], tag[11]) if len(tag) >= 12 else None


def is_srgb(chromaticity: Sequence[float]) -> bool:
    return np.allclose(chromaticity, SRGB_CHROMATICITY, atol=0.002)


def matrix_to_srgb(chromaticity: Sequence[float]) -> np.ndarray:
    """Between linear RGB columns."""
    return np.linalg.solve(_adapted_colourants(SRGB_CHROMATICITY)[1], _adapted_colourants(chromaticity)[1])


def _tags(profile: bytes) -> dict[bytes, bytes]:
    table = profile[132 : 132 + 12 * min(int.from_bytes(profile[128:132]), _MAX_TAGS)]
    entries = struct.iter_unpack(">4sII", table[: len(table) // 12 * 12])
    return {name: profile[start : start + min(size, _MAX_TAG_BYTES)] for name, start, size in entries}


def _parametric_curve(gamma: float | None) -> bytes:
    form, parameters = (3, _SRGB_CURVE) if gamma is None else (0, (1 / gamma,))
    return struct.pack(">4s4xH2x", b"para", form) + _fixed(parameters)


def _colourant_tags(chromaticity: Sequence[float] | None) -> dict[bytes, bytes]:
    adaptation, colourants = _adapted_colourants(chromaticity or SRGB_CHROMATICITY)
    tags = {b"chad": b"sf32\0\0\0\0" + _fixed(adaptation.flat)}
    return tags | dict(zip(_COLOURANTS, map(_xyz, colourants.T), strict=True))


def _assemble(curve: bytes, others: dict[bytes, bytes]) -> bytes:
    """It is for grey unless `others` has the primaries."""
    tags = {b"desc": _text("Primaries and gamma"), b"cprt": _text("CC0"), b"wtpt": _xyz(_D50)}
    grey = _COLOURANTS[0] not in others
    for name, tag in others.items():
        tags |= {name: tag, name[:1] + b"TRC": curve} if name in _COLOURANTS else {name: tag}
    if grey:
        tags[b"kTRC"] = curve

    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    space = b"GRAY" if grey else b"RGB "
    version = 0x04400000 if b"cicp" in tags else 0x04300000
    header = struct.pack(">I4xI4s4s4s", start + len(body), version, b"mntr", space, b"XYZ ")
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
