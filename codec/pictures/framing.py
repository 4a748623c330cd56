"""Which part of a picture a rendition shows, and at what size. Nothing is ever enlarged."""

from fractions import Fraction
from typing import NamedTuple

Size = tuple[int, int]

FITS = ("inside", "cover")
# For each gravity: how much of what is cut off goes from the left, and from the top.
GRAVITIES = {
    "center": (0.5, 0.5),
    "north": (0.5, 0),
    "northeast": (1, 0),
    "east": (1, 0.5),
    "southeast": (1, 1),
    "south": (0.5, 1),
    "southwest": (0, 1),
    "west": (0, 0.5),
    "northwest": (0, 0),
}
MAX_DPR = 4


class Frame(NamedTuple):
    size: Size  # of the result
    box: tuple[int, int, int, int]  # left, top, right and bottom, in the pixels of the whole picture

    @property
    def reductions(self) -> tuple[float, float]:
        """How many of the picture's pixels go to one of the result's, across and down."""
        left, top, right, bottom = self.box
        return (right - left) / self.size[0], (bottom - top) / self.size[1]

    def box_at(self, scale: int, shift: float = 0) -> tuple[float, float, float, float]:
        left, top, right, bottom = (edge / scale + shift for edge in self.box)
        return left, top, right, bottom


def fit_inside(size: Size, width: int | None, height: int | None) -> Size:
    """The largest size of this shape within the bounds, and no larger than it was."""
    full_width, full_height = size
    width, height = min(width or full_width, full_width), min(height or full_height, full_height)
    if width * full_height <= height * full_width:
        return width, max(1, round(Fraction(width * full_height, full_width)))
    return max(1, round(Fraction(height * full_width, full_height))), height


def cover(picture: Size, size: Size, gravity: str) -> Frame:
    """The largest part of `picture` that has the shape of `size`, which is no larger than the picture."""
    zoom = min(Fraction(picture[0], size[0]), Fraction(picture[1], size[1]))
    width, height = round(size[0] * zoom), round(size[1] * zoom)
    from_left, from_top = GRAVITIES[gravity]
    left, top = int((picture[0] - width) * from_left), int((picture[1] - height) * from_top)
    return Frame(size, (left, top, left + width, top + height))
