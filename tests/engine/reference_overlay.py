"""The overlay of docs/format.md, section 7, written from that page alone."""

import numpy as np
import reference_graphics

GRAPHICS, PHOTOGRAPH, HIDDEN = range(3)


def decode(payload, width, height, colours):
    """The colours, and then the marks."""
    return reference_graphics.decode(payload[1:], (height, width, colours + 1), 255, payload[0]).astype(int)


def painted(photograph, overlay, scale):
    """`photograph` is what coding 0 gave at that scale."""
    if scale == 1:
        return np.where(overlay[..., -1:] == PHOTOGRAPH, photograph, overlay[..., :-1])
    result = photograph.astype(int)
    for y, x in np.ndindex(result.shape[:2]):
        block = overlay[y * scale : (y + 1) * scale, x * scale : (x + 1) * scale]
        counted = [*block[block[..., -1] == GRAPHICS, :-1]]
        counted += [result[y, x]] * np.count_nonzero(block[..., -1] == PHOTOGRAPH)
        if counted:
            result[y, x] = (sum(counted) + len(counted) // 2) // len(counted)
    return result
