"""Making 8-bit samples that look like deep, linear, narrow-range or HDR ones."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from isthmus.format.metadata import Metadata
from isthmus.pictures import cicp, icc
from isthmus.pictures.bands import map_bands
from isthmus.system.notices import collect_notices, notify

# Where the middle sample gives more light than this (a gamma under 1.47), 8 bits leave steps in the shadows.
_NEARLY_LINEAR = 0.36
_LIGHT_STEPS = 1 << 14
_LUMINANCE = (0.2126, 0.7152, 0.0722)  # of sRGB's primaries


def to_eight_bits(samples: np.ndarray, maximum: int, metadata: Metadata) -> tuple[np.ndarray, Metadata]:
    """From uint8 or uint16 [height, width, 1 to 4], whose white is `maximum`, to uint8.

    The metadata that comes back describes the result, and has no code points: HDR is tone-mapped to sRGB,
    with a notice, and any other space becomes a profile. Samples that need no change are not copied.
    """
    grey = samples.shape[2] < 3
    codes = _code_points(metadata)
    if codes and not cicp.is_known(codes):
        notify(f"the colour space (CICP {codes[0]}/{codes[1]}) is not known, so colours may shift")
    plain = replace(metadata, icc_profile=b"", gamma=None, chromaticity=None, cicp=None)
    levels = np.arange(maximum + 1) / maximum
    signal = cicp.widen(levels, maximum) if codes and not codes[3] else levels
    if codes and codes[1] in cicp.HDR_NAMES:
        notify(f"the picture is HDR ({cicp.HDR_NAMES[codes[1]]}), and was tone-mapped to sRGB")
        return _convert(samples, levels, _tone_mapper(signal, codes, grey)), plain

    if codes:
        metadata = replace(plain, icc_profile=cicp.profile((*codes[:3], 1), maximum, grey=grey))
    metadata = replace(metadata, cicp=None)
    if maximum > 255 and _is_nearly_linear(metadata):
        signal = cicp.srgb_signal(_light(metadata, signal))
        metadata = replace(plain, icc_profile=_profile_with_srgb_curve(metadata, grey))
    elif maximum == 255 and signal is levels:
        return samples.astype(np.uint8, copy=False), metadata
    return _convert(samples, levels, _lookup(signal)), metadata


def viewer(maximum: int, metadata: Metadata) -> Callable[[np.ndarray], np.ndarray]:
    """`to_eight_bits` for samples that are only to be looked at, so with no notice."""

    def shown(samples: np.ndarray) -> np.ndarray:
        with collect_notices():
            return to_eight_bits(samples, maximum, metadata)[0]

    return shown


def to_fewer_bits(
    samples: np.ndarray, maximum: int, metadata: Metadata, white: int
) -> tuple[np.ndarray, Metadata]:
    """From deep samples to uint16 of the full range up to `white`. Linear light gets sRGB's curve."""
    codes = _code_points(metadata)
    levels = np.arange(maximum + 1) / maximum
    signal = cicp.widen(levels, maximum) if codes and not codes[3] else levels
    if codes and codes[1] == cicp.LINEAR:
        signal, metadata = cicp.srgb_signal(signal), replace(metadata, cicp=(codes[0], cicp.SRGB, 0, 1))
    elif codes:
        metadata = replace(metadata, cicp=(codes[0], codes[1], 0, 1))
    elif _is_nearly_linear(metadata):
        signal = cicp.srgb_signal(_light(metadata, signal))
        profile = _profile_with_srgb_curve(metadata, samples.shape[2] < 3)
        metadata = replace(metadata, icc_profile=profile, gamma=None, chromaticity=None, cicp=None)
    else:
        metadata = replace(metadata, cicp=None)
    return _convert(samples, levels, _lookup(signal, white), white), metadata


def with_code_points(metadata: Metadata) -> Metadata:
    """With those of HDR in their own place, if only its profile gave them."""
    return replace(metadata, cicp=_code_points(metadata) or metadata.cicp)


