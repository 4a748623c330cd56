"""Colour spaces named by code points (ITU-T H.273): primaries, transfer function, matrix, full range."""

import numpy as np

from isthmus.pictures import icc

CodePoints = tuple[int, int, int, int]

_D65 = icc.SRGB_CHROMATICITY[:2]
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_SMPTE_170 = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
# None stands for sRGB's, which is how viewers show stills with video's curves.
PRIMARIES: dict[int, tuple[float, ...] | None] = {
    1: None,
    2: None,
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: _SMPTE_170,
    7: _SMPTE_170,
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
GAMMAS: dict[int, float | None] = {4: 1 / 2.2, 5: 1 / 2.8, 8: 1.0, 17: 1 / 2.6}
GAMMAS |= dict.fromkeys((1, 2, 6, 7, 11, 13, 14, 15))
PQ, HLG = 16, 18
HDR_NAMES = {PQ: "PQ", HLG: "HLG"}
UNSPECIFIED, LINEAR, SRGB = 2, 8, 13

_REFERENCE_WHITE = 203  # cd/m², of paper in an HDR picture (ITU-R BT.2408)
_HLG_PEAK, _HLG_SYSTEM_GAMMA = 1000, 1.2
_KNEE = 0.5  # of reference white; darker light is shown as it is
_PROFILE_STEPS = 1024


def is_known(codes: CodePoints) -> bool:
    return codes[0] in PRIMARIES and (codes[1] in GAMMAS or codes[1] in HDR_NAMES)


def is_plain_srgb(codes: CodePoints) -> bool:
    return is_known(codes) and bool(codes[3]) and _is_srgb(codes) and codes[1] not in HDR_NAMES


def _is_srgb(codes: CodePoints) -> bool:
    return PRIMARIES.get(codes[0]) is None and GAMMAS.get(codes[1]) is None


def profile(codes: CodePoints, maximum: int, *, grey: bool) -> bytes:
    """The ICC profile that stands for them, for samples up to `maximum`. It is empty for sRGB."""
    gamma, chromaticity = GAMMAS.get(codes[1]), None if grey else PRIMARIES.get(codes[0])
    if codes[3] and codes[1] not in HDR_NAMES:
        return icc.make_profile(gamma, chromaticity, grey=grey) if gamma or chromaticity else b""
    signal = np.linspace(0, 1, _PROFILE_STEPS)
    signal = signal if codes[3] else widen(signal, maximum)
    if codes[1] in HDR_NAMES:
        light = hdr_light(signal, codes[1])
        light = tone_map(hlg_display(light, light) if codes[1] == HLG else light)
    else:
        light = signal ** (1 / gamma) if gamma else srgb_light(signal)
    return icc.make_tabulated_profile(light, chromaticity, codes, grey=grey)


def widen(signal: np.ndarray, maximum: int) -> np.ndarray:
    """From video's narrow range, 16 to 235 at 8 bits, to the full one."""
    return np.clip((signal * (256 * maximum / (maximum + 1)) - 16) / 219, 0, 1)


def srgb_light(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def srgb_signal(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def hdr_light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """For PQ, in reference whites. For HLG, the scene's, from 0 to 1, which `hlg_display` takes."""
    if transfer == HLG:
        return np.where(
            signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return ratio ** (8192 / 1305) * (10000 / _REFERENCE_WHITE)


def hlg_display(scene: np.ndarray, luminance: np.ndarray) -> np.ndarray:
    """In reference whites (ITU-R BT.2100, table 5)."""
    return scene * (luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK / _REFERENCE_WHITE))


def tone_map(light: np.ndarray) -> np.ndarray:
    """Rolls highlights off, smoothly, towards 1."""
    excess = np.maximum(light - _KNEE, 0)
    return np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
