"""From samples as any file stores them to upright unsigned ones, with any transparency as plain alpha."""

import numpy as np

from isthmus.errors import UnsupportedFormatError
from isthmus.pictures import icc, palette
from isthmus.pictures.bands import map_bands
from isthmus.pictures.intake.decoded import Decoded, Loss

# For each orientation: the step down the stored rows, and along them. From 5 on, they then trade places.
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 5: (1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}
_TURN_ROWS = 64  # so many stay in cache while their columns become rows


def normalise(decoded: Decoded, exact: bool, keep_depth: bool = False) -> None:
    """Afterwards the samples are uint8 or uint16, and a palette remains only if `exact`."""
    if decoded.palette is not None:
        decoded.palette = palette.covering(decoded.palette, int(decoded.samples[..., 0].max()))
        if decoded.samples.shape[2] == 2:
            decoded.losses.append(Loss("the picture has both a palette and an alpha channel"))
        if not exact:
            grey = palette.is_grey(decoded.palette) and icc.mode_of(decoded.metadata.icc_profile) != "RGB"
            decoded.samples, decoded.palette = (
                palette.apply(decoded.palette, decoded.samples, grey=grey),
                None,
            )
    elif decoded.samples.dtype.kind == "f":
        _from_floats(decoded, 16 if keep_depth else 8)
    else:
        _from_integers(decoded, exact or keep_depth)
    if decoded.key is not None:
        key, dtype = decoded.key, decoded.samples.dtype

        def with_alpha(band: np.ndarray) -> np.ndarray:
            differs = [band[..., channel] != value for channel, value in enumerate(key)]
            return np.dstack([band, np.logical_or.reduce(differs) * dtype.type(decoded.maximum)])

        decoded.samples = map_bands(with_alpha, decoded.samples, len(key) + 1, dtype)
    if decoded.premultiplied and decoded.samples[..., -1].min() < decoded.maximum:
        _divide_by_alpha(decoded)


def upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    if orientation not in _STEPS:
        return samples
    down, across = _STEPS[orientation]
    # As single items, pixels move several times as fast as they do sample by sample.
    pixels = np.ascontiguousarray(samples).view(f"V{samples[0, 0].nbytes}")[::down, ::across, 0]
    if orientation < 5:
        turned = pixels.copy()
    else:
        turned = np.empty(pixels.shape[::-1], pixels.dtype)
        for top in range(0, len(pixels), _TURN_ROWS):
            turned[:, top : top + _TURN_ROWS] = pixels[top : top + _TURN_ROWS].T
    return turned.view(samples.dtype).reshape(*turned.shape, -1)


def _from_floats(decoded: Decoded, kept_bits: int) -> None:
    # Arithmetic on floats overshoots a little. Less than half a level rounds back in.
    _checked_range(decoded.samples, 1, slack=0.49 / 255)
    decoded.losses.append(
        Loss("the picture's samples are floating-point", _reduced("floating-point", kept_bits))
    )
    decoded.maximum = 65535
    decoded.samples = map_bands(
        lambda band: np.rint(np.clip(band.astype(np.float32), 0, 1) * 65535),
        decoded.samples,
        decoded.samples.shape[2],
        np.uint16,
    )


def _from_integers(decoded: Decoded, wants_every_bit: bool) -> None:
    maximum, held = decoded.maximum, decoded.maximum.bit_length()
    bits, advice = decoded.bits or held, ""
    if decoded.samples.dtype != np.uint8 or maximum < 255:
        low, high = _checked_range(decoded.samples, maximum)
        decoded.samples = decoded.samples.astype(np.uint8 if maximum <= 255 else np.uint16, copy=False)
        if maximum == 65535 and 0 < high <= maximum >> 4:
            advice = f"; its samples run only from {low} to {high} of {maximum}, so it is nearly black. "
            advice += (
                'If they are 8-bit values, pass image.convert("L") or array.astype("uint8")'
                if high <= 255
                else "Scale them to the whole range first"
            )
    kept_bits = held if wants_every_bit else 8
    if bits > kept_bits:
        cause = f"the picture's {bits}-bit samples can be read here only as {held}-bit"
        decoded.losses.append(Loss(cause, _reduced(f"{bits}-bit", kept_bits) + advice))


def _checked_range(samples: np.ndarray, white: int, slack: float = 0) -> tuple[float, float]:
    low, high = samples.min().item(), samples.max().item()
    if not -slack <= low <= high <= white + slack:
        kind = "floating-point " if samples.dtype.kind == "f" else ""
        raise UnsupportedFormatError(
            f"the picture's {kind}samples run from {low:g} to {high:g}; scale them to lie from 0 to {white}"
        )
    return low, high


def _reduced(depth: str, bits: int) -> str:
    return f"the picture's depth was reduced from {depth} to {bits}-bit"


def _divide_by_alpha(decoded: Decoded) -> None:
    def divided(band: np.ndarray) -> np.ndarray:
        alpha = band[..., -1:].astype(np.uint32)
        colour = (band[..., :-1].astype(np.uint32) * decoded.maximum + alpha // 2) // np.maximum(alpha, 1)
        return np.dstack([np.minimum(colour, decoded.maximum), alpha])

    decoded.losses.append(Loss("the picture's alpha is premultiplied"))
    decoded.samples = map_bands(divided, decoded.samples, decoded.samples.shape[2], decoded.samples.dtype)