def is_linear(metadata: Metadata) -> bool:
    """Whether samples are in proportion to light, or nearly."""
    codes = _code_points(metadata)
    return codes[1] == cicp.LINEAR if codes else _is_nearly_linear(metadata)


def needs_every_bit(metadata: Metadata) -> bool:
    """Whether the top 8 bits of deep samples are too few for `to_eight_bits`."""
    if codes := _code_points(metadata):
        return codes[1] in (cicp.LINEAR, *cicp.HDR_NAMES) or not codes[3]
    return _is_nearly_linear(metadata)


def _code_points(metadata: Metadata) -> cicp.CodePoints | None:
    """Those that override the profile: unknown ones do not, and its own only if no curve can say them."""
    codes = metadata.cicp
    if codes and (cicp.is_known(codes) or codes[1] in cicp.HDR_NAMES or not metadata.icc_profile):
        return codes
    codes = icc.code_points(metadata.icc_profile)
    return codes if codes and codes[1] in cicp.HDR_NAMES else None


def _light(metadata: Metadata, signal: np.ndarray) -> np.ndarray:
    """sRGB's, if the curve is not declared or cannot be told."""
    light = None
    if metadata.icc_profile:
        light = icc.tone_curve(metadata.icc_profile, signal)
    elif metadata.gamma:
        light = signal ** (1 / metadata.gamma)
    return cicp.srgb_light(signal) if light is None else light


def _is_nearly_linear(metadata: Metadata) -> bool:
    return bool(_light(metadata, np.array([0.5]))[0] > _NEARLY_LINEAR)


def _profile_with_srgb_curve(metadata: Metadata, grey: bool) -> bytes:
    if metadata.icc_profile:
        return b"" if grey else icc.with_srgb_curve(metadata.icc_profile)
    if metadata.chromaticity and not grey and not icc.is_srgb(metadata.chromaticity):
        with suppress(ValueError):  # Viewers ignore such numbers too.
            return icc.make_profile(None, metadata.chromaticity, grey=False)
    return b""


def _lookup(signal: np.ndarray, white: int = 255) -> Callable[[np.ndarray], np.ndarray]:
    table = np.rint(signal * white).astype(np.min_scalar_type(white))
    return lambda indices: table.take(indices, mode="clip")


def _tone_mapper(
    signal: np.ndarray, codes: cicp.CodePoints, grey: bool
) -> Callable[[np.ndarray], np.ndarray]:
    lights = cicp.hdr_light(signal, codes[1]).astype(np.float32)
    matrix = icc.matrix_to_srgb(cicp.PRIMARIES.get(codes[0]) or icc.SRGB_CHROMATICITY).T.astype(np.float32)
    encode = _lookup(cicp.srgb_signal(np.linspace(0, 1, _LIGHT_STEPS + 1)))

    def convert(colour: np.ndarray) -> np.ndarray:
        light = lights.take(colour, mode="clip")
        light = light if grey else light @ matrix
        if codes[1] == cicp.HLG:
            luminance = light if grey else (light @ np.array(_LUMINANCE, np.float32))[..., None]
            light = cicp.hlg_display(light, np.maximum(luminance, 0))
        # One gain for the three channels keeps the hue.
        peak = np.maximum(np.maximum.reduce(list(np.moveaxis(light, 2, 0))), 1e-9)[..., None]
        return encode((light * (cicp.tone_map(peak) / peak * _LIGHT_STEPS) + 0.5).astype(np.intp))

    return convert


def _convert(
    samples: np.ndarray, levels: np.ndarray, colour: Callable[[np.ndarray], np.ndarray], white: int = 255
) -> np.ndarray:
    channels, alpha, dtype = samples.shape[2], _lookup(levels, white), np.min_scalar_type(white)
    if channels % 2:
        return map_bands(colour, samples, channels, dtype)
    return map_bands(
        lambda band: np.dstack([colour(band[..., :-1]), alpha(band[..., -1])]), samples, channels, dtype
    )
