"""Settling what the samples mean: which description of their colour is kept, and what is converted."""

from dataclasses import replace

from PIL import Image

from isthmus.format.limits import check_metadata_size
from isthmus.format.metadata import Metadata
from isthmus.pictures import icc
from isthmus.pictures.intake.headers import Facts
from isthmus.system.notices import notify

_D65 = icc.SRGB_CHROMATICITY[:2]
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_SMPTE_170 = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
# By their codes in ITU-T H.273. None stands for sRGB's, which is how viewers show stills with video's curves.
_PRIMARIES: dict[int, tuple[float, ...] | None] = {
    1: None,
    2: None,
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: _SMPTE_170,
    7: _SMPTE_170,
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
_GAMMAS: dict[int, float | None] = {4: 1 / 2.2, 5: 1 / 2.8, 8: 1.0} | dict.fromkeys((1, 2, 6, 13, 14, 15))
_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
_MODE_NAMES = {"L": "grey", "RGB": "RGB", "CMYK": "CMYK"}


def resolve(image: Image.Image, metadata: Metadata, facts: Facts) -> tuple[Image.Image, Metadata]:
    """CMYK and Lab become sRGB. Any other image is left as it is, with one description of its colour."""
    profile = metadata.icc_profile or facts.icc_profile
    plain = replace(metadata, icc_profile=b"", gamma=None, chromaticity=None)
    if image.mode == "CMYK":
        return _from_cmyk(image, profile), plain
    if image.mode == "LAB":
        notify("the picture was converted from Lab to sRGB")
        return image.convert("RGB"), plain

    check_metadata_size("ICC profile", len(profile))
    if image.format in ("PNG", "JPEG") and image.info.get("icc_profile", b"") is None:
        notify("the ICC profile is unusable, and was dropped")  # Pillow could not put it together.
    if facts.cicp and facts.cicp[1] in _HDR_TRANSFERS:
        notify(f"the picture is HDR ({_HDR_TRANSFERS[facts.cicp[1]]}), which is not kept; it will look dull")
    if facts.cicp and not profile:
        return image, replace(plain, icc_profile=_cicp_profile(*facts.cicp, grey=_is_grey(image, facts)))
    if "srgb" in image.info:  # It overrides PNG's gamma and chromaticity, which are there for old viewers.
        return image, replace(plain, icc_profile=profile)
    return image, replace(metadata, icc_profile=profile)


def check_profile(profile: bytes, modes: tuple[str, ...]) -> str | None:
    """The profile's mode if it is one of `modes`. Otherwise None, with a notice that it is dropped."""
    if not profile:
        return None
    mode = icc.mode_of(profile)
    if mode is None:
        notify("the ICC profile is unusable, and was dropped")
    elif mode not in modes:
        notify(f"the ICC profile is for {_MODE_NAMES[mode]}, not {_MODE_NAMES[modes[-1]]}, and was dropped")
    return mode if mode in modes else None


def _from_cmyk(image: Image.Image, profile: bytes) -> Image.Image:
    if check_profile(profile, ("CMYK",)):
        notify("the picture was converted from CMYK to sRGB through its ICC profile")
        return icc.to_srgb(image, profile)
    notify("the picture was converted from CMYK to RGB with no profile, so its colours are approximate")
    return image.convert("RGB")


def _is_grey(image: Image.Image, facts: Facts) -> bool:
    return facts.grey or (image.mode != "P" and Image.getmodebase(image.mode) == "L")


def _cicp_profile(primaries: int, transfer: int, *, grey: bool) -> bytes:
    if primaries not in _PRIMARIES or (transfer not in _GAMMAS and transfer not in _HDR_TRANSFERS):
        notify(f"the colour space (CICP {primaries}/{transfer}) is not known, so colours may shift")
    gamma, chromaticity = _GAMMAS.get(transfer), None if grey else _PRIMARIES.get(primaries)
    return icc.make_profile(gamma, chromaticity, grey=grey) if gamma or chromaticity else b""
