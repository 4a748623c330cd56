"""What a head's outputs mean. The runtime reads these curves from tables in the model file."""

from __future__ import annotations

import math

SMALLEST_SCALE = 0.15  # of class 0, in grid units
CLASSES_PER_NAT = 10.0
QUIET_CLASSES = 12  # below a scale of 0.5 the trellis gains nothing over plain rounding
SILENT_CLASSES = 4  # so seldom nonzero that one flag a row stands for them all
SCALE_SHARPNESS = 4.0  # scale = softplus(sharpness * head): linear when large, like the features

GRID_PER_STEP = 0.55  # the trellis's best grid, where plain rounding would use 1
LOG_GRID_CENTRE = math.log(GRID_PER_STEP) - 0.3
LOG_GRID_REACH = 1.5  # log grid = centre + reach * tanh(head), which bounds the error on any content

ERROR_WEIGHT = 3.6  # bits that the encoder will spend to save one squared grid unit


def grid_head_for(local_step: float) -> float:
    return math.atanh((math.log(GRID_PER_STEP * local_step) - LOG_GRID_CENTRE) / LOG_GRID_REACH)
